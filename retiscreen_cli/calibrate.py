"""The `retiscreen calibrate` command."""

from typing import Annotated

import typer

from retiscreen_cli.imports import import_only_what_scoring_needs
from retiscreen_cli.labels import LabelsOption, label_sources
from retiscreen_cli.options import ModelOption


def calibrate(
    ctx: typer.Context,
    model: ModelOption,
    labels: LabelsOption,
    out: Annotated[str, typer.Option(metavar="BUNDLE", help="A folder or s3:// prefix for the new bundle.")],
    sensitivity: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="The sensitivity to reach. By default, the one that the model aimed at."),
    ] = None,
) -> None:
    """Fit a model's probabilities, thresholds and quality limits to a site's graded photographs."""
    import_only_what_scoring_needs()
    from components.jobs.calibrate import calibrate_for_site
    from components.workspace.params import checked
    from retiscreen.data.settings import DownloadSettings
    from retiscreen_cli import say

    sources = checked({"labels": label_sources(ctx, labels)}, DownloadSettings)
    result = calibrate_for_site(model, sources, sensitivity, out)
    say.table(result.comparison)
    print(f"Ranges are 95% intervals, and leave the gate out. It would refuse {result.refused:.1%} of the photographs.")
    print(f"Wrote model {result.version} to {out}")
