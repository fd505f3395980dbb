"""Fetching EyePACS through Kaggle's own client."""

import contextlib
import io
import json
import re
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from requests import HTTPError, RequestException
from requests.adapters import HTTPAdapter
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from retiscreen.errors import RetiscreenError, some_of
from retiscreen.io.tables import write_json
from retiscreen.progress import console, log

T = TypeVar("T")
COMPETITION = "diabetic-retinopathy-detection"
BACK_OFF = wait_exponential(multiplier=5, max=120)
SECONDS_OF_SILENCE: float = 120
_ATTEMPTS = 6
_NO_CREDENTIALS = (
    "Kaggle has no valid credentials: create an API token at https://www.kaggle.com/settings and set "
    "KAGGLE_API_TOKEN, or KAGGLE_USERNAME and KAGGLE_KEY"
)
_ADVICE = {
    401: _NO_CREDENTIALS,
    403: f"Kaggle refused: accept the rules at https://www.kaggle.com/c/{COMPETITION}/rules and verify your phone",
    429: "Kaggle's rate limit was reached: run again in an hour, and the download goes on where it stopped",
}


@contextlib.contextmanager
def _time_limit() -> Iterator[None]:
    """Kaggle's client sets no time-out and takes none, so meanwhile every request of this process gets one."""
    send = HTTPAdapter.send

    def limited(adapter: HTTPAdapter, request: Any, **options: Any) -> Any:
        options["timeout"] = SECONDS_OF_SILENCE
        return send(adapter, request, **options)

    HTTPAdapter.send = limited  # type: ignore[assignment, method-assign]
    try:
        yield
    finally:
        HTTPAdapter.send = send  # type: ignore[method-assign]


@_time_limit()
def fetch_competition(folder: Path, with_test_set: bool) -> None:
    """Fetch what the folder lacks. A file enters it only when whole, and a complete folder needs no network."""
    pattern = r"(train|test)\.zip\.\d+" if with_test_set else r"train\.zip\.\d+"
    listing, unfinished = folder / ".kaggle-files.json", folder / ".unfinished"

    def lacking(sizes: dict[str, int]) -> dict[str, int]:
        wanted = (name for name in sorted(sizes) if re.fullmatch(rf"{pattern}|trainLabels\.csv\.zip", name))
        return {name: sizes[name] for name in wanted if not _is_here(folder, name, sizes[name])}

    if listing.exists() and not lacking(json.loads(listing.read_text())):
        return
    api = _sign_in()
    sizes = _list_files(api)
    if short := [name for name in lacking(sizes) if (folder / name).exists()]:
        raise RetiscreenError(f"{folder} holds {some_of(short)} at another size than Kaggle's: move that away")
    unfinished.mkdir(parents=True, exist_ok=True)
    needed = sum(lacking(sizes).values()) - sum(path.stat().st_size for path in unfinished.iterdir())
    if needed > (free := shutil.disk_usage(folder).free):
        raise RetiscreenError(f"EyePACS needs {needed / 1e9:.1f} GB more, and {folder} has {free / 1e9:.1f} GB free")
    for name, size in lacking(sizes).items():
        log.info("Fetching %s (%.1f GB)", name, size / 1e9)
        _patiently(
            partial(api.competition_download_file, COMPETITION, name, str(unfinished), quiet=not console.is_terminal)
        )
        arrived = next(path for path in (unfinished / f"{name}.zip", unfinished / name) if path.exists())
        arrived.replace(folder / arrived.name)
    write_json(sizes, listing)


def _is_here(folder: Path, name: str, size: int) -> bool:
    bare = folder / name
    return (folder / f"{name}.zip").exists() or (bare.exists() and bare.stat().st_size == size)


def _sign_in() -> Any:
    # The client signs in when imported, prints its own help and exits if it cannot.
    with contextlib.redirect_stdout(io.StringIO()):
        from kaggle.api.kaggle_api_extended import KaggleApi

        api = KaggleApi()
        try:
            _patiently(api.authenticate)
        except SystemExit:
            raise RetiscreenError(_NO_CREDENTIALS) from None
    return api


def _list_files(api: Any) -> dict[str, int]:
    sizes: dict[str, int] = {}
    token = None
    while True:
        page = _patiently(partial(api.competition_list_files, COMPETITION, page_token=token))
        sizes |= {file.name: file.total_bytes for file in page.files}
        if not (token := page.next_page_token):
            return sizes


def _status(error: BaseException) -> int:
    return error.response.status_code if isinstance(error, HTTPError) and error.response is not None else 0


def _may_pass(error: BaseException) -> bool:
    # The client raises ValueError for a short download.
    return isinstance(error, RequestException | ValueError) and (_status(error) in (0, 429) or _status(error) >= 500)


def _patiently(call: Callable[[], T]) -> T:
    try:
        return Retrying(
            retry=retry_if_exception(_may_pass), wait=BACK_OFF, stop=stop_after_attempt(_ATTEMPTS), reraise=True
        )(call)
    except (RequestException, ValueError) as error:
        # The error's own text can hold a signed address.
        cause = f"HTTP {_status(error)}" if _status(error) else type(error).__name__
        other = f"Kaggle could not be reached ({cause}): run again, and the download goes on where it stopped"
        raise RetiscreenError(_ADVICE.get(_status(error), other)) from None
