"""The network that a recipe describes."""

from woodqc_models.networks.encoder import Encoder
from woodqc_models.networks.grader import Grader
from woodqc_models.networks.segmenter import Segmenter
from woodqc_models.recipe import Recipe

Network = Grader | Segmenter


def build_network(recipe: Recipe, pretrained: bool) -> Network:
    encoder = Encoder(recipe.network.encoder, pretrained, recipe.network.stride)
    return Grader(encoder, recipe) if recipe.task == "grade" else Segmenter(encoder, recipe)
