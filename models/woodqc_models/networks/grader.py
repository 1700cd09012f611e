"""The grader: the encoder's last map is pooled, and a head turns that into the grades' probabilities."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from woodqc_models.networks.encoder import Encoder
from woodqc_models.networks.heads import HEADS, Cumulative, Head
from woodqc_models.networks.poolings import Evidence, Flatten, Mean
from woodqc_models.recipe import Recipe


class Grader(nn.Module):
    def __init__(self, encoder: Encoder, recipe: Recipe) -> None:
        super().__init__()
        self.encoder, self._plan = encoder, recipe.grader
        self.pooling = _pooling(encoder, recipe)
        self.head: Head = HEADS[self._plan.head](self.pooling.width, len(recipe.labels), self._plan)

    def forward(self, pixels: Tensor) -> Tensor:
        """The head's scores."""
        return self.from_features(self.features(pixels))

    def features(self, pixels: Tensor) -> Tensor:
        """All that can be computed once when the encoder is frozen."""
        features: Tensor = self.encoder(pixels)[-1].permute(0, 2, 3, 1)
        return features.mean((1, 2), keepdim=True) if isinstance(self.pooling, Mean) else features

    def from_features(self, features: Tensor) -> Tensor:
        scores: Tensor = self.head(self.pooling(features))
        return scores

    def explain(self, stages: list[Tensor]) -> dict[str, Tensor]:
        """The model file's outputs. Saliency is Grad-CAM (Selvaraju et al., 2017) of the latent score."""
        features = stages[-1].permute(0, 2, 3, 1)
        vectors = self.pooling(features)
        scores = self.head(vectors)
        by_channel = self.pooling.by_channel(features, self.head.latent_gradient(vectors, self.pooling.places))
        saliency = (features @ by_channel[:, None, :, None])[..., 0].relu()
        return {
            "probabilities": self.head.probabilities(scores),
            "latent": self.head.latent(scores),
            "saliency": saliency,
        }

    def take_priors(self, priors: Tensor) -> None:
        """Formulation B fixes each threshold at the share of training photos below it."""
        if isinstance(self.head, Cumulative) and self._plan.formulation == "B":
            self.head.link.place(priors[:1], priors[1:-1])

    def loss(self, scores: Tensor, grades: Tensor) -> Tensor:
        match self._plan.loss:
            case "cross-entropy":
                return functional.nll_loss(self.head.log_probabilities(scores), grades)
            case "linear-kappa" | "quadratic-kappa" as name:
                return kappa_loss(self.head.log_probabilities(scores).exp(), grades, 1 if name == "linear-kappa" else 2)
            case "mse" | "mae" as name:
                is_above = grades[:, None] > torch.arange(scores.shape[1], device=grades.device)
                return (scores.sigmoid() - is_above.float()).abs().pow(1 if name == "mae" else 2).mean()

    def predict(self, scores: Tensor, size: tuple[int, ...]) -> Tensor:
        """The median grade."""
        return (self.head.probabilities(scores).cumsum(1) < 0.5).sum(1)


def kappa_loss(probabilities: Tensor, grades: Tensor, power: int) -> Tensor:
    """One minus the weighted kappa of a batch, with probabilities for counts (de la Torre et al., 2018)."""
    ranks = torch.arange(probabilities.shape[1], device=grades.device)
    costs = (grades[:, None] - ranks).abs().float() ** power
    by_chance = costs.mean(0) @ probabilities.mean(0)
    return (costs * probabilities).sum(1).mean() / by_chance.clamp(min=1e-6)


def _pooling(encoder: Encoder, recipe: Recipe) -> Evidence | Mean | Flatten:
    channels = encoder.channels[-1]
    match recipe.grader.pooling:
        case "evidence":
            return Evidence(channels, recipe.network.channels)
        case "mean":
            return Mean(channels)
        case "flatten":
            with torch.no_grad():
                last = encoder.eval()(torch.zeros(1, recipe.view.height, recipe.view.width, 3))[-1]
            return Flatten(channels, last[0, 0].numel())
