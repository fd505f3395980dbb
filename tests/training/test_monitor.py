import pytest
import torch

from retiscreen.training.monitor import collapse

RETINA = torch.nn.functional.pad(torch.ones(8, 1, 12, 12), (2, 2, 2, 2))


def spots(places):
    cams = 0.1 * torch.randn(8, 1, 16, 16, generator=torch.Generator().manual_seed(0))
    for cam, (y, x) in zip(cams, places, strict=True):
        cam[0, y, x] = 9
    return (cams - 3).sigmoid()


@pytest.mark.parametrize(
    ("cams", "finding"),
    [
        (torch.ones(8, 1, 16, 16), "flat"),
        (spots([(1, x) for x in range(8)]), "rim"),
        (spots([(8, 8)] * 8), "same for every eye"),
    ],
)
def test_each_kind_of_collapse_is_noticed(cams, finding):
    assert finding in collapse(cams, RETINA)


def test_maps_that_follow_each_eye_pass():
    assert collapse(spots([(3 + i, 12 - i) for i in range(8)]), RETINA) == ""
