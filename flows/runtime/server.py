"""A Prefect server on loopback that lasts as long as this process."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from flows.runtime.supervisor import supervised
from retiscreen.errors import RetiscreenError

PREFECT = [sys.executable, "-m", "prefect"]
NO_CALLS_HOME = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
}
_SECONDS_TO_START = 300


@dataclass(frozen=True)
class Server:
    port: int
    process: "subprocess.Popen[bytes]"
    home: Path

    @classmethod
    def start(cls, home: Path, port: int = 0, ui: bool = False) -> "Server":
        """Its database is in `home`, which no other server may be using."""
        if not (home / "ready").exists():
            # A server that was killed while it first made its tables cannot finish them.
            shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True, exist_ok=True)
        try:
            with socket.create_server(("127.0.0.1", port)) as listener:
                port = listener.getsockname()[1]
        except OSError:
            raise RetiscreenError(
                f"port {port} is taken: choose another, or set PREFECT_API_URL to use that server"
            ) from None
        environment = NO_CALLS_HOME | dict(os.environ) | {"PREFECT_HOME": str(home), "PREFECT_API_URL": _url(port)}
        if not ui:  # No flow uses a block, and registering their kinds is a quarter of the time that it takes to start.
            environment["PREFECT_SERVER_REGISTER_BLOCKS_ON_START"] = "false"
        command = [*PREFECT, "server", "start", "--host", "127.0.0.1", "--port", str(port), "--ui" if ui else "--no-ui"]
        with (home / "server.log").open("a") as log:
            return cls(port, supervised(command, environment, log), home)

    @property
    def url(self) -> str:
        return _url(self.port)

    def wait(self) -> None:
        deadline = time.monotonic() + _SECONDS_TO_START
        with httpx.Client(trust_env=False) as client:
            while self.process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    client.get(f"{self.url}/health")
                    return (self.home / "ready").touch()
                time.sleep(0.1)
        raise RetiscreenError(f"the Prefect server did not start: see {self.home / 'server.log'}")


def _url(port: int) -> str:
    return f"http://127.0.0.1:{port}/api"
