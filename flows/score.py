"""score-flow: the champion scores what is new under a prefix."""

from functools import partial

from prefect.states import Completed, State

from components.jobs.score import score_new
from components.workspace.folder import Workspace
from flows.runtime.artifacts import show_text
from flows.runtime.logs import cells_withheld
from flows.runtime.runs import workspace_flow
from retiscreen.data.patient_lookup import PatientsFrom
from retiscreen.engine.allocator import keep_freed_memory


@workspace_flow("score-flow")
def score_flow(
    source: str, out: str, workspace: str = ".", table: str | None = None, patients_from: PatientsFrom = "names"
) -> State[None]:
    """Score each new photograph once, and report drift from validation.

    Args:
        source: An s3:// prefix or a folder of photographs.
        out: An s3:// prefix or a folder for predictions.csv, patients.csv, review.html and the pictures.
        workspace: The workspace whose champion does the scoring.
        table: A table with each image's patient and eye.
        patients_from: Where to find the patients that no table gives: file names, folder names or DICOM tags.
    """
    keep_freed_memory()
    opened = Workspace.open(workspace)
    with opened.locks.writing_to(opened.place(out).url):
        scored = score_new(opened, source, out, table, patients_from, partial(cells_withheld, opened.scratch))
    if scored.rows.empty:
        return Completed(name="NothingNew", message=scored.disclosable())
    show_text("scoring", scored.disclosable())
    return Completed(name="Drifted" if scored.drift else "Completed", message=scored.disclosable())
