import logging
import os
import shutil
import sys
import tempfile
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import free_port, retiscreen, s3_server

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=30)
settings.load_profile("quick")
LONGEST_FIXTURES = {"demo", "oct_demo", "deployed", "released"}
"""Their tests start first, so that both processes end together."""


def pytest_configure(config):
    """Nothing in a test may leave the machine, or touch the user's own accounts."""
    home = tempfile.mkdtemp(prefix="retiscreen-tests-")
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    for name in [name for name in os.environ if name.startswith(("AWS_", "PREFECT_", "KAGGLE_"))]:
        del os.environ[name]
    os.environ.update(
        PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ACCESS_KEY_ID="tests-only",
        AWS_SECRET_ACCESS_KEY="tests-only-secret",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}",
        DVC_NO_ANALYTICS="1",
        DVC_SITE_CACHE_DIR=f"{home}/dvc",
        DO_NOT_TRACK="1",
        HF_HUB_OFFLINE="1",
        PREFECT_HOME=home,
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
        PREFECT_WORKER_WEBSERVER_HOST="127.0.0.1",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """What needs a server, a trained workspace or real data is not in the quick tier."""
    for item in items:
        if {"s3", "demo", "oct_demo", "tiny", "tiny_oct", "source_of", "real_data"} & set(item.fixturenames):
            item.add_marker("slow")
        # One process gets a whole group, so that its workspaces are made once.
        item.add_marker(pytest.mark.xdist_group("demo" if "demo" in item.fixturenames else item.nodeid.split("::")[0]))
    items.sort(key=lambda item: not LONGEST_FIXTURES & set(item.fixturenames))


@pytest.fixture(scope="session")
def real_data():
    if "RETISCREEN_TEST_DATA" not in os.environ:
        pytest.skip("RETISCREEN_TEST_DATA is not set")
    return Path(os.environ["RETISCREEN_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    import boto3

    with s3_server(tmp_path_factory.mktemp("s3")):
        yield boto3.client("s3")


@pytest.fixture
def bucket(s3):
    name = uuid.uuid4().hex
    s3.create_bucket(Bucket=name)
    return name


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's workspace. Tests only read it."""
    folder = tmp_path_factory.mktemp("demo") / "a workspace"
    (folder.parent / "output.txt").write_text(retiscreen("demo", "--dir", folder).stdout)
    return folder


@pytest.fixture(scope="session")
def small_set(tmp_path_factory):
    """Fifty small synthetic photographs and their labels.csv. Tests only read it."""
    from retiscreen.fundus.synthetic import write_set

    folder = tmp_path_factory.mktemp("small")
    write_set(folder, patients=25, height=128)
    return folder


@pytest.fixture(scope="session")
def tiny(small_set, tmp_path_factory):
    """A workspace whose every stage has run, with a champion that has learned nothing. Tests only read it."""
    from tests.serving import run_stages, tiny_workspace

    return run_stages(tiny_workspace(tmp_path_factory.mktemp("tiny") / "ws", small_set)).root


@pytest.fixture(scope="session")
def tiny_oct(tmp_path_factory):
    """An OCT workspace with a champion that has learned nothing, beside its `set` of volumes. Tests only read it."""
    from tests.serving import run_stages, tiny_oct_workspace

    workspace = tiny_oct_workspace(tmp_path_factory.mktemp("tiny_oct"))
    return run_stages(workspace, "oct_prepare", "oct_train", "oct_promote").root


@pytest.fixture
def own_tiny(tiny, tmp_path):
    """A copy of it to change."""
    from components.workspace.folder import Workspace

    return Workspace.open(shutil.copytree(tiny, tmp_path / "ws", ignore=shutil.ignore_patterns("checkpoints")))


@pytest.fixture
def said():
    """The lines that Retiscreen logs during the test."""
    from retiscreen.progress import logging_to

    lines = []
    handler = logging.Handler()
    handler.emit = lambda record: lines.append(record.getMessage())
    with logging_to(handler):
        yield lines


@pytest.fixture(scope="session")
def small_crops(small_set, tmp_path_factory):
    from tests.support import crop_set

    return crop_set(small_set / "labels.csv", tmp_path_factory.mktemp("crops"))


@pytest.fixture(scope="session")
def drawn_kaggle(tmp_path_factory):
    """Eight synthetic photographs in Kaggle's layout."""
    from tests.packing import write
    from tests.support import fundus, saved

    names = [f"{'train' if i < 4 else 'test'}/{i}_left.jpeg" for i in range(8)]
    files = {name: saved(fundus(seed), "JPEG") for seed, name in enumerate(names)}
    files["trainLabels.csv"] = b"image,level\n0_left,0\n1_left,2\n2_left,0\n3_left,4\n"
    files["retinopathy_solution.csv"] = (
        b"image,level,Usage\n4_left,0,Public\n5_left,2,Public\n6_left,1,Private\n7_left,3,Private\n"
    )
    return write(files, tmp_path_factory.mktemp("kaggle"))
