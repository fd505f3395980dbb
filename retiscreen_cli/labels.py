"""`--labels`, and the options that each go with the `--labels` before them.

Register a command with `cls=LabelsCommand`, give it `ctx: typer.Context` and `labels: LabelsOption`, and call
`label_sources(ctx, labels)`.
"""

from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from retiscreen.errors import RetiscreenError

if TYPE_CHECKING:
    from retiscreen.data.settings import LabelSource

LabelsOption = Annotated[
    list[str] | None,
    typer.Option("--labels", metavar="TABLE", help="A label table, or a folder of class folders. Repeat for more."),
]
_Values = list[str] | None
_DETAILS = "label details"
_details = typer.Typer(add_completion=False, rich_markup_mode=None)


def _detail(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=f"For the --labels before it: {text}")


@_details.command()
def _options(
    images: Annotated[_Values, _detail("DIR", "where its photographs are.")] = None,
    split: Annotated[_Values, _detail("SPLIT", "train, val or test for all its rows, or hash to split anew.")] = None,
    column: Annotated[_Values, _detail("NAME=TITLE", "which column is which, such as grade=Result.")] = None,
    scale: Annotated[_Values, _detail("SCALE", "icdr (0 to 4), referable (1 means refer) or messidor.")] = None,
    patients: Annotated[_Values, _detail("RULE", "unknown, local, or a pattern that finds the id in a name.")] = None,
) -> None:
    """Only its options are used."""


class LabelsCommand(TyperCommand):
    """Typer gives an option's values without their places among the others, so this reads the order as well."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._details = typer.main.get_command(_details).params
        after = 1 + [parameter.name for parameter in self.params].index("labels")
        self.params[after:after] = self._details

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, order = self.make_parser(ctx).parse_args(list(args))
        rest = super().parse_args(ctx, args)
        values = {parameter.name: iter(ctx.params.pop(parameter.name) or ()) for parameter in self._details}
        details: list[dict[str, Any]] = []
        for parameter in order:
            if parameter.name == "labels":
                details.append({})
            elif parameter.name in values:
                if not details:
                    raise RetiscreenError(f"--{parameter.name} goes after the --labels that it is for")
                _add_detail(details[-1], str(parameter.name), next(values[parameter.name]))
        ctx.meta[_DETAILS] = details
        return rest


def label_sources(ctx: typer.Context, labels: list[str] | None) -> "list[LabelSource]":
    from pydantic import ValidationError

    from retiscreen.data.settings import LabelSource

    paths = labels or []
    details = ctx.meta.get(_DETAILS, [{}] * len(paths))
    try:
        return [LabelSource(path=path, **own) for path, own in zip(paths, details, strict=True)]
    except ValidationError as error:
        fault = error.errors()[0]
        name = {"path": "labels", "columns": "column"}.get(str(fault["loc"][0]), fault["loc"][0])
        raise RetiscreenError(f"bad --{name} {fault['input']}: {fault['msg'].removeprefix('Value error, ')}") from None


def _add_detail(details: dict[str, Any], name: str, value: str) -> None:
    if name == "column":
        column, equals, title = value.partition("=")
        if not equals:
            raise RetiscreenError(f"--column {value} is not NAME=TITLE, such as grade=Result")
        details.setdefault("columns", {})[column] = title
    elif name in details:
        raise RetiscreenError(f"--{name} is given twice for one --labels: put each after the --labels that it is for")
    else:
        details[name] = value
