"""Kaggle's real client, against a stub of its service on loopback."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from kagglesdk import kaggle_env
from tenacity import wait_none

from components.storage.kaggle import fetch_competition
from retiscreen.errors import RetiscreenError
from tests.packing import parts, zipped
from tests.support import inventory


class Stub(BaseHTTPRequestHandler):
    def do_POST(self):
        request, state = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        if self.path.endswith("ListDataFiles"):
            start = int(request.get("pageToken") or 0)
            page = [{"name": name, "totalBytes": len(data)} for name, data in state.files.items()][start : start + 3]
            body = {"files": page, "nextPageToken": str(start + 3) if start + 3 < len(state.files) else ""}
            self.reply(200, json.dumps(body).encode(), {"Content-Type": "application/json"})
        elif state.refusals[-1:] == ["silence"]:
            state.refusals.pop()
            self.connection.settimeout(20)
            state.hung_up = self.rfile.read(1) == b""
        elif state.refusals:
            self.reply(state.refusals.pop())
        else:
            name = request["fileName"]
            self.reply(302, headers={"Location": f"/{name}{'.zip' * name[-1].isdigit()}?signature=secret"})

    def do_GET(self):
        name, state = self.path[1:].partition("?")[0], self.server
        data = state.files.get(name) or zipped({name[:-4]: state.files[name[:-4]]})
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        state.fetched.append((name, start))
        self.reply(
            206 if start else 200,
            data[start:],
            {"Accept-Ranges": "bytes", "ETag": '"1"'},
            cut=state.cut.pop(name, None),
        )

    def reply(self, status, body=b"", headers=None, cut=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:cut])

    def log_message(self, *_):
        pass


@pytest.fixture
def kaggle(drawn_kaggle, tmp_path_factory, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Stub)
    server.files, server.refusals, server.fetched, server.cut = parts(drawn_kaggle) | {"sample.zip": b"x"}, [], [], {}
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setitem(
        kaggle_env._env_to_endpoint, kaggle_env.KaggleEnv.PROD, f"http://127.0.0.1:{server.server_port}"
    )
    home = str(tmp_path_factory.mktemp("home"))
    for name, value in {
        "HOME": home,
        "KAGGLE_CONFIG_DIR": home,
        "KAGGLE_USERNAME": "tests",
        "KAGGLE_KEY": "key",
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("components.storage.kaggle.BACK_OFF", wait_none())
    yield server
    server.shutdown()
    server.server_close()


def test_it_fetches_each_part_once_and_through_passing_faults(kaggle, drawn_kaggle, tmp_path):
    kaggle.refusals = [429, 503]
    fetch_competition(tmp_path, with_test_set=False)
    assert not any(name.startswith(("test", "sample")) for name, _ in kaggle.fetched)
    fetch_competition(tmp_path, with_test_set=True)
    assert len(kaggle.fetched) == len(set(kaggle.fetched)) == len(kaggle.files) - 1
    assert len(inventory(eyepacs=str(tmp_path), test_labels=str(drawn_kaggle / "retinopathy_solution.csv"))) == 8
    kaggle.files = None  # any request would now fail
    fetch_competition(tmp_path, with_test_set=True)


@pytest.mark.slow
def test_a_dropped_download_goes_on_from_where_it_was(kaggle, tmp_path):
    kaggle.files["trainLabels.csv.zip"] = data = bytes(range(256)) * 12_000
    kaggle.cut["trainLabels.csv.zip"] = 2_500_000
    fetch_competition(tmp_path, with_test_set=False)
    assert [start > 2_000_000 for name, start in kaggle.fetched if name == "trainLabels.csv.zip"] == [False, True]
    assert (tmp_path / "trainLabels.csv.zip").read_bytes() == data


def test_a_service_that_goes_silent_is_hung_up_on_and_asked_again(kaggle, tmp_path, monkeypatch):
    monkeypatch.setattr("components.storage.kaggle.SECONDS_OF_SILENCE", 1)
    kaggle.refusals = ["silence"]
    fetch_competition(tmp_path, with_test_set=False)
    assert kaggle.hung_up
    assert (tmp_path / "trainLabels.csv.zip").exists()


@pytest.mark.parametrize(
    ("status", "advice"), [(401, "API token"), (403, "accept the rules"), (429, "rate limit"), (500, "HTTP 500")]
)
def test_a_refusal_says_what_to_do(kaggle, tmp_path, status, advice):
    kaggle.refusals = [status] * 20
    with pytest.raises(RetiscreenError, match=advice):
        fetch_competition(tmp_path, with_test_set=True)


def test_no_credentials_says_what_to_do(kaggle, tmp_path, monkeypatch):
    from kaggle.api.kaggle_api_extended import KaggleApi

    monkeypatch.setattr(KaggleApi, "config_values", {})
    monkeypatch.delenv("KAGGLE_KEY")
    with pytest.raises(RetiscreenError, match="API token"):
        fetch_competition(tmp_path, with_test_set=True)


def test_too_little_disk_stops_it_before_any_download(kaggle, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(RetiscreenError, match="GB free"):
        fetch_competition(tmp_path, with_test_set=True)
    assert not kaggle.fetched
