"""The .img files of a Cirrus research export: bytes with no header, whose name or length gives their shape.

A cube is stored B-scan by B-scan and row by row, from the last column of the deepest row.
"""

import re

import numpy as np

from retiscreen.errors import Unreadable
from retiscreen.oct.formats.pages import Pages, check_size

SUFFIX = ".img"
CORRECTED, UNCORRECTED = "_cube_z.img", "_cube_raw.img"
"""How the names of a cube's two copies end. In the first, the eye's movement in depth has been taken out."""
COMPANIONS = ("_hidef.img", "_noise.img", "_lslo.bin", "_iris.bin")
_DEPTH = 1024  # pixels
_STANDARD_CUBES = ((512, 128), (200, 200))  # columns and B-scans
_SIDE_UM, _DEPTH_UM = 6000, 2000


def cube_shape(name: str, length: int) -> tuple[int, int, int] | None:
    """B-scans, rows and columns, if a file of this name and length can be a cube."""
    named = re.search(r"cube[ _]?(\d+)x(\d+)", name, re.IGNORECASE)
    if named:
        return int(named[2]), _DEPTH, int(named[1])
    shapes = ((bscans, _DEPTH, columns) for columns, bscans in _STANDARD_CUBES)
    return next((shape for shape in shapes if np.prod(shape) == length), None)


def read_cube(data: bytes, name: str) -> Pages:
    shape = cube_shape(name, len(data))
    if shape is None:
        raise Unreadable("it is not a Cirrus cube")
    check_size(len(data))
    pixels = np.frombuffer(data, np.uint8).reshape(shape)[:, ::-1, ::-1]
    return Pages(list(pixels), (_SIDE_UM / shape[0], _DEPTH_UM / shape[1], _SIDE_UM / shape[2]))
