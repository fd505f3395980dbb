"""Keeping a model's readings on disk, so that the stages after training run it over each crop once between them."""

import shutil
import zlib
from contextlib import suppress
from pathlib import Path
from threading import Lock

import numpy as np
from safetensors.numpy import load, save

from retiscreen.io.atomic import replacing
from retiscreen.io.bundle import Bundle
from retiscreen.io.hashes import short_hash
from retiscreen.prediction.description import Description
from retiscreen.prediction.reader import Reader
from retiscreen.prediction.reading import Arrays


class KeepingReader(Reader):
    """`scratch` is its own folder, and holds the readings of the last model alone. Deleting it costs only time."""

    def __init__(self, bundle: Bundle[Description], scratch: Path, code_version: str) -> None:
        super().__init__(bundle)
        model = bundle.description.model_dump_json(include={"architecture", "gate"})
        self._folder = scratch / short_hash(bundle.weights + f"{model} {code_version} {self.device.type}".encode())
        self._writing = Lock()  # two threads may hold copies of one photograph
        for other in set(scratch.glob("*")) - {self._folder}:
            shutil.rmtree(other)

    def arrays(self, pixels: np.ndarray) -> Arrays:
        path = self._folder / short_hash(pixels.tobytes())
        with suppress(FileNotFoundError, zlib.error):
            return load(zlib.decompress(path.read_bytes()))
        arrays = super().arrays(pixels)
        compressed = zlib.compress(save(arrays), 1)
        with self._writing, replacing(path) as partial:
            partial.write_bytes(compressed)
        return arrays
