"""Running train-flow in this process."""

import os

from components.workspace import Workspace

_DEFAULTS = {
    # With no server configured, Prefect starts one for the length of the run. It should not call home.
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
    # The command prints progress and errors itself. The server still gets the whole log.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
}


def run_here(workspace: Workspace, alone: bool = False) -> None:
    """With `alone`, the run is kept out of whichever Prefect server the user has set up."""
    workspace.settings()
    # Prefect reads its settings when it is first imported.
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    if alone:
        home = workspace.scratch / "prefect"
        home.mkdir(parents=True, exist_ok=True)
        os.environ["PREFECT_HOME"] = str(home)
        for name in ("PREFECT_API_URL", "PREFECT_API_KEY", "PREFECT_PROFILE", "PREFECT_PROFILES_PATH"):
            os.environ.pop(name, None)
    from flows.train import train_flow
    from retiscreen.errors import RetiscreenError

    try:
        train_flow(str(workspace.root))
    except RuntimeError as error:
        if str(error).startswith("Failed to reach API"):
            raise RetiscreenError(f"Prefect: {error}. Start that server, or unset PREFECT_API_URL") from None
        raise
