import pytest
import torch

from retiscreen.models.screener import Screener
from retiscreen.training.batches import GradedBatches
from retiscreen.training.objectives import classification
from retiscreen.training.screening import classifier_loop
from tests.support import small_training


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
