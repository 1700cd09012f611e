"""The network that a recipe describes."""

import torch

from woodqc_models.networks.encoder import Encoder
from woodqc_models.networks.grader import Grader
from woodqc_models.networks.segmenter import Segmenter
from woodqc_models.recipe import Recipe

Network = Grader | Segmenter


def build_network(recipe: Recipe, pretrained: bool) -> Network:
    plan = recipe.network
    encoder = Encoder(plan.encoder, pretrained and plan.pretrained, plan.stride, plan.widths)
    return Grader(encoder, recipe) if recipe.task == "grade" else Segmenter(encoder, recipe)


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
