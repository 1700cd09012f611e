"""The peers' networks. Their weights are random, which changes nothing about their speed."""

import segmentation_models_pytorch as smp
import torch
import torchvision
from torch import nn

from woodqc_models.export.graph import quiet
from woodqc_models.networks.build import build_network
from woodqc_models.recipe import Recipe


class Bare(nn.Module):
    """Our network with its one needed output: no normalising, no saliency and no embedding."""

    def __init__(self, recipe):
        super().__init__()
        self.task, self.network = recipe.task, build_network(recipe, pretrained=False)

    def forward(self, batch):
        network, stages = self.network, self.network.encoder.stages(batch)
        if self.task == "grade":
            return network.head.probabilities(network.from_features(stages[-1].permute(0, 2, 3, 1)))
        return network.classifier(network.pyramid(stages))


def our_fp32(recipe_file, target):
    recipe = Recipe.read(recipe_file)
    batch = torch.zeros(1, 3, recipe.view.height, recipe.view.width)
    with quiet():
        torch.onnx.export(
            Bare(recipe).eval(), (batch,), target, input_names=["batch"], external_data=False, verbose=False
        )
    return target


def vgg_16():
    dense = nn.Linear(57_344, 4096), nn.ReLU(), nn.Linear(4096, 4096), nn.ReLU(), nn.Linear(4096, 1)
    return _in_pytorch(nn.Sequential(torchvision.models.vgg16().features, nn.Flatten(), *dense))


def upernet():
    return _in_pytorch(smp.UPerNet("resnet50", encoder_weights=None, classes=6))


def _in_pytorch(network):
    network.eval()
    return torch.inference_mode()(lambda batch: network(torch.from_numpy(batch)).numpy())
