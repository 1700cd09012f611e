"""From an encoder's last map, channels last, to one vector a photo.

Each pooling also carries a gradient back, averaged over places, for Grad-CAM in a graph with no autograd.
"""

from torch import Tensor, nn

# Evidence much weaker than this counts as none. A defect on 5% of a photo gives a logarithm near 0.
_FLOOR = 0.0025
_GAIN = 20


def mean_over_places(features: Tensor) -> Tensor:
    """As a product, which onnxruntime computes many times faster than this mean."""
    places = features.shape[1] * features.shape[2]
    return (features.new_ones(1, 1, places) @ features.flatten(1, 2))[:, 0] / places


class Evidence(nn.Module):
    """log(mean over places of relu(W A + c)).

    Grades follow ratios: the step from a speck to a small knot is as large as that from a small knot to a big
    one. Hence the logarithm, which on the boards' validation photos was clearly better than a plain mean.
    """

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.width, self.places = width, 1
        self.linear = nn.Linear(channels, width)

    def forward(self, features: Tensor) -> Tensor:
        pooled: Tensor = self.linear(features).relu().mean((1, 2)) + _FLOOR
        return (_GAIN * pooled).log()

    def by_channel(self, features: Tensor, by_output: Tensor) -> Tensor:
        evidence: Tensor = self.linear(features).relu()
        by_evidence = by_output * evidence.sign().mean((1, 2)) / (evidence.mean((1, 2)) + _FLOOR)
        return by_evidence @ self.linear.weight / (features.shape[1] * features.shape[2])


class Mean(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.width, self.places = channels, 1

    def forward(self, features: Tensor) -> Tensor:
        return features.mean((1, 2))

    def by_channel(self, features: Tensor, by_output: Tensor) -> Tensor:
        return by_output / (features.shape[1] * features.shape[2])


class Flatten(nn.Module):
    """In height, width, channel order, as Keras does it."""

    def __init__(self, channels: int, places: int) -> None:
        super().__init__()
        self.width, self.places = channels * places, places

    def forward(self, features: Tensor) -> Tensor:
        return features.flatten(1)

    def by_channel(self, features: Tensor, by_output: Tensor) -> Tensor:
        return by_output  # The dense layers have averaged over the places already.
