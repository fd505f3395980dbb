"""Exporting a model to an ONNX file, in a folder or in S3."""

import posixpath

from components.jobs.models import open_model
from components.storage.destination import destination_at
from retiscreen.io.destination import Destination
from retiscreen.io.output import Output
from retiscreen.prediction.description import Description
from retiscreen.prediction.onnx_export import MARK, onnx_graph
from retiscreen.prediction.predictor import Predictor


def export_onnx(model: str, out: str) -> None:
    folder, name = posixpath.split(out)

    def recognise(destination: Destination) -> list[str]:
        graph = destination.read(name)
        return [name] if graph[2:11] == b"\x12\x07pytorch" and MARK.encode() in graph else []

    predictor = Predictor(open_model(model, Description))
    output = Output(destination_at(folder or "."), f"onnx {name}", recognise)
    output.check([name])
    output.write({name: onnx_graph(predictor)})
