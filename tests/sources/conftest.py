import io
from pathlib import Path

import numpy as np
import pytest
import tomli_w
import torch
from PIL import Image

from tests.harness.photos import stock_jpeg
from woodqc.inspection.inspect import inspect
from woodqc.inspection.line import Line, LoadedLine
from woodqc.inspection.model import load_model
from woodqc.inspection.photo import decode
from woodqc.inspection.result import photo_facts
from woodqc_models.sources.recognise import open_source

GRADES = ["1", "2-", "2", "10"]
CLASSES = ["Background", "Rot", "Crosscut"]
GRADER = {"name": "theirs", "labels": GRADES}
SEGMENTER = {"name": "theirs", "labels": CLASSES, "background": "Background", "sound": "Crosscut"}
IMAGENET = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def photo():
    return Image.open(io.BytesIO(stock_jpeg()))


def imagenet_batch(size, resample=Image.Resampling.BILINEAR):
    pixels = (np.asarray(photo().resize(size, resample), np.float32) / 255 - IMAGENET[0]) / IMAGENET[1]
    return torch.tensor(pixels).permute(2, 0, 1)[None]


def random_like(name, weight):
    """Of a size that neither dies out nor blows up over many layers."""
    noise = torch.randn(weight.shape)
    if weight.ndim > 1:
        return noise * weight[0].numel() ** -0.5
    return 1 + 0.1 * noise if name.endswith(("weight", "running_var")) else 0.2 * noise


@torch.no_grad()
def randomised(module):
    torch.manual_seed(0)
    for name, weight in module.state_dict().items():
        if weight.is_floating_point():
            weight.copy_(random_like(name, weight))
    return module.eval()


def described(path, description):
    file = Path(path).parent / "describe.toml"
    file.write_text(tomli_w.dumps(description))
    return file


def in_its_library(path, description):
    """The outputs of the converted network, before it is exported."""
    source = open_source(path, described(path, description))
    return source.run(decode(stock_jpeg(), [source.subject.view]).pixels(source.subject.view))


@pytest.fixture
def serve(woodqc, tmp_path):
    """Exports with the command, and gives the file's raw outputs and its inspection of the photo."""

    def run(path, description, *more):
        woodqc("export", path, *more, "--describe", described(path, description), "--out", "served.onnx")
        model, data = load_model((tmp_path / "served.onnx").read_bytes(), 1), stock_jpeg()
        roles = (model, None) if model.manifest.task == "grade" else (None, model)
        line, view = LoadedLine(Line(name="line", grader="any"), *roles), model.manifest.view
        return model.graph.run(decode(data, [view]).pixels(view)), inspect(
            data, photo_facts("a", len(data), data), line
        )

    return run


def assert_grades(inspection, expected):
    assert sorted(expected)[-2] > 0.02  # Or any large latent score would pass.
    np.testing.assert_allclose(list(inspection.result.grade.probabilities.values()), expected, atol=1e-4, rtol=0)


def assert_masks(served, scores):
    outputs, inspection = served
    np.testing.assert_allclose(outputs["scores"], scores[0], atol=1e-4, rtol=0)
    assert scores[0].std((1, 2)).min() > 3e-3
    expected = torch.nn.functional.interpolate(scores, (500, 1000), mode="bilinear")[0].argmax(0)
    mask = np.asarray(Image.open(io.BytesIO(inspection.pictures[inspection.result.defects.mask])))
    assert (mask == expected.numpy()).mean() > 0.999
