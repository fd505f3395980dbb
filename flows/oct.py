"""oct-flow: from volumes and what their reports say to a model that outlines fluid."""

from prefect import flow
from prefect.artifacts import create_table_artifact

from components.workspace.folder import Workspace
from components.workspace.pipelines import OCT
from components.workspace.results import OctEvaluation
from flows.runtime.logs import relayed_logs
from flows.runtime.tasks import run_stages


@flow(name="oct-flow")
def oct_flow(workspace: str = ".") -> None:
    """Bring an OCT workspace up to date. Stages whose inputs have not changed are skipped."""
    here = Workspace.open(workspace, OCT)
    with here.locks.run(), relayed_logs():
        run_stages(here)
        metrics = OctEvaluation(here.results).metrics()
    create_table_artifact(metrics.headlines(), key="oct-figures")
