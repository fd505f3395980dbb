"""What was found in each source, in words."""

import pandas as pd

from retiscreen.io.splits import SPLITS


def describe_sources(images: pd.DataFrame) -> list[str]:
    """Lines about the rows that `list_images` gives."""
    lines = []
    for name, rows in images.groupby("table", sort=False):
        lines.append(f"{name}: {_counts({'images': len(rows), 'patients': rows['patient'].nunique()})}")
        lines.append(f"  Labels: {_counts(_labels(rows))}")
        splits = {split: (rows["split"] == split).sum() for split in SPLITS}
        lines.append(f"  Splits: {_counts(splits | {'by a hash of the patient': (rows['split'] == '').sum()})}")
    return lines


def _labels(rows: pd.DataFrame) -> dict[str, int]:
    counts = {f"grade {grade}": count for grade, count in rows["grade"].value_counts().sort_index().items()}
    ungraded = rows["referable"][rows["grade"].isna()]
    ungradable = ~rows["gradable"].fillna(True)
    return counts | {
        "referable": ungraded.sum(),
        "not referable": (~ungraded).sum(),
        "marked ungradable": ungradable.sum(),
        "no label": (rows["referable"].isna() & ~ungradable).sum(),
        "no file": (rows["location"] == "").sum(),
    }


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts.items() if count)
