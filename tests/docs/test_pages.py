"""The manual's links lead somewhere, and its reference says what the code does."""

import re
from pathlib import Path

import pytest

from tests.docs.reference import pages

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SOURCES = ["benchmarks", "components", "flows", "infra", "retiscreen", "retiscreen_cli", "tests"]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """Those within the repository, each with its file."""
    targets = [target for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in target]
    return {target: (page.parent / (target.partition("#")[0] or page.name)).resolve() for target in targets}


def resolves(path, target):
    """Headings become anchors as they do on GitHub."""
    anchor = target.partition("#")[2]
    if not (anchor and path.exists()):
        return path.exists()
    headings = re.findall(r"^#+ (.+)", prose(path), re.MULTILINE)
    return anchor in (re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_anchors_resolve(page):
    assert [target for target, path in links(page).items() if not resolves(path, target)] == []


def test_the_readme_links_to_every_page():
    assert {*ROOT.glob("docs/**/*.md")} <= {*links(ROOT / "README.md").values()}


def test_pages_that_the_source_names_exist():
    files = [ROOT / "Makefile", *(path for folder in SOURCES for path in (ROOT / folder).rglob("*"))]
    texts = (path.read_text(errors="replace") for path in files if path.is_file() and path.suffix != ".pyc")
    named = {target for text in texts for target in re.findall(r"\bdocs/[\w/]+\.md(?:#[\w-]+)?", text)}
    assert named
    assert [target for target in named if not resolves(ROOT / target.partition("#")[0], target)] == []


def test_source_files_that_the_pages_name_exist():
    text = "\n".join(page.read_text() for page in PAGES if page.stem != "CHANGELOG")
    named = set(re.findall(rf"`((?:{'|'.join(SOURCES)})/[\w/.]*(?:/|\.py))`", text))
    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_reference_is_current():
    for path, text in pages().items():
        assert path.read_text() == text, "run `python -m tests.docs.reference`"
