"""From a photo's pooled features to its grades' probabilities, in the three ways of the grading paper."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from woodqc_models import recipe
from woodqc_models.networks.clm import CumulativeLink


class Dense(nn.Module):
    """Rectified hidden layers, with dropout after the first, and a linear output."""

    def __init__(self, widths: list[int], dropout: float, leak: float = 0.0) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in itertools.pairwise(widths))
        self._dropout, self._leak = dropout, leak

    def forward(self, vectors: Tensor) -> Tensor:
        return self._sums(vectors)[-1]

    def gradient(self, vectors: Tensor, by_output: Tensor, places: int) -> Tensor:
        """With respect to the input, averaged over its `places` equal parts."""
        weights = [layer.get_parameter("weight") for layer in self.layers]
        for weight, sums in zip(weights[:0:-1], self._sums(vectors)[-2::-1], strict=True):
            by_output = (by_output @ weight) * torch.where(sums > 0, 1.0, self._leak)
        return by_output @ weights[0].reshape(len(weights[0]), places, -1).mean(1)

    def _sums(self, vectors: Tensor) -> list[Tensor]:
        sums = [self.layers[0](vectors)]
        for layer in self.layers[1:]:
            hidden = functional.leaky_relu(sums[-1], self._leak)
            sums.append(layer(functional.dropout(hidden, self._dropout, self.training and len(sums) == 1)))
        return sums


class Head(nn.Module):
    """`forward` gives scores. The latent score is a sum of them that grows with the grade."""

    direction: Tensor

    def __init__(self, branches: list[Dense], direction: Tensor) -> None:
        super().__init__()
        self.branches = nn.ModuleList(branches)
        self.register_buffer("direction", direction, persistent=False)

    def forward(self, vectors: Tensor) -> Tensor:
        return torch.cat([branch(vectors) for branch in self.branches], 1)

    def latent(self, scores: Tensor) -> Tensor:
        return (scores * self.direction).sum(1)

    def latent_gradient(self, vectors: Tensor, places: int) -> Tensor:
        parts = zip(self.branches, self.direction[None].chunk(len(self.branches), 1), strict=True)
        gradients = [branch.gradient(vectors, part, places) for branch, part in parts if isinstance(branch, Dense)]
        return torch.stack(gradients).sum(0)

    def log_probabilities(self, scores: Tensor) -> Tensor:
        return scores.log_softmax(1)

    def probabilities(self, scores: Tensor) -> Tensor:
        return self.log_probabilities(scores).exp()


class Nominal(Head):
    """A softmax that knows nothing of the order of grades."""

    def __init__(self, width: int, grade_count: int, plan: recipe.Grader) -> None:
        dense = Dense([width, *plan.dense, grade_count], plan.dropout)
        super().__init__([dense], torch.linspace(-1, 1, grade_count))


class BinaryDecomposition(Head):
    """One branch for each question "is the grade above k?" (Barbero-Gómez et al., 2021)."""

    def __init__(self, width: int, grade_count: int, plan: recipe.Grader) -> None:
        branches = [Dense([width, *plan.dense, 1], plan.dropout, leak=0.01) for _ in range(grade_count - 1)]
        super().__init__(branches, torch.ones(grade_count - 1))

    def log_probabilities(self, scores: Tensor) -> Tensor:
        """The answers may contradict each other. A grade is as likely as all the answers that it implies."""
        return functional.pad(scores.cumsum(1), (1, 0)).log_softmax(1)


class Cumulative(Head):
    """One latent score and a cumulative link. After hidden layers the score is normalised, as in the paper."""

    def __init__(self, width: int, grade_count: int, plan: recipe.Grader) -> None:
        super().__init__([Dense([width, *plan.dense, 1], plan.dropout)], torch.ones(1))
        self.norm = nn.BatchNorm1d(1, eps=1e-3) if plan.dense else None
        self.link = CumulativeLink(grade_count, plan.link, plan.slope)
        if self.norm:  # A normalised score falls about equally often between these.
            quantiles = torch.special.ndtri(torch.arange(1, grade_count) / grade_count)
            self.link.place(quantiles[:1], quantiles.diff())
        self.link.requires_grad_(plan.formulation != "B")
        self.link.log_slope.requires_grad = plan.formulation == "A"

    def forward(self, vectors: Tensor) -> Tensor:
        scores: Tensor = super().forward(vectors)
        return scores if self.norm is None else self.norm(scores)

    def latent_gradient(self, vectors: Tensor, places: int) -> Tensor:
        gradient = super().latent_gradient(vectors, places)
        if self.norm is None or self.norm.running_var is None:
            return gradient
        return gradient * self.norm.weight / (self.norm.running_var + self.norm.eps).sqrt()

    def log_probabilities(self, scores: Tensor) -> Tensor:
        log_p: Tensor = self.link(scores[:, 0])
        return log_p

    def probabilities(self, scores: Tensor) -> Tensor:
        return self.link.probabilities(scores[:, 0])


HEADS = {"clm": Cumulative, "nominal": Nominal, "obd": BinaryDecomposition}
