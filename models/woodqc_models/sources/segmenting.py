"""Another library's segmenter, between our pixels and our scores."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from woodqc_models.sources.description import Normalisation


class Segmenting(nn.Module):
    def __init__(self, network: nn.Module, normalise: Normalisation, scores_in: Callable[[Any], Tensor]) -> None:
        super().__init__()
        self.network, self._normalise, self._scores_in = network, normalise, scores_in

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        return {"scores": self._scores_in(self.network(self._normalise(pixels)))}


def both_classes(scores: Tensor, are_probabilities: bool) -> Tensor:
    """A network with one output scores the second of two classes."""
    return torch.cat([int(are_probabilities) - scores, scores], 1) if scores.shape[1] == 1 else scores
