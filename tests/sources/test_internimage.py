import math
import re

import cv2
import numpy as np
import pytest
import torch
from transformers import UperNetConfig
from transformers.models.upernet.modeling_upernet import UperNetHead

from tests.harness.photos import stock_jpeg
from tests.models.conftest import recipe_for
from tests.sources import published
from tests.sources.conftest import CLASSES, SEGMENTER, assert_masks, in_its_library, photo, random_like
from woodqc.errors import WoodqcError
from woodqc.inspection.photo import decode
from woodqc.inspection.view import View
from woodqc_models.networks import internimage
from woodqc_models.networks.build import build_network
from woodqc_models.sources.mmseg import their_name

SMALL = {
    "t": published.Settings(4, [1, 1, 2, 1], [1, 2, 4, 8], False, 1.0),
    "l": published.Settings(6, [1, 1, 2, 1], [1, 2, 4, 8], True, 2.0),
    "h": published.Settings(8, [1, 1, 6, 1], [2, 4, 8, 16], False, 1.0, huge=True),
}
FACTS = {key: value for key, value in SEGMENTER.items() if key != "labels"} | {"width": 100, "height": 50}
CONFIG = "img_norm_cfg = dict(\n    mean=[103.5, 116.3,\n 123.7], std=[57.4, 57.1, 58.4], to_rgb=False)\n" * 2


@pytest.fixture(autouse=True)
def sizes(monkeypatch):
    """Each small size is a published one with fewer channels and blocks."""
    for letter, small in SMALL.items():
        shrunk = {"channels": small.channels, "depths": small.depths, "groups": small.groups[0]}
        monkeypatch.setitem(
            internimage.SIZES, f"small_{letter}", internimage.SIZES[f"internimage_{letter}"]._replace(**shrunk)
        )


def checkpoint(letter, path, config=CONFIG):
    torch.manual_seed(0)
    state = {
        name: random_like(name, torch.empty(shape)) for name, shape in published.shapes(SMALL[letter], 3, 8).items()
    }
    torch.save(
        {"meta": {"CLASSES": tuple(CLASSES), "config": config, "best": np.float64(0.5)}, "state_dict": state}, path
    )
    return state


@torch.no_grad()
def scores(state, letter):
    """The head is transformers' port of mmsegmentation's."""
    pixels = torch.tensor(decode(stock_jpeg(), [view := View(width=100, height=50, resize="opencv")]).pixels(view))
    batch = (pixels.flip(2) - torch.tensor([103.5, 116.3, 123.7])) / torch.tensor([57.4, 57.1, 58.4])
    maps = [x.permute(2, 0, 1)[None] for x in published.backbone(state, SMALL[letter], batch.permute(2, 0, 1)[None])]
    head = UperNetHead(UperNetConfig(hidden_size=8, num_labels=3), [each.shape[1] for each in maps]).eval()
    for name, weight in head.state_dict().items():
        if weight.is_floating_point():
            weight.copy_(state["decode_head." + name.replace("batch_norm", "bn").replace("classifier", "conv_seg")])
    return head(maps)


@pytest.mark.parametrize("scale", [1.0, 2.0])
def test_dcnv3_equals_a_loop_over_its_definition(scale):
    torch.manual_seed(0)
    values, offsets, weights = torch.randn(2, 5, 7, 3, 4), 2 * torch.randn(2, 5, 7, 3, 9, 2), torch.rand(2, 5, 7, 3, 9)
    expected = published.dcnv3(values[1].flatten(2), offsets[1].flatten(2), weights[1].flatten(2), 3, scale)
    torch.testing.assert_close(
        internimage.deform(values, offsets, weights, scale)[1].flatten(2), expected, atol=1e-5, rtol=0
    )


@pytest.mark.parametrize("letter", published.SETTINGS)
def test_each_size_has_the_published_names_shapes_and_count(letter):
    settings, name = published.SETTINGS[letter], f"internimage_{letter}"
    plan = {"network": {"encoder": name, "stride": 32, "channels": 512}, "segmenter.head": "upernet"}
    with torch.device("meta"):
        network = build_network(recipe_for("segment").changed(plan | {"labels": ["Background", *range(149)]}), False)
    ours = {their_name(key): weight.shape for key, weight in network.named_parameters()}
    theirs = {key: shape for key, shape in published.shapes(settings, 150, 512).items() if "running" not in key}
    assert ours == {key: shape for key, shape in theirs.items() if not key.startswith("auxiliary")}
    millions = sum(map(math.prod, theirs.values())) / 1e6
    assert round(millions, -1 if letter == "h" else 0) == published.MILLIONS[letter]
    size = internimage.SIZES[name]
    assert (size.offset_scale, size.norms == "after") == (settings.offset_scale, settings.post_norm)


def test_a_checkpoint_of_the_largest_kind_serves(serve, tmp_path):
    state = checkpoint("h", path := tmp_path / "iter_1000.pth")
    assert_masks(serve(path, FACTS), scores(state, "h"))


@pytest.mark.parametrize("letter", ["t", "l"])
def test_the_other_kinds_of_block(tmp_path, letter):
    state = checkpoint(letter, path := tmp_path / "iter_1000.pth")
    np.testing.assert_allclose(in_its_library(path, FACTS)["scores"], scores(state, letter)[0], atol=1e-4)


@pytest.mark.parametrize(("config", "cause"), [(CONFIG + "offset_scale=2.0", "offset_scale=2.0"), ("", "normalise:")])
def test_other_settings_are_refused_and_missing_ones_asked_for(tmp_path, config, cause):
    checkpoint("t", path := tmp_path / "iter_1000.pth", config)
    with pytest.raises(WoodqcError, match=re.escape(cause)):
        in_its_library(path, FACTS)


def test_the_backbone_can_be_a_recipe_s_encoder(tmp_path):
    state = checkpoint("t", path := tmp_path / "weights.pth")
    recipe = recipe_for("segment").changed({"network.encoder": "small_t", "network.pretrained": str(path)})
    network = build_network(recipe, pretrained=True)
    offset = network.encoder.stages.levels[2].blocks[1].dcn.offset.weight
    assert torch.equal(offset, state["backbone.levels.2.blocks.1.dcn.offset.weight"])
    network.loss(network(255 * torch.rand(2, 48, 48, 3)), torch.randint(6, (2, 48, 48))).backward()
    assert offset.grad.abs().max() > 0
    assert recipe.method["network"]["pretrained"] == "weights.pth"


def test_the_opencv_resize_is_within_one_level_of_opencv_s():
    view = View(width=97, height=61, resize="opencv")
    expected = cv2.resize(np.asarray(photo()), view.size).astype(int)
    np.testing.assert_allclose(decode(stock_jpeg(), [view]).pixels(view), expected, atol=1)
