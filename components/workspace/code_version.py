"""Which of our source files a module can reach, and their hash."""

import ast
import hashlib
from functools import cache
from pathlib import Path

_SOURCE = Path(__file__).parents[2]
_PACKAGES = ("components", "retiscreen")
# These carry values and messages, and decide no result. A stage's own settings are stamped by value.
_INERT = {
    "components.workspace.stage",
    "components.workspace.dvc",
    "components.workspace.folder",
    "retiscreen.settings",
    "retiscreen.oct.settings",
    "retiscreen.progress",
}


def module_version(module: str) -> str:
    digest = hashlib.sha256()
    for path in sorted(reach(module)):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:20]


def reach(module: str) -> set[Path]:
    """The module's file, those of all that it imports from our packages, and any templates named after them."""
    files: set[Path] = set()
    waiting = [module]
    while waiting:
        name = waiting.pop()
        path = _SOURCE / f"{name.replace('.', '/')}.py"
        if name.startswith(_PACKAGES) and name not in _INERT and path not in files and path.is_file():
            files |= {path, *path.parent.glob(f"{path.stem}.*.jinja")}
            waiting += _imports(path)
    return files


@cache
def _imports(path: Path) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names
