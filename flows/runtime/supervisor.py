"""Starting a program that cannot outlive this process, even if this one is killed."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO, Any

import psutil

_held: list["subprocess.Popen[bytes]"] = []  # a collected one would close its pipe


def supervised(command: list[str], environment: Mapping[str, str], log: IO[Any] | None) -> "subprocess.Popen[bytes]":
    """The process that comes back passes SIGTERM to the program and its children, and ends with its status."""
    # By its path, and with no folder added to the search: the user may have a `flows` of their own there.
    watcher = [sys.executable, "-P", __file__, *command]
    _held.append(
        subprocess.Popen(
            watcher, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment, start_new_session=True
        )
    )
    return _held[-1]


def _watch(command: list[str]) -> None:
    """Prefect's worker starts each run in a process group of its own, and passes no signal on to it."""

    def send(stop: Callable[[psutil.Process], None], recursive: bool) -> None:
        with suppress(psutil.NoSuchProcess):
            for process in [*program.children(recursive), program]:
                with suppress(psutil.NoSuchProcess):
                    stop(process)

    def end_with_parent() -> None:
        os.read(0, 1)
        send(psutil.Process.kill, recursive=True)

    program = psutil.Popen(command, stdin=subprocess.DEVNULL)
    signal.signal(signal.SIGTERM, lambda *_: send(psutil.Process.terminate, recursive=False))
    threading.Thread(target=end_with_parent, daemon=True).start()
    sys.exit(program.wait())


if __name__ == "__main__":
    _watch(sys.argv[1:])
