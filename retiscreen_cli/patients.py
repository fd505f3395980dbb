"""What `predict` and `score` take and print about patients."""

from enum import Enum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import pandas as pd


class PatientSource(Enum):
    NAMES = "names"
    FOLDERS = "folders"
    DICOM = "dicom"


TableOption = Annotated[
    str | None, typer.Option("--table", metavar="TABLE", help="A table with each image's patient and eye.")
]
PatientsFromOption = Annotated[
    PatientSource,
    typer.Option("--patients-from", help="Where to find the patients that no table gives."),
]


def say_patients(patients: "pd.DataFrame", out: str) -> None:
    from retiscreen.io.predictions import PAGE, PATIENTS
    from retiscreen.prediction.patients import URGENCY

    counts = ", ".join(f"{(patients['decision'] == decision).sum():,} {decision}" for decision in URGENCY)
    place = out.rstrip("/")
    print(f"Patients: {counts}. See {place}/{PATIENTS}, or open {place}/{PAGE}")
