from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from retiscreen.evaluation.drift import drift, reference_of
from retiscreen.evaluation.figures import Split
from retiscreen.evaluation.gate import behind_as_screened, below_floors
from retiscreen.evaluation.settings import PromoteSettings
from retiscreen.promotion.rules import Gaps, behind
from retiscreen.reporting.figures import Classification


def figures(**ranges):
    return Classification(**{name: sum(ends) / 2 for name, ends in ranges.items()}, intervals=ranges)


@pytest.mark.parametrize(
    ("auroc", "sensitivity", "specificity", "reasons"),
    [
        ((0, 0), (0, 0), (0, 0), []),
        ((-0.02, 0.01), (0, 0), (0, 0), ["AUROC"]),
        ((0, 0.1), (-0.1, 0.02), (0, 0), []),
        ((0, 0.1), (-0.1, -0.01), (0.1, 0.2), ["Sensitivity"]),
        ((0, 0.1), (0, 0), (-0.2, -0.1), ["Specificity"]),
        ((0, 0.1), (0.02, 0.1), (-0.2, -0.1), []),
    ],
)
def test_what_counts_as_worse_than_the_champion(auroc, sensitivity, specificity, reasons):
    gaps = figures(auroc=auroc, sensitivity=sensitivity, specificity=specificity)
    assert [reason.split()[0] for reason in behind(Gaps.of(gaps), PromoteSettings())] == reasons


def test_a_lucky_auroc_on_few_images_and_a_collapsed_map_are_refused():
    lucky = figures(auroc=(0.5, 1), sensitivity=(0.9, 1), specificity=(0.4, 1))
    model = SimpleNamespace(lineage=SimpleNamespace(collapse="the map was flat"))
    lucky = Split.model_construct(**dict(lucky), as_screened=lucky)
    first, second = below_floors(lucky, model, PromoteSettings())
    assert first.endswith("cannot be told from chance")
    assert second.endswith("the map was flat")


def test_refusing_does_not_get_a_model_through():
    sound = {"auroc": (0.8, 0.9), "sensitivity": (0.85, 0.95), "specificity": (0.6, 0.7)}
    model = SimpleNamespace(lineage=SimpleNamespace(collapse=""))

    def reasons(own, screened):
        split = Split.model_construct(
            **dict(figures(**sound | own)), as_screened=figures(**sound | screened), refused=0.6
        )
        return below_floors(split, model, PromoteSettings())

    assert reasons({}, {}) == []
    assert reasons({"sensitivity": (0.6, 0.7)}, {"sensitivity": (1, 1)})[0].startswith("Sensitivity is 65.0%")
    assert "60.0% of the photographs refused, is 25.0%" in reasons({}, {"specificity": (0.2, 0.3)})[0]
    assert behind_as_screened(figures(sensitivity=(0, 0), specificity=(-0.2, -0.1)), PromoteSettings())
    assert not behind_as_screened(figures(sensitivity=(0, 0), specificity=(-0.2, 0.1)), PromoteSettings())


def test_drift_is_rarely_reported_by_chance_and_always_for_a_real_shift():
    def scores(count, shift=0):
        status = np.where(rng.random(count) < 0.02, "ungradable", "ok")
        probability = 1 / (1 + np.exp(-rng.normal(shift - 2, 1.5, count)))
        return pd.DataFrame({"patient": range(count), "status": status, "probability": probability})

    rng = np.random.default_rng(0)
    reference = reference_of(scores(3000), 0.9)
    assert sum(bool(drift(reference, scores(200))) for _ in range(100)) <= 1
    assert all("scores have drifted" in drift(reference, scores(200, 1))[0] for _ in range(20))
