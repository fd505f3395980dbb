"""A version of a module that changes when its behaviour could have, and not for a comment or a docstring.

It covers the module, all that it imports from Retiscreen, their templates, and the libraries that decide pixels,
weights and figures.
"""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

_SOURCE = Path(__file__).parents[2]
_PACKAGES = ("components", "retiscreen")
INERT = ("components.workspace", "retiscreen.progress")
"""These run stages and carry messages, and decide no result. A stage's settings are stamped by their values."""
_LIBRARIES = {
    "cv2": "opencv-python-headless",
    "numpy": "numpy",
    "PIL": "pillow",
    "pydicom": "pydicom",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "timm": "timm",
    "torch": "torch",
}


class _Module(NamedTuple):
    code: str
    """Without comments, docstrings or layout."""
    imports: list[str]
    templates: list[Path]


def module_version(module: str) -> str:
    digest = hashlib.sha256()
    for name in sorted(reach(module)):
        if name in _LIBRARIES:
            digest.update(f"{name} {_feature_release(_LIBRARIES[name])}".encode())
        else:
            digest.update(f"{name} {_read(name).code}".encode())
            digest.update(b"".join(path.read_bytes() for path in _read(name).templates))
    return digest.hexdigest()[:20]


def reach(module: str) -> set[str]:
    """The module, all of ours that it imports directly or not, and the libraries among their imports that count."""
    reached: set[str] = set()
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in reached:
            reached.add(name)
            waiting += [] if name in _LIBRARIES else _read(name).imports
    return reached


@cache
def _read(module: str) -> _Module:
    path = _file_of(module)
    if path is None:
        raise ModuleNotFoundError(f"{module} has no source file, so its version cannot be told")
    tree = ast.parse(path.read_bytes())
    statements = list(_statements(tree))
    imports = [name for node in statements for name in _imported(node)]
    for node in statements:
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_prose(statement)]
    return _Module(ast.unparse(tree), imports, sorted(path.parent.glob(f"{path.stem}.*.jinja")))


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """It and the statements within it. `ast.walk` would also go through every expression, which is ten times more."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)


def _imported(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        if node.level or not node.module:
            raise ImportError("a relative import cannot be followed: write it in full")
        members = (f"{node.module}.{alias.name}" for alias in node.names)
        names = [node.module, *filter(_file_of, members)]
    else:
        return []
    ours = [name for name in names if name.partition(".")[0] in _PACKAGES and not name.startswith(INERT)]
    return ours + [top for top in (name.partition(".")[0] for name in names) if top in _LIBRARIES]


def _file_of(module: str) -> Path | None:
    place = _SOURCE.joinpath(*module.split("."))
    return next(filter(Path.is_file, (place.with_suffix(".py"), place / "__init__.py")), None)


def _is_prose(statement: ast.stmt) -> bool:
    """A docstring, or the release's number."""
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.targets[0]) == "__version__"
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


@cache
def _feature_release(distribution: str) -> list[str]:
    """Its first two numbers. Another build of OpenCV may stand in for the one that is asked for, and has none."""
    found = next(iter(distributions(name=distribution)), None)
    return found.version.split(".")[:2] if found else []
