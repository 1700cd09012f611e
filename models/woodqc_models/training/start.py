"""The network that a run begins with: pretrained, or taken from an earlier run, and narrowed if the recipe says so."""

import math
from pathlib import Path

import torch
from torch import Tensor

from woodqc.errors import WoodqcError
from woodqc_models.data.dataset import DataSet
from woodqc_models.data.examples import load_examples
from woodqc_models.networks.build import Network, build_network
from woodqc_models.networks.grader import Grader
from woodqc_models.networks.narrowing import inherit
from woodqc_models.recipe import Recipe
from woodqc_models.training.batches import Batches
from woodqc_models.training.checkpoint import Checkpoint, load_checkpoint

# Narrowing holds every map of this many pixels in memory, about 1 GB.
_TYPICAL_PIXELS = 5_000_000
_TYPICAL_PHOTOS = 1000
_MOST_DRAWS = 16


def first_network(checkpoint: Checkpoint, data: DataSet, home: Path) -> Network:
    recipe = checkpoint.recipe
    torch.manual_seed(recipe.training.seed)
    if checkpoint.state is None or recipe.encoder_is_frozen:  # Frozen features are found by the encoder's weights.
        network = _with_weights(checkpoint, data, home)
    else:
        network = build_network(recipe, pretrained=False)
    if isinstance(network, Grader):
        counts = torch.tensor([sample.truth for sample in data["train"]]).bincount(minlength=len(recipe.labels))
        network.take_priors(counts / counts.sum())
    if recipe.network.frozen_to:
        network.encoder.freeze_to(recipe.network.frozen_to)
    return network


def _with_weights(checkpoint: Checkpoint, data: DataSet, home: Path) -> Network:
    recipe, plan = checkpoint.recipe, checkpoint.recipe.network
    earlier = _earlier_run(recipe, data, home.parent / plan.start_from) if plan.start_from else None
    widths = earlier.recipe.network.widths if earlier else () if plan.pretrained else plan.widths
    network = build_network(recipe.changed({"network.widths": widths}), pretrained=not earlier)
    if earlier:
        _take_over(network, recipe, earlier)
        checkpoint.learned_from = tuple(sorted({*checkpoint.learned_from, *earlier.learned_from}))
    if widths == plan.widths:
        return network
    narrower = build_network(recipe, pretrained=False)
    if any(ours > theirs for ours, theirs in zip(narrower.encoder.channels, network.encoder.channels, strict=True)):
        raise WoodqcError(
            f"The run '{plan.start_from}' has network.widths = {list(widths)}. Name the same, or narrower ones."
        )
    pixels = _typical_pixels(recipe, data, home)
    if isinstance(network, Grader):
        inherit(narrower.encoder, network.encoder, pixels)
    else:
        inherit(narrower, network, pixels)
    return narrower


def _earlier_run(recipe: Recipe, data: DataSet, run: Path) -> Checkpoint:
    earlier, plan = load_checkpoint(run), recipe.network
    if leaked := data.marks("val", "calibration", "test") & set(earlier.learned_from):
        raise WoodqcError(
            f"The run '{plan.start_from}' trained on {len(leaked)} photos that are now held out, and would flatter "
            "every figure. Keep their splits: state them in the sheet, or add photos with `woodqc labels`."
        )
    theirs = earlier.recipe.network
    if (theirs.encoder, theirs.stride) != (plan.encoder, plan.stride):
        raise WoodqcError(
            f"The run '{plan.start_from}' has the encoder '{theirs.encoder}' to stride {theirs.stride}. Name the same."
        )
    return earlier


def _take_over(network: Network, recipe: Recipe, earlier: Checkpoint) -> None:
    donor = earlier.best_network()
    shapes = [{name: weight.shape for name, weight in each.state_dict().items()} for each in (network, donor)]
    if earlier.recipe.labels == recipe.labels and shapes[0] == shapes[1] and earlier.recipe.grader == recipe.grader:
        network.load_state_dict(donor.state_dict())
    else:
        network.encoder.load_state_dict(donor.encoder.state_dict())


def _typical_pixels(recipe: Recipe, data: DataSet, home: Path) -> Tensor:
    """Photos or patches as training will draw them."""
    samples = data["train"][:: math.ceil(len(data["train"]) / _TYPICAL_PHOTOS)]
    batches = Batches(load_examples(samples, recipe, home), recipe)
    height, width = batches[0].inputs.shape[1:3]
    count = min(math.ceil(_TYPICAL_PIXELS / height / width), _MOST_DRAWS * len(samples))
    steps = range(math.ceil(count / recipe.training.batch_size))
    return torch.cat([batches[step].on(torch.device("cpu"))[0] for step in steps])[:count]
