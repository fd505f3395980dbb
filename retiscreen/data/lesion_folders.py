"""Reading a folder of photographs with their lesions outlined."""

import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
from PIL import Image, ImageOps

from retiscreen.errors import RetiscreenError, Unreadable
from retiscreen.fundus.crop import Crop, crop_file
from retiscreen.io.files import IMAGE_SUFFIXES, Files

_NOT_A_LESION = "optic_disc"


@dataclass(frozen=True)
class Outlined:
    crop: Crop
    kinds: dict[str, np.ndarray]
    optic_disc: np.ndarray


def read_outlined(files: Files, folder: str, size: int) -> Iterator[Outlined]:
    by_kind: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for entry in files.walk(folder):
        path = PurePosixPath(entry.name)
        if len(path.parts) == 2 and path.suffix.lower() in IMAGE_SUFFIXES:
            by_kind[path.parts[0].lower()][path.stem.lower()] = entry.location
    images = by_kind.pop("images", {})
    if not images or not any(images.keys() & masks.keys() for kind, masks in by_kind.items() if kind != _NOT_A_LESION):
        raise RetiscreenError(f"{folder} is not a lesion folder: it needs images/<stem>.* and <kind>/<stem>.* masks")
    for stem, location in images.items():
        try:
            crop = crop_file(files.read(location), size)[0]
        except Unreadable as error:
            raise RetiscreenError(f"{location}: {error}") from None
        masks = {kind: _mask(files, found.get(stem), crop, size) for kind, found in by_kind.items()}
        optic_disc = masks.pop(_NOT_A_LESION, np.zeros((size, size), bool))
        yield Outlined(crop, masks, optic_disc)


def _mask(files: Files, location: str | None, crop: Crop, size: int) -> np.ndarray:
    if location is None:
        return np.zeros((size, size), bool)
    try:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(files.read(location))))
        values = np.asarray(image.convert("RGB") if len(image.getbands()) > 1 else image)
    except OSError:
        raise RetiscreenError(f"{location} cannot be read as a mask") from None
    if image.size != (crop.geometry.width, crop.geometry.height):
        raise RetiscreenError(f"{location} is not the size of its photograph")
    marked = np.asarray(np.atleast_3d(values).any(2), np.float32)
    return crop.geometry.to_crop(marked, size) >= 0.5
