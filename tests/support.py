import io
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from retiscreen.data.crop_set import CropSet
from retiscreen.data.inventory import take_inventory
from retiscreen.data.settings import DownloadSettings, SplitSettings
from retiscreen.data.splits import assign_splits
from retiscreen.fundus.synthetic import draw_fundus
from retiscreen.io.files import Files
from retiscreen.io.memo import Memo
from retiscreen.models.settings import ModelSettings
from retiscreen.training.settings import TrainSettings

SMALL_BACKBONE = "tf_mobilenetv3_small_minimal_100"


def run(*command, cwd=None, ok=True, **environment):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=600
    )
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    return done


def retiscreen(*arguments, **options):
    return run(sys.executable, "-m", "retiscreen_cli", *arguments, **options)


def invoke(*arguments):
    """A command in this process, which spares importing torch again."""
    from retiscreen_cli.main import app

    app(list(map(str, arguments)), standalone_mode=False)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def serving(command, log, ready_url=None, environment=None):
    with open(log, "w") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, env=os.environ | (environment or {}), start_new_session=True
        )
    try:
        deadline = time.monotonic() + 180
        while ready_url:
            assert process.poll() is None, Path(log).read_text()
            assert time.monotonic() < deadline, Path(log).read_text()
            with suppress(OSError), urllib.request.urlopen(ready_url, timeout=5):
                break
            time.sleep(0.2)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def s3_server(folder):
    """moto at AWS_ENDPOINT_URL, or MinIO if RETISCREEN_TEST_MINIO names its program."""
    url = os.environ["AWS_ENDPOINT_URL"]
    address = url.removeprefix("http://")
    command = ["moto_server", "-H", "127.0.0.1", "-p", address.split(":")[1]]
    if minio := os.environ.get("RETISCREEN_TEST_MINIO"):
        command = [minio, "server", folder / "store", "--address", address]
    minio_settings = {
        "MINIO_ROOT_USER": os.environ["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"],
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_BROWSER": "off",
    }
    return serving(command, folder / "log", url + ("/minio/health/cluster" if minio else ""), minio_settings)


def fundus(seed=0, grade=0, height=240):
    return draw_fundus(np.random.default_rng(seed), grade, height).pixels


def saved(pixels, kind="PNG", **options):
    file = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(file, kind, **options)
    return file.getvalue()


def inventory(*tables, **settings):
    return take_inventory(Files(), DownloadSettings(labels=list(map(str, tables)), **settings), Memo())


def crop_set(table, folder, size=64):
    return CropSet.make(folder, assign_splits(inventory(table), SplitSettings()), Files(), size, code_version="")


def small_training(model=None, **changes):
    architecture = ModelSettings(**{"backbone": SMALL_BACKBONE, "weights": "scratch"} | (model or {}))
    defaults = {"device": "cpu", "precision": "float32", "epochs": 1, "batch_size": 6, "outliner_steps": 2}
    return TrainSettings(model=architecture, **defaults | changes)


def processes_with(name, value):
    """Those that are alive and have this in their environment."""
    found = psutil.process_iter(["environ", "status"])
    return [p for p in found if (p.info["environ"] or {}).get(name) == value and p.info["status"] != "zombie"]
