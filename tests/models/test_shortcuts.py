import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional

from woodqc.inspection.runtime import Graph
from woodqc.inspection.view import View
from woodqc_models.export import graph
from woodqc_models.export.folding import fold_normalising
from woodqc_models.networks.encoder import Encoder

# The first convolution's kernel, stride, padding and bias, and the photo's width.
STEMS = [(7, 2, 3, False, 46), (7, 2, 3, True, 64), (3, 2, 1, True, 33), (3, 2, 0, False, 35), (2, 2, 0, True, 36)]
STEMS += [((3, 5), 2, (0, 2), True, 47), (3, 1, 1, True, 32), (4, 4, 0, True, 32)]


class Stages(nn.Module):
    def __init__(self, kernel, stride, padding, bias):
        super().__init__()
        self.stem, self.second = nn.Conv2d(3, 16, kernel, stride, padding, bias=bias), nn.Conv2d(16, 8, 3, 2, 1)

    def forward(self, batch):
        first = self.stem(batch).relu()
        return first, functional.interpolate(self.second(first), first.shape[2:])


class Maps(Encoder):
    """Normalises as every encoder does, or else in a way that cannot be folded."""

    def __init__(self, stem, is_usual):
        nn.Module.__init__(self)
        self.stages, self.is_usual = Stages(*stem), is_usual
        self.register_buffer("mean", torch.tensor([124.0, 60.0, 200.0]))
        self.register_buffer("std", torch.tensor([58.0, 40.0, 70.0]))

    def forward(self, pixels):
        first, last = super().forward(pixels) if self.is_usual else self.stages(pixels.permute(0, 3, 1, 2) / 99 - 1)
        return {"embedding": first.flatten(1), "last": last.flatten(1)}


def example(stem, is_usual=True):
    torch.manual_seed(0)
    *layer, width = stem
    photos = list(np.random.default_rng(0).integers(256, size=(3, 34, width, 3), dtype=np.uint8))
    return graph.fp32_graph(Maps(layer, is_usual), View(width=width, height=34)), photos


def outputs(model, photo):
    onnx.checker.check_model(model, full_check=True)
    return np.concatenate(list(Graph(model.SerializeToString(), 1).run(photo).values()))


def operators(model):
    return {node.op_type for node in model.graph.node}


@pytest.mark.parametrize(
    ("stem", "is_usual"), [*((stem, True) for stem in STEMS), *((stem, False) for stem in STEMS[:4])]
)
def test_the_shortcuts_change_no_number(stem, is_usual, monkeypatch):
    exact, photos = example(stem, is_usual)
    quick = graph.int8_graph(exact, photos)
    monkeypatch.setattr(graph, "with_shortcuts", lambda model: model)
    plain = graph.int8_graph(exact, photos)

    assert {"Conv", "Resize"} <= operators(plain) - operators(quick)
    depths = {tensor.dims[1] for tensor in quick.graph.initializer if len(tensor.dims) == 4}
    assert depths == {12 if stem[1] == 2 else 3, 16}
    np.testing.assert_array_equal(outputs(quick, photos[0]), outputs(plain, photos[0]))


@pytest.mark.parametrize("stem", STEMS[::3])
def test_folding_the_normalising_changes_no_map_even_at_its_border(stem):
    exact, photos = example(stem)
    folded = fold_normalising(exact)
    assert {"Sub", "Div"} <= operators(exact) - operators(folded)
    np.testing.assert_allclose(outputs(folded, photos[0]), outputs(exact, photos[0]), atol=1e-4)


def test_an_int8_file_reads_pixels_that_are_brighter_than_all_it_was_shown():
    exact, photos = example(STEMS[0])
    dim = [photo.clip(0, 200) for photo in photos]
    speck = dim[0].copy()
    speck[17, 20] = 255
    quantised = graph.int8_graph(exact, dim)
    assert "Cast" not in operators(quantised)
    assert (outputs(quantised, speck) != outputs(quantised, speck.clip(0, 200))).any()
    assert np.abs(outputs(quantised, dim[0]) - outputs(exact, dim[0])).mean() < 0.02
