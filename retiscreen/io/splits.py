"""The names of the splits, and the hash that puts a patient into one."""

import hashlib

SPLITS = ("train", "val", "test")
SPLIT_WORDS = {
    "train": "train(ing)?(set)?",
    "val": "val(id|idation)?(set)?",
    "test": "test(ing)?(set)?",
}


def hash_fraction(name: str, seed: int) -> float:
    """From 0 to 1, by the name alone."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{name}".encode()).digest()[:8]) / 2**64


def split_at(fraction: float, test: float, val: float) -> str:
    """For a `hash_fraction`, given the shares of patients for the test and validation sets."""
    if fraction < test:
        return "test"
    return "val" if fraction < test + val else "train"
