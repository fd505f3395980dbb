"""The gate on real photographs: python -m benchmarks.gradability WORKSPACE DATA [FOREIGN_FOLDER...]

WORKSPACE was run on DATA/graded alone. DATA is as docs/development.md describes it, with `quality/` and `deepdrid/`.
"""

import io
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from PIL import Image
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from benchmarks.spoiling import SPOILS, Spoil
from components.workspace.results import Crops, Model
from retiscreen.data.crop_set import CropSet
from retiscreen.engine.allocator import keep_freed_memory
from retiscreen.fundus.crop import crop_file
from retiscreen.gradability.fit import fit_gate
from retiscreen.gradability.verdicts import Verdict, ruling
from retiscreen.io.bundle import Bundle
from retiscreen.prediction.predictor import Predictor
from retiscreen.prediction.reader import map_single_threaded


def judged(predictor: Predictor, read: Callable[[Path], bytes], paths: pd.Series) -> pd.DataFrame:
    def one(path: Path) -> dict[str, object]:
        crop = crop_file(read(path), predictor.size)[0]
        if crop.refusal:
            return {"poor": 1.0, "faulted": True, "foreign": True, "refused": True, "passed": False}
        reading = predictor.reader.read(crop)
        probability = float(predictor.decisions.calibration.probability(reading.logit))
        refused = (
            ruling(reading.verdict, probability, predictor.threshold, predictor.decisions.plain_from).status != "ok"
        )
        found = {"faulted": reading.verdict != Verdict.CLEAR, "foreign": reading.verdict == Verdict.FOREIGN}
        return found | {
            "poor": reading.poor,
            "refused": refused,
            "passed": not refused and probability < predictor.threshold,
        }

    return pd.DataFrame(map_single_threaded(one, paths), paths.index)


def share(flags: pd.Series) -> str:
    low, high = binomtest(int(flags.sum()), len(flags)).proportion_ci(method="wilson")
    return f"{flags.mean():.1%} ({low:.1%} to {high:.1%})"


def show(name: str, rows: pd.DataFrame) -> None:
    shares = (f"{column} {share(rows[column])}" for column in ("faulted", "refused", "foreign", "passed"))
    print(f"{name}, {len(rows)}:", "; ".join(shares), flush=True)


def with_paths(table: Path) -> pd.DataFrame:
    rows = pd.read_csv(table)
    return rows.assign(image=[(table.parent / image).resolve() for image in rows["image"]])


def spoiled_file(spoil: Spoil, path: Path) -> bytes:
    file = io.BytesIO()
    spoil(Image.open(path).convert("RGB")).save(file, "JPEG", quality=92)
    return file.getvalue()


def against_eyeq(predictor: Predictor, crops: CropSet, data: Path) -> None:
    rows = with_paths(data / "quality/eyeq.csv").merge(with_paths(data / "graded/labels.csv"))
    rows = rows.join(judged(predictor, Path.read_bytes, rows["image"]))
    for name, chosen in (("EyeQ", rows), ("EyeQ, test rows", rows[rows["split"] == "test"])):
        for quality, own in chosen.groupby("quality"):
            show(f"{name}, {quality}", own)
    unseen = rows[(rows["split"] != "train") & (rows["quality"] != "usable")]
    is_reject = unseen["quality"] == "reject"
    print(f"AUROC of reject against good, validation and test rows: {roc_auc_score(is_reject, unseen['poor']):.3f}")

    training = crops.of("train").rows.copy()
    rejects = set(rows["image"][rows["quality"] == "reject"])
    marked = [(crops.folder.parents[1] / location).resolve() in rejects for location in training["location"]]
    training.loc[marked, ["status", "gradable"]] = ["excluded", False]
    gate = fit_gate(predictor.reader, CropSet(crops.folder, training))
    bundle = Bundle(predictor.bundle.description.model_copy(update={"gate": gate}), predictor.bundle.weights)
    taught = judged(Predictor(bundle), Path.read_bytes, unseen["image"])
    print(
        f"The same with {sum(marked)} training rows marked ungradable: {roc_auc_score(is_reject, taught['poor']):.3f}"
    )


def against_deepdrid(predictor: Predictor, data: Path) -> None:
    rows = with_paths(data / "quality/deepdrid.csv").merge(with_paths(data / "deepdrid/labels.csv")).query("good == 1")
    rows = rows.join(judged(predictor, Path.read_bytes, rows["image"]))
    show("DeepDRiD, good", rows)
    show("DeepDRiD, good, validation rows", rows[rows["split"] == "val"])


def on_spoiled_eyes(predictor: Predictor, data: Path) -> None:
    paths = with_paths(data / "graded/labels.csv").query("split == 'test' and grade >= 2")["image"]
    show("Referable test eyes", judged(predictor, Path.read_bytes, paths))
    for name, spoil in SPOILS.items():
        show(f"  {name}", judged(predictor, partial(spoiled_file, spoil), paths))


def on_foreign_pictures(predictor: Predictor, folders: list[str]) -> None:
    for folder in folders:
        paths = pd.Series(sorted(path for path in Path(folder).rglob("*") if path.suffix in (".png", ".jpg")))
        rows = judged(predictor, Path.read_bytes, paths)
        show(folder, rows)
        print("  not refused:", *(path.name for path in paths[~rows["refused"]]))


@torch.inference_mode()
def time_share(predictor: Predictor, data: Path) -> None:
    """On one core, and beside the time that `predict` takes before it draws any picture."""
    torch.set_num_threads(1)
    whole = gate = 0.0
    channels = sum(predictor.reader.screener.network.backbone.channels[-3:-1])
    for path in sorted((data / "kaggle").rglob("*.jpeg")) * 3:
        start = time.process_time()
        pixels = crop_file(path.read_bytes(), predictor.size)[0].pixels()
        pooled = predictor.reader.read_pixels(pixels).appearance[:channels]
        middle = time.process_time()
        predictor.reader.judge(torch.from_numpy(pixels).permute(2, 0, 1)[None], torch.from_numpy(pooled)[None])
        gate += time.process_time() - middle
        whole += middle - start
    print(f"The gate adds {gate / (whole - gate):.1%} to cropping and scoring")


def main(workspace: str, folder: str, *foreign: str) -> None:
    keep_freed_memory()
    data = Path(folder)
    predictor = Predictor.load(Model(Path(workspace)).folder)
    on_foreign_pictures(predictor, list(foreign))
    on_spoiled_eyes(predictor, data)
    against_deepdrid(predictor, data)
    against_eyeq(predictor, CropSet.open(Crops(Path(workspace)).folder), data)
    time_share(predictor, data)


if __name__ == "__main__":
    main(*sys.argv[1:])
