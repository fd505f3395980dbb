"""A workspace's own files, as a pipeline gives them."""

from pathlib import Path, PurePosixPath
from typing import Any

from ruamel.yaml import CommentedMap

from components.workspace import params
from components.workspace.pipeline import Out, Pipeline, Stage
from components.workspace.results import Stamps

FORMAT = 3
"""Of a workspace. Raise it when these files change, so that `migration` brings older ones up to date."""
DVC_YAML, PREFECT_YAML, GITIGNORE, SCRATCH = "dvc.yaml", "prefect.yaml", ".gitignore", ".retiscreen"
_TEMPLATE = Path(__file__).with_name("template")
_ABOUT = """\
Stages that are always_changed take seconds: they look at what lies outside the workspace, and change their outputs
only when it has changed. Outputs persist because each stage clears its own, and never deletes a file of yours."""
_DATA_SUFFIXES = """
    jpg jpeg jpe jfif png tif tiff bmp gif webp ppm pgm pnm jp2 j2k jpx heic avif dcm dicom pdf html
    vol e2e fda img mha mhd raw nii mat npy npz
    csv tsv txt xls xlsx xlsm xlsb ods xml parquet db sqlite
    zip zip.* gz tgz tar 7z rar onnx safetensors pt pth
""".split()  # noqa: SIM905
_DICOM_WITHOUT_SUFFIX = ["DICOMDIR", "[Dd][Ii][Cc][Oo][Mm]/", "I*[0-9][0-9]", "[0-9]*.*.*.*[0-9]"]


def deployments(pipeline: Pipeline[Any]) -> Path:
    return _TEMPLATE / pipeline.deployments


def dvc_yaml(pipeline: Pipeline[Any]) -> CommentedMap:
    values = CommentedMap(stages={stage.name: _stage(pipeline, stage) for stage in pipeline.stages})
    values["stages"][pipeline.stages[0].name]["meta"] = {"format": FORMAT}
    if pipeline.plots:
        values["plots"] = [{path: dict(axes)} if axes else path for path, axes in pipeline.plots.items()]
    values.yaml_set_start_comment(_ABOUT)
    return values


def reserved_names(pipeline: Pipeline[Any]) -> list[str]:
    """What a workspace writes, and so must not be there before it."""
    outs = (out.path if out.path.startswith("data/") else _top(out) for out in pipeline.outs())
    return list(dict.fromkeys([params.FILE, DVC_YAML, PREFECT_YAML, ".dvc", *outs, *pipeline.folders]))


def ignore_in_git(root: Path, pipeline: Pipeline[Any]) -> None:
    """Add the rules that .gitignore lacks, after the user's own."""
    path = root / GITIGNORE
    text = path.read_bytes() if path.exists() else b""
    lacking = [rule.encode() for rule in git_rules(pipeline) if rule.encode() not in text.splitlines()]
    if lacking:
        with path.open("ab") as file:
            file.write(b"\n".join([b"", *lacking, b""] if text else [*lacking, b""]))


def git_rules(pipeline: Pipeline[Any]) -> list[str]:
    """They keep out all that the pipeline writes but its figures, and any photograph or table wherever it lies."""
    with_figures = {_top(out) for out in pipeline.outs() if out.git}
    private = (out.path if _top(out) in with_figures else _top(out) for out in pipeline.outs() if not out.git)
    return [
        *(f"/{path}" for path in dict.fromkeys([SCRATCH, "dvc_plots", *private, *pipeline.folders])),
        "# Photographs, scans and tables. Use `git add --force` for one that holds nothing about a patient.",
        *(f"*.{_in_any_case(suffix)}" for suffix in _DATA_SUFFIXES),
        *_DICOM_WITHOUT_SUFFIX,
        ".retiscreen-journal/",
        "!requirements*.txt",
        *(f"!/{path}" for path in pipeline.plots if path.endswith(".csv")),
    ]


def _stage(pipeline: Pipeline[Any], stage: Stage) -> dict[str, Any]:
    entry: dict[str, Any] = {"cmd": f"retiscreen stage {stage.name}"}
    if stage.always:
        entry["always_changed"] = True
    if stage.name in pipeline.settings.model_fields:
        entry["params"] = params.in_one_line([stage.name])
        entry["deps"] = [Stamps.path_of(stage.name), *(out.path for out in stage.needs)]
    for out in stage.result.outs():
        flags = {"persist": True} | ({} if out.cache else {"cache": False})
        entry.setdefault("metrics" if out.metrics else "outs", []).append({out.path: flags})
    return entry


def _top(out: Out) -> str:
    return PurePosixPath(out.path).parts[0]


def _in_any_case(suffix: str) -> str:
    return "".join(f"[{letter}{letter.upper()}]" if letter.isalpha() else letter for letter in suffix)
