"""oct-flow: from volumes and what their reports say to a checked model that outlines fluid."""

from functools import partial

from prefect.states import State

from components.workspace.folder import Workspace
from components.workspace.pipelines import OCT
from components.workspace.results import OctEvaluation
from flows.runtime.artifacts import show_table
from flows.runtime.ending import conclude
from flows.runtime.runs import workspace_flow
from flows.runtime.tasks import run_stages


@workspace_flow("oct-flow")
def oct_flow(workspace: str = ".") -> State[None]:
    """Bring an OCT workspace up to date. Stages whose inputs have not changed are skipped."""
    here = Workspace.open(workspace, OCT)
    with here.locks.run():
        results = run_stages(here)
        headlines = OctEvaluation(here.results).metrics().headlines()
        return conclude(here, results, partial(show_table, "oct-figures", headlines))
