"""The segmenter: class scores at stride 4, from a pyramid of the encoder's maps."""

import torch
from torch import Tensor, nn

from woodqc_models.data.masks import IGNORED
from woodqc_models.networks.encoder import Encoder
from woodqc_models.networks.pyramids import LightPyramid, UPerNet, enlarge
from woodqc_models.recipe import Recipe

_PYRAMIDS = {"light": LightPyramid, "upernet": UPerNet}


class Segmenter(nn.Module):
    dice_sums: Tensor

    def __init__(self, encoder: Encoder, recipe: Recipe) -> None:
        super().__init__()
        self.encoder, self._recipe = encoder, recipe
        self.pyramid = _PYRAMIDS[recipe.segmenter.head](encoder.channels, recipe.network.channels)
        self.classifier = nn.Conv2d(recipe.network.channels, len(recipe.labels), 1)
        self.register_buffer("dice_sums", torch.zeros(3, len(recipe.labels)))

    def forward(self, pixels: Tensor) -> Tensor:
        """Class scores: batch x classes x height / 4 x width / 4."""
        return self._scores(self.encoder(pixels))

    def explain(self, stages: list[Tensor]) -> dict[str, Tensor]:
        """The model file's outputs. Saliency is Grad-CAM of the expected defect share, on the pyramid's map.

        The classifier is linear in that map, so the weighted sum of its channels is one of the scores.
        """
        scores = self._scores(stages)
        flat = scores.flatten(2)
        p = flat.softmax(1)
        is_defect = self._marks(self._recipe.defect_ids)[:, None]
        by_score = (p * (is_defect - is_defect.T @ p)).mean(2)[:, None] / flat.shape[2]
        saliency = (by_score @ flat - by_score @ self._bias()[:, None]).relu()
        return {"scores": scores, "saliency": saliency.reshape(-1, *scores.shape[2:])}

    def loss(self, scores: Tensor, masks: Tensor) -> Tensor:
        """Cross-entropy plus Dice, in which a rare class counts as much as a common one.

        Dice is pooled over the last batches. Within one batch, a false alarm of an absent class costs nothing.
        """
        known = masks != IGNORED
        masks = masks * known
        log_p = enlarge(scores, masks.shape[1:]).log_softmax(1)
        log_hit, truths = log_p.gather(1, masks[:, None])[:, 0][known], masks[known]
        nothing = log_p.new_zeros(scores.shape[1])
        area = nothing.index_add(0, truths, torch.ones_like(log_hit))
        predicted = known.flatten().to(log_p) @ log_p.exp().permute(0, 2, 3, 1).flatten(0, 2)
        sums = torch.stack([nothing.index_add(0, truths, log_hit.exp()), predicted, area])
        memory = self._recipe.segmenter.dice_memory if self.training else 0
        pooled = memory * self.dice_sums + sums
        if self.training:
            self.dice_sums = pooled.detach()
        # The gradient stays as strong as that of one batch, however many are pooled.
        weight = pooled[2].detach().sum() / area.sum().clamp(1)
        overlap, predicted, area = pooled.detach() + weight * (sums - sums.detach())
        counted = (area >= 1) * (1 - self._marks(self._recipe.unscored_ids))
        dice = (2 * overlap / (predicted + area + 1)) @ counted / counted.sum().clamp(1)
        loss: Tensor = -log_hit.sum() / max(len(log_hit), 1) + 1 - dice
        return loss

    def predict(self, scores: Tensor, size: tuple[int, ...]) -> Tensor:
        """Masks of this height and width."""
        return enlarge(scores, size).argmax(1)

    def _scores(self, stages: list[Tensor]) -> Tensor:
        return nn.functional.conv2d(self.pyramid(stages), self.classifier.weight, self._bias())

    def _bias(self) -> Tensor:
        assert self.classifier.bias is not None
        shift = 0 if self.training else self._recipe.segmenter.sound_bias
        return self.classifier.bias - shift * self._marks(self._recipe.defect_ids)

    def _marks(self, ids: list[int]) -> Tensor:
        return self.classifier.weight.new_tensor([index in ids for index in range(len(self._recipe.labels))])
