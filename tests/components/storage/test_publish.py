import hashlib
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from components.storage.destination import destination_at
from components.storage.publish import export_set
from components.storage.published import published_by
from components.workspace.folder import Workspace
from components.workspace.params import from_profile
from components.workspace.pipelines import FUNDUS
from retiscreen.errors import RetiscreenError
from retiscreen.io.destination import Snapshot, WriteConflict
from retiscreen.io.tables import parse_table
from tests.support import free_port, retiscreen


@pytest.fixture(params=["s3", "folder"])
def destination(request, tmp_path):
    return destination_at(
        f"s3://{request.getfixturevalue('bucket')}/out" if request.param == "s3" else str(tmp_path / "out")
    )


def masks(folder, mark, count=60):
    (folder / "masks").mkdir(parents=True)
    for number in range(count):
        (folder / f"masks/{number}.png").write_text(f"{mark} {number}")
    rows = "".join(f"{number},masks/{number}.png\n" for number in range(count))
    (folder / "predictions.csv").write_text(f"image,mask\nunreadable,\n{rows}")
    return folder


def published(destination):
    return published_by("export_masks", destination)


def shown(destination):
    return [
        destination.get(path).data.decode()
        for path in parse_table(destination.get("predictions.csv").data)["mask"]
        if path
    ]


def test_s3_down_in_mid_export_leaves_the_last_set_whole_and_a_second_try_sends_the_rest(
    s3, bucket, tmp_path, monkeypatch
):
    destination = destination_at(f"s3://{bucket}/out")
    export_set(published(destination), "one", masks(tmp_path / "1", "old"), lambda _: True)
    with monkeypatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
        patch.setenv("AWS_MAX_ATTEMPTS", "1")
        down = destination_at(destination.url)
        with pytest.raises(RetiscreenError):
            down.check()
    sent, put = [], destination.put

    def until_it_is_down(name, *rest, **options):
        (down.put if len(sent) >= lasts else put)(name, *rest, **options)
        sent.append(name)

    lasts, destination.put = 20, until_it_is_down
    with pytest.raises(RetiscreenError, match=f"s3://{bucket}/out: Could not connect"):
        export_set(published(destination), "two", masks(tmp_path / "2", "new"), lambda _: True)
    assert shown(destination) == [f"old {number}" for number in range(60)]
    assert not any(name.endswith("manifest.json") for name in destination.sizes("two"))

    lasts = 1000
    export_set(published(destination), "two", tmp_path / "2", lambda _: True)
    assert len(sent) == len(set(sent))
    assert shown(destination) == [f"new {number}" for number in range(60)]
    manifest = [name for name in sent if re.fullmatch(r"two/\w+/.*", name)][-1]
    place, last = manifest.rsplit("/", 1)
    listed = json.loads(destination.get(manifest).data)["files"]
    assert (last, len(listed)) == ("manifest.json", 61)
    assert all(
        hashlib.sha256(destination.get(f"{place}/{name}").data).hexdigest() == listed[name]["sha256"] for name in listed
    )


def test_a_model_that_lost_its_place_during_the_export_is_not_shown(destination, tmp_path):
    export_set(published(destination), "one", masks(tmp_path / "1", "kept", 1), lambda _: True)
    assert not export_set(published(destination), "two", masks(tmp_path / "2", "late", 1), lambda _: False)
    assert shown(destination) == ["kept 0"]


def test_of_racing_conditional_writes_one_wins(destination):
    def wins(number):
        try:
            destination.put("pointer", f"{seen.tag} {number}".encode(), instead_of=seen)
        except WriteConflict:
            return False
        return True

    seen = Snapshot()
    for _ in range(2):
        # moto checks and writes in two steps, so only a real server can be raced.
        raced = "RETISCREEN_TEST_MINIO" in os.environ or not destination.url.startswith("s3://")
        with ThreadPoolExecutor(8 if raced else 1) as pool:
            outcomes = list(pool.map(wins, range(8)))
        assert sum(outcomes) == 1
        assert destination.get("pointer").data == f"{seen.tag} {outcomes.index(True)}".encode()
        seen = destination.get("pointer")


def test_a_missing_bucket_or_a_wrong_secret_stops_the_first_stage_and_is_not_printed(s3, bucket, tmp_path):
    Workspace.create(tmp_path, "cpu", {"export_masks.url": "s3://no-such-bucket/masks"})
    assert "NoSuchBucket" in retiscreen("stage", "fingerprint", cwd=tmp_path, ok=False).stderr
    if "RETISCREEN_TEST_MINIO" in os.environ:  # moto takes any secret
        Workspace.open(tmp_path).change({"export_masks.url": f"s3://{bucket}"})
        errors = retiscreen("stage", "fingerprint", cwd=tmp_path, ok=False, AWS_SECRET_ACCESS_KEY="hunter2").stderr
        assert "SignatureDoesNotMatch" in errors
        assert "hunter2" not in errors


@pytest.mark.parametrize("key", ["export_masks.url", "promote.store", "download.eyepacs"])
@pytest.mark.parametrize(
    "url", ["s3://KEY:hunter2@bucket/x", "s3://KEY:a/hunter2@bucket", "https://host/x?Signature=hunter2"]
)
def test_an_address_with_a_secret_is_neither_saved_nor_repeated(key, url):
    with pytest.raises(RetiscreenError, match="credentials left to the environment") as caught:
        from_profile(FUNDUS, "cpu", {key: url})
    assert "hunter2" not in str(caught.value)


def test_a_published_file_that_someone_changed_is_named_and_not_replaced(destination, tmp_path):
    export_set(published(destination), "one", masks(tmp_path / "1", "ours", 2))
    name = parse_table(destination.read("predictions.csv"))["mask"][1]
    destination.put(name, b"a grader's correction")
    with pytest.raises(RetiscreenError, match=name):
        export_set(published(destination), "one", tmp_path / "1")
    assert destination.read(name) == b"a grader's correction"
