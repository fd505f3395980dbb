"""A place that is published to. Its sets never change, and a few tables at its top say which to read."""

from retiscreen.io.destination import PROBE, Destination
from retiscreen.io.output import Output
from retiscreen.io.predictions import TABLE, WORKLIST, has_header, recognise_worklist

DRIFT = "drift.json"
# Each kind of job that publishes, with its table's first line.
_PHOTOGRAPHS = (
    r"image,status,reason,probability,referable,lesion_fraction,mask,heatmap,overlay(,predicted_grade.*,kinds)?"
)
_VOLUMES = r"volume,status,reason,bscans,(\w+_mm3,)+mask,overlay(,measured(,\w+_mm2)+)?"
_HEADERS = {
    "export_masks": _PHOTOGRAPHS,
    "score": rf"{_PHOTOGRAPHS},model,digest(,photograph,.*,stated_eye)?",
    "oct_export": _VOLUMES,
    "oct predict": _VOLUMES,
}


def published_by(job: str, destination: Destination) -> Output:
    """The job's tables there. It stops if the place holds another's."""

    def recognise(place: Destination) -> list[str]:
        if not place.existing([PROBE]) or not has_header(place, TABLE, _HEADERS[job]):
            return []
        drift = [DRIFT] if place.read(DRIFT).startswith(b'{\n "model": ') else []
        return [TABLE, *drift, *(recognise_worklist(place) if job == "score" else [])]

    output = Output(destination, job, recognise)
    output.check([TABLE, DRIFT, *WORKLIST] if job == "score" else [TABLE])
    return output


def adopt_version_table(output: Output, name: str) -> None:
    """Version 0.2.0 kept no journal of the tables of its versions."""
    if name not in output.journal.files and has_header(output.destination, name, _HEADERS[output.job]):
        output.adopt([name])
