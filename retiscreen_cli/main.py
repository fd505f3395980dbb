"""The `retiscreen` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import typer

from retiscreen_cli import oct, operations, photographs, workspace
from retiscreen_cli.calibrate import calibrate
from retiscreen_cli.doctor import doctor
from retiscreen_cli.init import init
from retiscreen_cli.labels import LabelsCommand

app = typer.Typer(
    help="Train, check and ship retinal screening models that show their evidence.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=LabelsCommand)(init)
app.command()(doctor)
app.add_typer(workspace.app)
app.add_typer(photographs.app)
app.command(cls=LabelsCommand)(calibrate)
app.add_typer(operations.app)
app.add_typer(oct.app, name="oct")
