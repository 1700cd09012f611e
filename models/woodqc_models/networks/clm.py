"""The cumulative link model (McCullagh, 1980), with the slope that the grading paper adds."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from woodqc_models.recipe import Link

# Keeps a grade that no training photo has from closing up, where its log-probability would be infinite.
_LEAST_GAP = 1e-6
# Past this, exp overflows in the gradient. The probability left there is below exp(-100,000).
_CLOGLOG_REACH = 12.0


def _log_normal_cdf(z: Tensor) -> Tensor:
    return torch.special.log_ndtr(z)  # type: ignore[no-any-return]


def _log_cloglog_cdf(z: Tensor) -> Tensor:
    """Far below zero, log(1 - exp(-exp(z))) is z."""
    near = z.clamp(-_CLOGLOG_REACH, _CLOGLOG_REACH)
    return (-torch.expm1(-near.exp())).log() + (z - near).clamp(max=0)


def _log_cloglog_tail(z: Tensor) -> Tensor:
    """-exp(z), carried on as a straight line, so that a far miss still has a gradient."""
    near = z.clamp(max=_CLOGLOG_REACH)
    return -near.exp() * (1 + z - near)


_Curve = Callable[[Tensor], Tensor]
_CDF: dict[Link, _Curve] = {
    "logit": torch.sigmoid,
    "probit": lambda z: (1 + torch.erf(z / math.sqrt(2))) / 2,
    "cloglog": lambda z: 1 - (-z.clamp(max=_CLOGLOG_REACH).exp()).exp(),
}
_LOG_CDF_AND_TAIL: dict[Link, tuple[_Curve, _Curve]] = {
    "logit": (functional.logsigmoid, lambda z: functional.logsigmoid(-z)),
    "probit": (_log_normal_cdf, lambda z: _log_normal_cdf(-z)),
    "cloglog": (_log_cloglog_cdf, _log_cloglog_tail),
}


class CumulativeLink(nn.Module):
    """P(y <= k) = F(s * (t_k - f)), with t_1 = b and t_k = t_(k-1) + a_(k-1)^2."""

    def __init__(self, grade_count: int, link: Link = "logit", slope: float = 1.0) -> None:
        super().__init__()
        self._link = link
        self.first = nn.Parameter(torch.tensor([(1 - grade_count / 2) / slope]))
        self.steps = nn.Parameter(torch.full((grade_count - 2,), slope**-0.5))
        self.log_slope = nn.Parameter(torch.tensor(math.log(slope)))

    @property
    def thresholds(self) -> Tensor:
        return torch.cat([self.first, self.steps**2]).cumsum(0)

    @torch.no_grad()
    def place(self, first: Tensor, gaps: Tensor, slope: float | None = None) -> None:
        """Set the first threshold, and the distances to the others."""
        self.first.copy_(first)
        self.steps.copy_(gaps.sqrt())
        if slope:
            self.log_slope.fill_(math.log(slope))

    def probabilities(self, latent: Tensor) -> Tensor:
        """Batch x grades, in operators that ONNX has. Good for serving, but the smallest ones are exactly 0."""
        cumulative = _CDF[self._link](self._z(latent))
        return (functional.pad(cumulative, (0, 1), value=1) - functional.pad(cumulative, (1, 0))).clamp(min=0)

    def forward(self, latent: Tensor) -> Tensor:
        """Log-probabilities, finite however far the latent score lies from a grade.

        F(u) - F(l) is taken as F(u) * (1 - F(l) / F(u)) below the centre, and likewise from 1 - F above it.
        """
        z = self._z(latent)
        cdf, tail = (curve(z) for curve in _LOG_CDF_AND_TAIL[self._link])
        is_below = z[:, 1:] + z[:, :-1] < 0
        larger = torch.where(is_below, cdf[:, 1:], tail[:, :-1])
        smaller = torch.where(is_below, cdf[:, :-1], tail[:, 1:])
        between = larger + (-torch.expm1((smaller - larger).clamp(max=-_LEAST_GAP))).log()
        return torch.cat([cdf[:, :1], between, tail[:, -1:]], 1)

    def _z(self, latent: Tensor) -> Tensor:
        return self.log_slope.exp() * (self.thresholds - latent[:, None])
