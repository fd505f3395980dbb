"""Trying the classifier's training step on noise, to learn whether it fits in memory before there are any images."""

import torch

from retiscreen.engine.device import computing_in, if_out_of_memory, training_device
from retiscreen.engine.process_group import ProcessGroup
from retiscreen.models.mil import GRADE_STEPS
from retiscreen.training.screening import classifier_loop, classifier_objective, memory_remedy
from retiscreen.training.settings import TrainSettings
from retiscreen.training.start import Start

_STEPS = 2  # the optimiser's state is made at the end of the first


def rehearse(settings: TrainSettings, start: Start, size: int) -> torch.dtype:
    """With as many images as one process takes at once. Returns the precision. The peak is the same for any labels."""
    device = training_device(settings.device)
    images = max(1, settings.batch_size // settings.processes // settings.accumulate)
    with if_out_of_memory(memory_remedy(settings, ProcessGroup(0, settings.processes))):
        network = start.screener().network.to(device).train()
        loop = classifier_loop(network, settings.model_copy(update={"compile": False}), _STEPS)
        objective = classifier_objective(loop, settings)
        crops = torch.randint(256, (images, size, size, 4), dtype=torch.uint8, device=device).permute(0, 3, 1, 2)
        zeros = torch.zeros(images, GRADE_STEPS, device=device)
        for _ in range(_STEPS):
            with computing_in(loop.recipe.dtype, device):
                terms = objective(crops, zeros, torch.zeros(images), zeros)
            loop.backward(terms)
            loop.optimiser.step()
    return loop.recipe.dtype
