"""The steps of a run: AdamW, on a GPU where there is one."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import lr_scheduler

from woodqc.errors import WoodqcError
from woodqc_models.evaluation import metrics
from woodqc_models.networks.build import Network, best_device
from woodqc_models.networks.grader import Grader
from woodqc_models.recipe import Recipe, Training
from woodqc_models.training.batches import Batch


class DivergedError(WoodqcError):
    """The loss is no longer a number."""


def on_best_device(network: Network) -> Network:
    moved: Network = network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return moved


class Trainer:
    def __init__(self, network: Network, recipe: Recipe, steps: int) -> None:
        training = recipe.training
        self._network, self._recipe, self._device = network, recipe, network.encoder.mean.device
        self.candidate = copy.deepcopy(network) if training.averaging else network
        """What is validated and kept: the network, or the moving average of its weights."""
        groups = _parameter_groups(network, training)
        self._optimiser = torch.optim.AdamW(groups, fused=True)
        self._schedule: lr_scheduler.LRScheduler = lr_scheduler.ConstantLR(self._optimiser, 1)
        if training.schedule == "one-cycle":
            rates = [group["lr"] for group in groups]
            self._schedule = lr_scheduler.OneCycleLR(self._optimiser, rates, max(steps, 20), pct_start=0.1)
        self.parts: dict[str, Any] = {
            "network": network,
            "candidate": self.candidate,
            "optimiser": self._optimiser,
            "schedule": self._schedule,
        }

    def begin_epoch(self) -> None:
        self._network.train()
        # The norms of a trained encoder know these photos, and a grader's small batch would only add noise.
        is_settled = self._recipe.task == "grade" and self._recipe.network.start_from
        for module in self._network.encoder.modules():
            if isinstance(module, nn.BatchNorm2d) and (is_settled or not module.weight.requires_grad):
                module.eval()

    def step(self, number: int, batch: Batch) -> float:
        training, (inputs, truths) = self._recipe.training, batch.on(self._device)
        torch.manual_seed(training.seed << 32 | number)  # For dropout, so that a resumed run draws the same.
        loss = self._network.loss(self._outputs(self._network, inputs), truths)
        if not loss.isfinite():
            raise DivergedError("Training diverged. Lower training.learning_rate, and start a new run.")
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_([w for group in self._optimiser.param_groups for w in group["params"]], 5.0)
        self._optimiser.step()
        self._schedule.step()
        if training.averaging:
            # Early on the average keeps less, so that the first weights soon fade.
            kept = min(training.averaging, number / (number + 9))
            for average, latest in zip(_floats(self.candidate), _floats(self._network), strict=True):
                average.lerp_(latest, 1 - kept)
        return loss.item()

    @torch.no_grad()
    def validate(self, batches: Iterable[Batch]) -> metrics.Figures:
        network = self.candidate.eval()
        matrix = np.zeros((len(self._recipe.labels),) * 2, np.int64)
        losses, sizes = [], []
        for batch in batches:
            inputs, truths = batch.on(self._device)
            outputs = self._outputs(network, inputs)
            losses.append(network.loss(outputs, truths).item())
            sizes.append(len(truths))
            answers = network.predict(outputs, truths.shape[1:]).cpu().numpy()
            matrix += metrics.confusion(batch.truths, answers, len(matrix))
        figures = metrics.figures(matrix, self._recipe) | {"loss": float(np.average(losses, weights=sizes))}
        return metrics.brief(figures, self._recipe)

    def _outputs(self, network: Network, inputs: Tensor) -> Tensor:
        if isinstance(network, Grader) and self._recipe.encoder_is_frozen:
            return network.from_features(inputs)
        return network.forward(inputs)


def _floats(network: Network) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]


def _parameter_groups(network: Network, training: Training) -> list[dict[str, Any]]:
    """Decay would pull the thresholds and the norms' scales to zero, so only weight matrices get it."""
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            rate = training.learning_rate * (training.encoder_rate if name.startswith("encoder.") else 1)
            groups.setdefault((rate, training.weight_decay if parameter.ndim > 1 else 0), []).append(parameter)
    return [{"params": group, "lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()]
