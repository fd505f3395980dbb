"""oct-flow: from volumes and what their reports say to a model that outlines fluid."""

from prefect.states import Completed, State

from components.workspace.folder import Workspace
from components.workspace.pipelines import OCT
from components.workspace.results import OctEvaluation
from flows.runtime.artifacts import show_table
from flows.runtime.runs import workspace_flow
from flows.runtime.tasks import run_stages


@workspace_flow("oct-flow")
def oct_flow(workspace: str = ".") -> State[None]:
    """Bring an OCT workspace up to date. Stages whose inputs have not changed are skipped."""
    here = Workspace.open(workspace, OCT)
    with here.locks.run():
        run_stages(here)
        show_table("oct-figures", OctEvaluation(here.results).metrics().headlines())
    return Completed()
