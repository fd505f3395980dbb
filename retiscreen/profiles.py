"""How each profile differs from the default settings."""

from typing import Any

from retiscreen.training.settings import TrainSettings

PROFILES: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "model": {"backbone": "resnet38", "map_stride": 8, "maps": "paper", "outliner": False},
        "epochs": 100,
        "batch_size": 3,
        "optimiser": "sgd",
        "learning_rate": 0.001,
        "head_rate_factor": 10,
        "weight_decay": 0.0005,
        "stabilise": False,
        "rescale": 0.4,
        "ordinal": 0,
        "shift": 0.2,
        "any_camera": False,
        "drawn": 0,
    },
    "cpu": {
        "model": {"backbone": "tf_mobilenetv3_large_minimal_100.in1k", "anti_alias": True},
        "device": "cpu",
        "epochs": 12,
        "batch_size": 8,
        "learning_rate": 0.0005,
        "outliner_steps": 3000,
    },
}

FINE_TUNING: dict[str, Any] = {"epochs": 4, "batch_size": 8, "learning_rate": 0.0001, "outliner_steps": 0}
"""Changes to a profile for training on from a whole model, with a few hundred photographs."""


def training_of(profile: str) -> TrainSettings:
    return TrainSettings.model_validate(PROFILES[profile])
