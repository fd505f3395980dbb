"""oct-flow: from volumes and what their reports say to a model that outlines fluid."""

from prefect import flow
from prefect.artifacts import create_table_artifact

from components.fingerprint import fingerprint
from components.oct_evaluate import oct_evaluate
from components.oct_export import oct_export
from components.oct_prepare import oct_prepare
from components.oct_train import oct_train
from components.workspace.folder import Workspace
from components.workspace.results import Model
from flows.runtime.logs import relayed_logs
from retiscreen.oct.settings import OctSettings
from retiscreen.reporting.phrases import arm_rows


@flow(name="oct-flow")
def oct_flow(workspace: str = ".") -> None:
    """Bring an OCT workspace up to date. Stages whose inputs have not changed are skipped."""
    here = Workspace.open(workspace, OctSettings)
    with here.locked(), relayed_logs():
        fingerprint(here)
        settings = here.checked(OctSettings)
        scans = oct_prepare(here, settings.oct_prepare)
        arms = oct_train(here, settings.oct_train, scans)
        metrics = oct_evaluate(here, settings.oct_evaluate, scans, arms).metrics()
        oct_export(here, settings.oct_export, scans, Model(here.results))
    create_table_artifact(arm_rows(metrics), key="oct-figures")
