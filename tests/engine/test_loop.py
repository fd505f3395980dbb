import math

import pytest
import torch

from retiscreen.engine.checkpoints import Checkpoints
from retiscreen.engine.loop import Loop, Recipe
from retiscreen.errors import RetiscreenError


def one_weight(steps, stabilise=False, dtype=torch.float32, rate=0.1, decay=0.0005, checkpoints=None):
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.ones_(network.weight)
    return network, Loop(network, {network.weight: rate}, Recipe(steps, "sgd", decay, stabilise, dtype), checkpoints)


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


def weighted(network, factor):
    """Under autocast, the gradient `factor` passes through float16."""
    return lambda: {"loss": factor * network(torch.ones(1, 1)).float().sum()}


@pytest.mark.parametrize(("gradient", "scale"), [(2.0**-30, 2.0**16), (100.0, 2.0**9)], ids=["tiny", "large"])
def test_float16_loses_no_step_to_a_gradient_that_it_cannot_hold(gradient, scale):
    """It holds 2^-24 to 65,504. The loss scale starts at 2^16."""
    network, loop = one_weight(1, dtype=torch.float16, rate=0.25 / gradient, decay=0)
    list(loop.run([[]], weighted(network, gradient), ""))
    assert network.weight.item() == pytest.approx(0.75)
    assert loop.scaler.get_scale() == scale


def test_a_checkpoint_keeps_the_loss_scale_and_goes_on_under_another_cards_precision(tmp_path):
    def train(steps, dtype):
        network, loop = one_weight(steps, dtype=dtype, rate=1e-3, checkpoints=Checkpoints(tmp_path, 0))
        resumed = loop.step, loop.scaler.get_scale()
        list(loop.run([[]] * steps, weighted(network, 100), ""))
        return resumed

    assert train(1, torch.bfloat16) == (0, 1)
    assert train(2, torch.float16) == (1, 2**16)
    assert train(3, torch.float16) == (2, 2**9)
    assert train(4, torch.bfloat16) == (3, 1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_gradient_that_is_never_finite_stops_it(dtype):
    network, loop = one_weight(1, dtype=dtype)
    with pytest.raises(RetiscreenError, match="finite at step 1") as raised:
        list(loop.run([[]], lambda: {"loss": (network.weight - 1).sqrt().sum()}, ""))
    assert ("precision to float32" in str(raised.value)) == (dtype == torch.float16)
    assert network.weight.item() == 1
