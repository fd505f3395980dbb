"""Running a flow in this process."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from pkgutil import resolve_name
from typing import Any

from components.workspace.folder import Workspace
from flows.runtime.server import NO_CALLS_HOME, Server
from retiscreen.errors import RetiscreenError, Withheld

REFUSED = "Refused"
"""The state of a run whose model was not promoted. The command has still done its job."""
# The command prints progress and errors itself. The server still gets the whole log.
_DEFAULTS = NO_CALLS_HOME | {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}


def run_here(workspace: Workspace, alone: bool = False, **parameters: object) -> None:
    """Its pipeline's flow. With `alone`, the run is kept out of whichever Prefect server the user has set up."""
    # Prefect reads its settings when it is first imported.
    os.environ.update(_DEFAULTS | dict(os.environ))
    if alone:
        os.environ["PREFECT_HOME"] = str(workspace.scratch)
    from prefect.settings import PREFECT_API_KEY, PREFECT_API_URL, temporary_settings

    with ExitStack() as stack:
        server = None
        if alone or not PREFECT_API_URL.value():
            stack.enter_context(workspace.locks.holding("prefect.lock"))
            server = Server.start(workspace.scratch / "prefect")
            stack.enter_context(temporary_settings({PREFECT_API_URL: server.url}, restore_defaults={PREFECT_API_KEY}))
        run: Callable[..., Any] = resolve_name(workspace.pipeline.flow)  # takes seconds, while the server starts
        if server:
            server.wait()
        try:
            state = run(str(workspace.root), **parameters, return_state=True)
            if state.is_cancelled():
                raise RetiscreenError(state.message or "the run was cancelled")
            if state.name != REFUSED:
                state.result()  # raises what the flow did
        except Withheld as error:
            raise RetiscreenError(error.cause) from None
        except RuntimeError as error:
            if str(error).startswith("Failed to reach API"):
                raise RetiscreenError(f"Prefect: {error}. Start that server, or unset PREFECT_API_URL") from None
            raise
