import json
import sys

import pytest

from tests.support import run

SCRIPT = """
import ctypes, json, logging, os, sys, warnings
import cv2, pandas, scipy.stats, timm, torch

def state():
    loggers = {name: getattr(one, "level", 0) for name, one in logging.root.manager.loggerDict.items()}
    return {
        "warnings": repr(warnings.filters),
        "levels": {name: level for name, level in loggers.items() if level and name.startswith(("timm", "retiscreen"))},
        "environment": dict(os.environ),
        "threads": [torch.get_num_threads(), cv2.getNumThreads()],
        "random": torch.get_rng_state().sum().item(),
        "libraries opened": len(opened),
    }

opened = []
sys.addaudithook(lambda event, arguments: event == "ctypes.dlsym" and "mallopt" in arguments and opened.append(1))
before = state()
from components.storage import Storage
from retiscreen.oct.predictor import OctPredictor
from retiscreen.prediction.predictor import Predictor
assert len(list(Predictor.load(sys.argv[1]).predict(sys.argv[2], files=Storage()))) == 50
OctPredictor.load(sys.argv[3])
print(json.dumps([before, state()]))
"""


@pytest.mark.slow
def test_importing_loading_and_scoring_change_nothing_in_the_callers_process(tiny, tiny_oct):
    done = run(sys.executable, "-c", SCRIPT, tiny / "model", tiny / "photos/images", tiny_oct / "model")
    before, after = json.loads(done.stdout)
    assert after == before
