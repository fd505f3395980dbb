"""One dense pass over the retina of a B-scan, against scoring each pixel's own patches as the paper does."""

import time

import torch
import torch.nn.functional as F
import typer
from torch import Tensor

from retiscreen.engine.allocator import keep_freed_memory
from retiscreen.oct.network import MultiScaleCnn


def patch_by_patch(network: MultiScaleCnn, image: Tensor, location: Tensor) -> Tensor:
    """With ordinary strided pooling and no dilation, a few patches at a time."""
    patches = image[0, 0].unfold(0, 71, 1).unfold(1, 71, 1)
    hidden = []
    for batch in (part for row in patches for part in row[:, None].split(32)):
        total = torch.zeros(())
        for stack in network.stacks:
            cut = (71 - stack.patch) // 2  # type: ignore[operator]
            x = batch[..., cut : 71 - cut, cut : 71 - cut].contiguous(memory_format=torch.channels_last)
            for convolution, norm in zip(stack.convolutions, stack.norms, strict=True):  # type: ignore[arg-type]
                x = norm(F.max_pool2d(convolution(x), 2)).relu()
            total = total + stack.dense(x)  # type: ignore[operator]
        hidden.append(network.second(network.first(total).relu()).flatten(1))
    features = torch.cat(hidden).T.reshape(1, -1, *location.shape[2:])
    return network.classify(torch.cat([features, location], 1))


@torch.inference_mode()
def main(rows: int = 80, columns: int = 436) -> None:
    keep_freed_memory()
    network, seconds, outputs = MultiScaleCnn(2).eval(), [], []
    image, location = torch.randn(1, 1, rows + 70, columns + 70), torch.randn(1, 4, rows, columns)
    network(image, location)
    for score in (lambda: network(image, location), lambda: patch_by_patch(network, image, location)):
        start = time.perf_counter()
        outputs.append(score())
        seconds.append(time.perf_counter() - start)
    gap = (outputs[0] - outputs[1]).abs().max()
    print(
        f"Dense {seconds[0]:.3f} s, patches {seconds[1]:.1f} s: {seconds[1] / seconds[0]:.0f}x. Largest gap {gap:.1e}"
    )


if __name__ == "__main__":
    typer.run(main)
