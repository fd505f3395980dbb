"""Starting a program that cannot outlive this process, even if this one is killed."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from typing import IO, Any

_held: list["subprocess.Popen[bytes]"] = []  # a collected one would close its pipe


def tethered(command: list[str], environment: Mapping[str, str], log: IO[Any] | None) -> "subprocess.Popen[bytes]":
    """The process that comes back passes SIGTERM on, and ends with the program's status."""
    watcher = [sys.executable, "-I", __file__, *command]
    _held.append(
        subprocess.Popen(
            watcher, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment, start_new_session=True
        )
    )
    return _held[-1]


def _watch(command: list[str]) -> None:
    def end_with_parent() -> None:
        os.read(0, 1)
        os.killpg(0, signal.SIGKILL)

    program = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    signal.signal(signal.SIGTERM, lambda *_: program.terminate())
    threading.Thread(target=end_with_parent, daemon=True).start()
    sys.exit(program.wait())


if __name__ == "__main__":
    _watch(sys.argv[1:])
