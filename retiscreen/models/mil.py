"""Attention pooling over instances (Zhu et al., section 2.2, after Ilse et al. 2018)."""

from torch import Tensor, nn

GRADE_STEPS = 4
"""A network gives a logit for each of grade 1, 2, 3 and 4 or more."""
REFERABLE = 1
"""Which of them is the screening score."""


def pool(instances: Tensor, attention: Tensor) -> Tensor:
    """Eq. 6 with the pooling that it leaves out: (B, N, K) and (B, N, 1) to the weighted mean (B, K)."""
    return (attention * instances).sum(1) / (attention.sum(1) + 1e-4)


class AttentionMil(nn.Module):
    def __init__(self, channels: int, width: int = 128, hidden: int = 64) -> None:
        """`width` is the paper's K, and `hidden` its D."""
        super().__init__()
        self.embed = nn.Linear(channels, width)
        self.w2 = nn.Linear(width, hidden, bias=False)
        self.w1 = nn.Linear(hidden, 1, bias=False)
        self.classify = nn.Linear(width, GRADE_STEPS)

    def attention(self, instances: Tensor, prior: Tensor | float = 0) -> Tensor:
        """Eq. 5, where `prior` is 0."""
        return (self.w1(self.w2(instances).relu()).float() + prior).sigmoid()

    def forward(self, features: Tensor, prior: Tensor | float = 0) -> Tensor:
        """(B, N, channels) to logits (B, 4). A softmax over two classes is the sigmoid of one such logit."""
        instances = self.embed(features).relu()
        return self.classify(pool(instances, self.attention(instances, prior)))
