import pytest
import torch

from retiscreen.models.screener import Screener
from retiscreen.profiles import training_of
from retiscreen.training.batches import GradedBatches
from retiscreen.training.objectives import classification, outlining
from retiscreen.training.screening import classifier_loop
from tests.support import small_training


@pytest.mark.parametrize("profile", ["default", "paper"])
def test_a_step_reads_nothing_back_from_the_device_and_keeps_little(profile):
    """A tensor on the meta device has no values, so asking for one raises."""
    settings, kept = training_of(profile), {}
    with torch.device("meta"):
        screener, crops = Screener(settings.model), torch.empty(3, 4, 512, 512, dtype=torch.uint8)

    def keep(tensor):
        kept[tensor.untyped_storage()._cdata] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        steps = torch.empty(3, 4, device="meta")
        cells = torch.empty(3, 1, 32, 32, device="meta")
        terms = classification(
            screener.network, crops, steps, torch.tensor([0, 1.0, 1.0]), steps, cells, settings=settings
        )
    if screener.outliner:
        terms |= outlining(screener.outliner, crops, crops[:, :1])
    sum(terms.values()).backward()
    # In float32, with gradients and momentum, on the paper's card of 8 GB.
    total = sum(kept.values()) + 2 * sum(weights.nbytes for weights in screener.parameters())
    print(f"{total / 2**30:.1f} GiB")
    assert 2**30 < total < 7.5 * 2**30


@pytest.mark.parametrize("maps", ["absolute", "paper"])
def test_bfloat16_gives_the_losses_of_float32(small_crops, maps):
    settings = small_training({"maps": maps}, batch_size=12)
    torch.manual_seed(0)
    network, batch = Screener(settings.model).network.eval(), GradedBatches(small_crops, settings)[0]
    plain = classification(network, *batch, settings=settings)
    with torch.autocast("cpu", torch.bfloat16):
        quick = classification(network, *batch, settings=settings)
    assert plain["ecr"] > 0
    torch.testing.assert_close(quick, plain, atol=0.01, rtol=0.05)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_compiled_gives_the_losses_of_eager(small_crops):
    losses = []
    for compiled in (False, True):
        settings = small_training(device="cuda", compile=compiled)
        torch.manual_seed(0)
        network = Screener(settings.model).network.cuda()
        loop = classifier_loop(network, settings, 3)
        losses += loop.run(
            GradedBatches(small_crops, settings),
            lambda *b, n=network, s=settings: classification(n, *b, settings=s),
            "",
        )
    assert losses[1] == pytest.approx(losses[0], abs=0.02)
