"""score-flow: the champion scores what is new under a prefix."""

from prefect import flow
from prefect.artifacts import create_markdown_artifact
from prefect.states import Completed, State

from components.jobs.score import score_new
from components.workspace.folder import Workspace
from flows.runtime.logs import relayed_logs
from retiscreen.engine.allocator import keep_freed_memory


@flow(name="score-flow")
def score_flow(source: str, out: str, workspace: str = ".") -> State[None]:
    """Score each new photograph once, and report drift from validation.

    Args:
        source: An s3:// prefix or a folder of photographs.
        out: An s3:// prefix or a folder for predictions.csv and the masks.
        workspace: The workspace whose champion does the scoring.
    """
    keep_freed_memory()
    with relayed_logs():
        scored = score_new(Workspace.open(workspace), source, out)
    if scored.rows.empty:
        return Completed(name="NothingNew", message=scored.disclosable())
    create_markdown_artifact(scored.disclosable(), key="scoring")
    return Completed(name="Drifted" if scored.drift else "Completed", message=scored.disclosable())
