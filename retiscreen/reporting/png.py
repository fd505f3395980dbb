"""Grey PNG files. libpng takes ten times as long over a full-size mask, which is a tenth of scoring its photograph."""

import struct

import cv2
import numpy as np
from isal import isal_zlib

_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def grey_png(pixels: np.ndarray) -> bytes:
    """Of (H, W) uint8."""
    height, width = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    rows = cv2.copyMakeBorder(pixels, 0, 0, 1, 0, cv2.BORDER_CONSTANT, value=0)  # a row begins with its filter: none
    chunks = {b"IHDR": header, b"IDAT": isal_zlib.compress(rows.data, 1), b"IEND": b""}
    return _SIGNATURE + b"".join(_chunk(kind, data) for kind, data in chunks.items())


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", isal_zlib.crc32(kind + data))
