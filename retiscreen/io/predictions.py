"""A folder with predictions.csv and the pictures that it names, filled so that an interrupted job can go on."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import pandas as pd

from retiscreen.io.journal import Journal, Row
from retiscreen.io.tables import write_sheet
from retiscreen.progress import track

TABLE = "predictions.csv"
PICTURE_COLUMNS = ["mask", "heatmap", "overlay"]


def fill_folder(
    out: Path,
    stamps: Mapping[str, str],
    work: Callable[[list[str]], Iterable[Row]],
    columns: list[str],
    pictures: Mapping[str, str],
) -> pd.DataFrame:
    """`work` gets the stems whose stamps have changed, and writes each one's pictures: `{kind}s/{stem}{suffix}`."""

    def is_done(row: Row | None) -> bool:
        return row is not None and row["status"] == "ok" and all((out / row[kind]).exists() for kind in pictures)

    with Journal.open(out) as journal:
        # An old table would speak of pictures that are about to be replaced.
        (out / TABLE).unlink(missing_ok=True)
        todo = [stem for stem, stamp in stamps.items() if not is_done(journal.get(stem, stamp))]
        for stem in todo:
            journal.forget(stem)
        for kind, suffix in pictures.items():
            (out / f"{kind}s").mkdir(exist_ok=True)
            for stem in todo:
                (out / f"{kind}s/{stem}{suffix}").unlink(missing_ok=True)
        for stem, row in zip(todo, track(work(todo), len(todo), "Scoring"), strict=True):
            journal.put(stem, stamps[stem], row)
        table = pd.DataFrame(map(journal.get, stamps), columns=columns)
        write_sheet(table, out / TABLE)
    return table


def remove_others(table: pd.DataFrame, out: Path) -> None:
    """Delete pictures that the table does not name."""
    for kind, paths in table.filter(PICTURE_COLUMNS).items():
        for path in set((out / f"{kind}s").iterdir()) - {out / path for path in paths.dropna()}:
            path.unlink()
