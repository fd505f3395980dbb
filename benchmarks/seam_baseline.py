"""Our network, trained the way of the public SEAM code: eager, float32, both views of every image, maps enlarged to the
second view's size before the losses, and each image augmented by itself in a loader worker."""

import io
from collections.abc import Iterator
from unittest.mock import patch

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, RandomSampler
from torchvision.transforms import v2

from retiscreen.data.crop_set import CropSet
from retiscreen.fundus.augment import SCALE
from retiscreen.models import losses
from retiscreen.models.mil import REFERABLE
from retiscreen.models.screener import Screener
from retiscreen.parallel import cores
from retiscreen.training.objectives import second_view
from retiscreen.training.settings import TrainSettings


class _Photographs(Dataset[tuple[Tensor, float]]):
    def __init__(self, crops: CropSet, settings: TrainSettings) -> None:
        self.crops = crops
        moves = [v2.RandomHorizontalFlip(), v2.RandomAffine(180, (settings.shift,) * 2, SCALE, interpolation=2)]
        self.augment = v2.Compose([*moves, v2.ColorJitter(settings.jitter, settings.jitter), v2.PILToTensor()])

    def __getitem__(self, at: int) -> tuple[Tensor, float]:
        row = self.crops.rows.iloc[at]
        rgb = self.augment(Image.open(io.BytesIO(self.crops.crop(row).jpeg))).float()
        return torch.cat([rgb, 255 * (rgb[:1] > 10)]), float(row["referable"])


def baseline_steps(crops: CropSet, settings: TrainSettings) -> Iterator[float]:
    with patch("retiscreen.models.backbones.timm_models.use_cpu_stand_ins"):  # timm's own layers
        network = Screener(settings.model).network.to(settings.device)
    view = second_view(settings)
    optimiser = torch.optim.SGD(network.parameters(), 1e-5, momentum=0.9, weight_decay=settings.weight_decay)
    order = RandomSampler(range(len(crops)), replacement=True, num_samples=10**7)
    for batch in DataLoader(
        _Photographs(crops, settings), settings.batch_size, sampler=order, num_workers=min(8, cores())
    ):
        images, labels = (tensor.to(settings.device).float() for tensor in batch)
        small = view.of_crops(images)
        first = network(images)
        second = network(small)
        enlarged = [F.interpolate(m, images.shape[-2:], mode="bilinear") for m in (first.scaled, first.refined)]
        maps = [view.of_map(m, small) for m in enlarged]
        maps += [F.interpolate(m, small.shape[-2:], mode="bilinear") for m in (second.scaled, second.refined)]
        loss = losses.cross_entropy(first.logits[:, REFERABLE], labels)
        loss += sum(losses.cross_entropy(output.cam.mean((1, 2, 3)), labels) for output in (first, second)) / 2
        loss += (labels * (losses.equivariant(maps[0], maps[2]) + losses.equivariant_cross(*maps))).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        yield loss.item()
