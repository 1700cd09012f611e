import numpy as np
import pytest
import torch
from torch import nn

from woodqc.inspection.runtime import Graph
from woodqc.inspection.view import View
from woodqc_models.export import graph


class Means(nn.Module):
    def __init__(self, groups):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 8, 1, bias=False), nn.Conv2d(8, 32, 3, groups=groups))
        self.layers[0].weight.data = torch.eye(3)[torch.arange(8) % 3, :, None, None]
        self.layers[1].weight.data[:, 0, 0, 0] = 3  # One large weight makes the steps coarse for the others.

    def forward(self, pixels):
        return {"embedding": self.layers(pixels.permute(0, 3, 1, 2).float()).mean((2, 3))}


@pytest.mark.parametrize("groups", [1, 4])
def test_quantising_leaves_each_channel_s_mean_where_it_was(groups, monkeypatch):
    torch.manual_seed(0)
    photos = list(np.random.default_rng(0).integers([160, 80, 0], [256, 160, 80], (4, 32, 32, 3), np.uint8))
    exact = graph.fp32_graph(Means(groups), View(width=32, height=32))

    def shift():
        models = exact, graph.int8_graph(exact, photos)
        return np.linalg.norm(
            np.subtract(*(Graph(m.SerializeToString(), 1).run(photos[0])["embedding"] for m in models))
        )

    corrected = shift()
    monkeypatch.setattr(graph, "correct_biases", lambda *_: None)
    assert corrected < shift() / 10
