"""How many resized copies the search finds among real photographs, and what it costs at the size of EyePACS.

python -m benchmarks.copies LABELS...
"""

import io
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from retiscreen.data.copies import find_copies
from retiscreen.data.inventory import take_inventory
from retiscreen.data.settings import DownloadSettings
from retiscreen.fundus.crop import Crop, crop_file
from retiscreen.fundus.likeness import HASH_BITS, perceptual_hash
from retiscreen.io.files import Files
from retiscreen.io.hashes import short_hash
from retiscreen.io.memo import Memo

SIZE = 512
EYEPACS_IMAGES = 88_702


def halved(data: bytes) -> bytes:
    """About every other one is mirrored too."""
    image = Image.open(io.BytesIO(data)).convert("RGB")
    if len(data) % 2:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    file = io.BytesIO()
    image.resize((image.width // 2, image.height // 2), Image.Resampling.LANCZOS).save(file, "JPEG", quality=70)
    return file.getvalue()


def main(tables: list[str]) -> None:
    files = Files()
    images = take_inventory(files, DownloadSettings(labels=[*tables]), Memo())
    crops: list[Crop] = []
    rows = []
    for image, patient, location in zip(images["image"], images["patient"], images["location"], strict=True):
        data = files.read(location)
        for owner, content in ((patient, data), (f"copy of {image}", halved(data))):
            crop = crop_file(content, SIZE)[0]
            hashes = {"crop_hash": short_hash(crop.jpeg), "perceptual_hash": crop.perceptual_hash}
            rows.append({"original": image, "patient": owner, "crop": len(crops), "status": crop.status, **hashes})
            crops.append(crop)

    def crop_of(row: Any) -> Crop:
        return crops[row.crop]

    # Random hashes stand for the rest of a large set, among which the real pairs must still be found.
    real = pd.DataFrame(rows).query("status == 'ok'")
    rng = np.random.default_rng(0)
    filler = [rng.bytes(HASH_BITS // 8).hex() for _ in range(EYEPACS_IMAGES - len(real))]
    table = pd.concat([real, pd.DataFrame({"crop_hash": filler, "perceptual_hash": filler, "crop": 0})])
    start = time.process_time()
    sets = find_copies(table, crop_of)
    searching = time.process_time() - start

    sample = [(crop.pixels()[..., :3].copy(), crop.geometry) for crop in crops[:200]]
    start = time.process_time()
    for pixels, geometry in sample:
        perceptual_hash(pixels, geometry)
    hashing = (time.process_time() - start) / len(sample) * EYEPACS_IMAGES

    originals = [[row.original for row in found] for found in sets]
    found = sum(len(names) - len(set(names)) for names in originals)
    print(f"Found {found:,} of {len(images):,} copies ({found / len(images):.2%})")
    print(f"CPU time at {EYEPACS_IMAGES:,} images: {hashing:.0f} s to hash and {searching:.0f} s to search")
    print("Sets that join different originals, with their largest mean difference in levels of 255:")
    for joined in sets:
        by_original = {row.original: row for row in joined if not row.patient.startswith("copy of")}
        if len({row.original for row in joined}) > 1:
            first, *others = (crop_of(row).pixels()[..., :3].astype(int) for row in by_original.values())
            difference = max((np.abs(first - other).mean() for other in others), default=np.nan)
            print(" ", *sorted({row.original for row in joined}), f"{difference:.1f}")


if __name__ == "__main__":
    main(sys.argv[1:])
