"""Reading a folder of photographs with their lesions outlined: ours, or as IDRiD, DDR or DIARETDB1 lay one out."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
from PIL import Image, ImageOps

from retiscreen.data import layouts
from retiscreen.data.layouts import OPTIC_DISC
from retiscreen.errors import RetiscreenError, Unreadable, some_of
from retiscreen.fundus.crop import Crop, crop_file
from retiscreen.io.files import IMAGE_SUFFIXES, Files
from retiscreen.io.sheets import meaning_of, plain
from retiscreen.io.splits import SPLIT_WORDS
from retiscreen.progress import log

_NUMBERING = re.compile(r"^(\d+[.) _-]|[a-z][.)]) *")
_MASK_SUFFIX = re.compile(r"[_ -][a-z]+$")
_HIGHEST_LABEL = 15  # values up to this number the lesions or their kinds, and higher ones are brightness
_VOTE_LEVEL = layouts.VOTE_SHARE * 252  # so that three graders of four count, whether white is 252 or 255

_Key = tuple[str, str]
"""A photograph's split folder, which may be empty, and its stem."""


@dataclass(frozen=True)
class Outlined:
    crop: Crop
    kinds: dict[str, np.ndarray]
    optic_disc: np.ndarray


def read_outlined(files: Files, folder: str, size: int) -> Iterator[Outlined]:
    photographs, masks = _find_files(files, folder)
    by_vote = [kind for kind, found in masks.items() if _are_votes(files, found.values())]
    if by_vote:
        share = f"{layouts.VOTE_SHARE:.0%}"
        log.warning("Masks in shades of grey are read as votes, marked from %s of white: %s", share, some_of(by_vote))
    for key, location in photographs.items():
        try:
            crop, _ = crop_file(files.read(location), size)
        except Unreadable as error:
            raise RetiscreenError(f"{location}: {error}") from None
        kinds = {kind: np.zeros((size, size), bool) for kind in [*masks, OPTIC_DISC]}
        for kind, found in masks.items():
            if key not in found:
                continue
            values = _read_mask(files, found[key])
            if values.shape != (crop.geometry.height, crop.geometry.width):
                raise RetiscreenError(f"{found[key]} is not the size of its photograph")
            marked = values >= _VOTE_LEVEL if kind in by_vote and values.max() > _HIGHEST_LABEL else values > 0
            kinds[kind] = crop.geometry.to_crop(marked.astype(np.float32), size) >= 0.5
        optic_disc = kinds.pop(OPTIC_DISC)
        yield Outlined(crop, kinds, optic_disc)


def _find_files(files: Files, folder: str) -> tuple[dict[_Key, str], dict[str, dict[_Key, str]]]:
    """The locations of the photographs, and of the masks by kind."""
    by_kind: defaultdict[str, dict[_Key, str]] = defaultdict(dict)
    for entry in files.walk(folder):
        path = PurePosixPath(entry.name.lower())
        names = [_NUMBERING.sub("", part) for part in path.parts[:-1]]
        split = next(filter(None, (meaning_of(name, SPLIT_WORDS) for name in names)), "")
        names = [name for name in names if not meaning_of(name, SPLIT_WORDS)]
        if names and path.suffix in IMAGE_SUFFIXES and not re.fullmatch(layouts.NOT_LESIONS, plain(names[-1])):
            _add(by_kind[_kind_of(names[-1])], (split, path.stem), entry.location)
    photographs = by_kind.pop("", {})

    masks: defaultdict[str, dict[_Key, str]] = defaultdict(dict)
    strays = []
    for kind, found in by_kind.items():
        for (split, stem), location in found.items():
            key = (split, stem if (split, stem) in photographs else _MASK_SUFFIX.sub("", stem))
            if key in photographs:
                _add(masks[kind], key, location)
            else:
                strays.append(location)
    if not masks.keys() - {OPTIC_DISC}:
        raise RetiscreenError(f"{folder} is not a lesion folder: it needs images/<stem>.* and <kind>/<stem>.* masks")
    if strays:
        log.warning("These are masks of no photograph, and are not used: %s", some_of(strays))
    return photographs, dict(masks)


def _kind_of(folder: str) -> str:
    """Empty for the photographs themselves. A kind that we do not know keeps its folder's name."""
    if re.fullmatch(layouts.PHOTOGRAPH_FOLDER, plain(folder)):
        return ""
    return meaning_of(plain(folder), layouts.LESION_KINDS) or folder


def _add(found: dict[_Key, str], key: _Key, location: str) -> None:
    if found.setdefault(key, location) != location:
        raise RetiscreenError(f"{found[key]} and {location} are both for {key[1]}: keep one, or name a folder below")


def _are_votes(files: Files, locations: Iterable[str]) -> bool:
    """Whether the masks of a kind have several shades, which do not merely number the lesions."""
    shades: set[int] = set()
    for location in locations:
        values = _read_mask(files, location)
        if values.dtype == np.uint8 and values.max() > _HIGHEST_LABEL:
            shades |= set(np.unique(values[values > 0]).tolist())
    return 1 < len(shades) < max(shades, default=0)


def _read_mask(files: Files, location: str) -> np.ndarray:
    """(H, W): its shades or numbers, or else whether each pixel is marked."""
    try:
        image = Image.open(io.BytesIO(files.read(location)))
        ImageOps.exif_transpose(image, in_place=True)
    except (OSError, Unreadable, Image.DecompressionBombError):
        raise RetiscreenError(f"{location} cannot be read as a mask") from None
    if len(image.getbands()) == 1 and image.format != "JPEG":
        return np.asarray(image) > 0 if image.mode == "P" else np.asarray(image)
    # Opacity is no mark: one of IDRiD's masks has it everywhere.
    red, green, blue = np.moveaxis(np.asarray(image.convert("RGB")), 2, 0)
    brightest = np.maximum(np.maximum(red, green), blue)
    if image.format == "JPEG":  # compression leaves faint marks around the true ones
        return brightest > brightest.max() / 2
    is_grey = np.array_equal(red, green) and np.array_equal(red, blue)
    return brightest if is_grey else brightest > 0
