"""A real S3 server, behind a proxy that fails as networks and AWS do."""

import io
import json
import os
import re
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import boto3
import pandas as pd
import pytest
from botocore.exceptions import ClientError
from tenacity import wait_none

from components.storage.destination import destination_at
from components.workspace import dvc
from components.workspace.folder import Workspace
from retiscreen.errors import RetiscreenError
from retiscreen.io.destination import Snapshot, WriteConflict
from tests.proxy import CUT, LOST, proxy
from tests.serving import TINY, run_stages
from tests.support import run


@pytest.fixture
def spoil(s3, monkeypatch):
    """Sends later connections through the proxy. boto3's own retries are off, since they wait."""
    monkeypatch.setattr("components.storage.s3.BACK_OFF", wait_none())
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with ExitStack() as stack:
        url = os.environ["AWS_ENDPOINT_URL"]
        yield lambda fault_for: monkeypatch.setenv("AWS_ENDPOINT_URL", stack.enter_context(proxy(url, fault_for)))


def in_turn(*faults):
    waiting = list(faults)
    return lambda _: waiting.pop(0) if waiting else None


@pytest.mark.parametrize("faults", [[409], [LOST], [503] * 5])
def test_a_conditional_write_is_stored_and_known_to_be(s3, bucket, spoil, faults):
    spoil(in_turn(*faults))
    place = destination_at(f"s3://{bucket}/out")
    place.put("pointer", b"ours", instead_of=Snapshot())
    assert s3.get_object(Bucket=bucket, Key="out/pointer")["Body"].read() == b"ours"
    with pytest.raises(WriteConflict):
        place.put("pointer", b"ours", instead_of=Snapshot())


def test_a_409_that_lasts_is_an_error_and_not_a_file_already_there(bucket, spoil):
    spoil(lambda _: 409)
    with pytest.raises(RetiscreenError, match="ConditionalRequestConflict"):
        destination_at(f"s3://{bucket}/out").put_once("weights", b"1")


def test_a_denied_object_counts_as_missing_only_if_the_listing_lacks_it(s3, bucket, spoil):
    s3.put_object(Bucket=bucket, Key="out/there", Body=b"1")
    spoil(lambda request: None if "list-type" in request.path else 403)
    place = destination_at(f"s3://{bucket}/out")
    assert place.get("absent") == Snapshot()
    with pytest.raises(PermissionError):
        place.get("there")


def sign_in_with_prefixes(bucket, monkeypatch):
    """As a user with the policy of docs/reference/pipeline.md."""
    docs = (Path(__file__).parents[3] / "docs/reference/pipeline.md").read_text()
    policy = json.loads(re.search(r"```json\n(.*?)```", docs, re.DOTALL)[1].replace("BUCKET", bucket))
    role = {"RoleArn": "arn:minio:iam:::role/tests", "RoleSessionName": "tests", "Policy": json.dumps(policy)}
    given = boto3.client("sts").assume_role(**role)["Credentials"]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", given["AccessKeyId"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", given["SecretAccessKey"])
    monkeypatch.setenv("AWS_SESSION_TOKEN", given["SessionToken"])
    with pytest.raises(ClientError, match="AccessDenied"):
        boto3.Session().client("s3").list_objects_v2(Bucket=bucket, Prefix="data")


@pytest.mark.drill
@pytest.mark.skipif("RETISCREEN_TEST_MINIO" not in os.environ, reason="moto enforces no policy")
def test_a_run_under_a_prefix_only_policy_outlasts_every_fault(s3, bucket, spoil, small_set, tmp_path, monkeypatch):
    for path in (small_set / "labels.csv", *small_set.glob("images/*")):
        s3.put_object(Bucket=bucket, Key=f"data/{path.relative_to(small_set)}", Body=path.read_bytes())
    sign_in_with_prefixes(bucket, monkeypatch)
    places = {"download.labels": [f"s3://{bucket}/data/labels.csv"], "export_masks.url": f"s3://{bucket}/masks"}
    workspace = Workspace.create(tmp_path, "cpu", TINY | places)
    direct = os.environ["AWS_ENDPOINT_URL"]
    asked, given = Counter(), Counter()

    def fault_for(request):
        """Every request fails three times, and then goes through."""
        faults = {"GET": [CUT, 503, CUT], "PUT": [409, 503, LOST]}.get(request.command, [503, 500, LOST])
        fault = [*faults, None][asked[request.command, request.path] % 4]
        asked[request.command, request.path] += 1
        given[fault] += 1
        return fault

    spoil(fault_for)
    run_stages(workspace)
    assert min(given[fault] for fault in (CUT, LOST, 409, 503)) > 20

    def stored(key):
        return s3.get_object(Bucket=bucket, Key=f"masks/{key}")["Body"].read()

    assert pd.read_csv(tmp_path / "data/crops/index.csv")["status"].tolist() == ["ok"] * 50
    champion = json.loads(stored("models/champion.json"))
    assert len(champion["history"]) == 1
    weights = stored(f"models/versions/{champion['champion']}/model.safetensors")
    assert weights == (tmp_path / "model/model.safetensors").read_bytes()
    masks = pd.read_csv(io.BytesIO(stored("predictions.csv")))["mask"].dropna()
    assert len(masks) > 5
    assert all(stored(path) == (tmp_path / "masks" / path.split("/", 2)[2]).read_bytes() for path in masks)

    monkeypatch.setenv("AWS_ENDPOINT_URL", direct)  # DVC has its own client and retries
    run("dvc", "remote", "add", "--default", "store", f"s3://{bucket}/dvc", cwd=tmp_path)
    assert dvc.check_remote(tmp_path)
    dvc.record(tmp_path, "calibrate")
    dvc.push(tmp_path, ["calibrate"])
    assert len(weights) in [item["Size"] for item in s3.list_objects_v2(Bucket=bucket, Prefix="dvc/")["Contents"]]
