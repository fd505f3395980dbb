"""The command that says whether a run would work here."""

from pathlib import Path

from retiscreen.errors import RetiscreenError
from retiscreen_cli.options import WorkspaceOption


def doctor(folder: WorkspaceOption = Path()) -> None:
    """Check all that can be known before a run on this machine, and give each fault's remedy."""
    from components.jobs.doctor import examine
    from components.workspace.folder import Workspace

    failed = []
    for finding in examine(Workspace.open(folder)):
        print(f"{'ok' if finding.passed else 'FAIL':<5} {finding.check:<16} {finding.text}", flush=True)
        if not finding.passed:
            failed.append(finding.check)
    if failed:
        raise RetiscreenError(f"a run would not work here: see {', '.join(failed)}")
