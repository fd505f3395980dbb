import math

import pytest
import torch

from retiscreen.engine.loop import Loop, Recipe
from retiscreen.errors import RetiscreenError


def one_weight(steps, stabilise=False):
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.ones_(network.weight)
    return network, Loop(network, {network.weight: 0.1}, Recipe(steps, "sgd", 0.0005, stabilise, bfloat16=False))


def test_sgd_with_momentum_decay_and_the_polynomial_schedule_by_hand():
    network, loop = one_weight(5)
    list(loop.run([[torch.tensor(3.0)]] * 5, lambda x: {"loss": (x * network.weight).sum()}, ""))
    weight, velocity = 1, 0
    for step in range(5):
        velocity = 0.9 * velocity + 3 + 0.0005 * weight
        weight -= 0.1 * (1 - step / 5) ** 0.9 * velocity
    assert loop.result.weight.item() == pytest.approx(weight, rel=1e-5)


def test_the_kept_weights_trail_the_trained_ones():
    network, loop = one_weight(40, stabilise=True)
    path = [network.weight.item() for _ in loop.run([[]] * 40, lambda: {"loss": network.weight.sum()}, "", range(40))]
    assert path[-1] < loop.result.weight.item() < path[-15]


def test_a_loss_that_is_not_finite_stops_it_before_the_update():
    network, loop = one_weight(2)
    with pytest.raises(RetiscreenError, match="finite at step 1"):
        list(loop.run([[]] * 2, lambda: {"loss": network.weight.sum() * math.nan}, ""))
    assert network.weight.item() == 1
