"""What a user would write in our place: Pillow, NumPy and a network, all at their default settings."""

import sys

import numpy as np
from PIL import Image

import woodqc  # noqa: F401 - turns off onnxruntime's telemetry

MEAN, STD = np.float32([123.675, 116.28, 103.53]), np.float32([58.395, 57.12, 57.375])
GRADE_SIZE, MASK_SIZE = (470, 270), (640, 480)


def on_onnxruntime(path):
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    return lambda batch: session.run(None, {"batch": batch})[0]


def on_openvino(path):
    sys.modules["openvino_telemetry"] = None  # It would report its import to Intel.
    import openvino

    model = openvino.compile_model(path, "CPU")
    return lambda batch: model(batch)[0]


def prepared(file, size):
    photo = Image.open(file).convert("RGB")
    pixels = (np.asarray(photo.resize(size, Image.Resampling.BILINEAR), np.float32) - MEAN) / STD
    return np.ascontiguousarray(pixels.transpose(2, 0, 1))[None], photo.size


def grade(network, file):
    return int(network(prepared(file, GRADE_SIZE)[0]).argmax())


def mask(network, file, target):
    """It enlarges the argmax, which is faster than enlarging the scores, and gives stepped edges."""
    batch, size = prepared(file, MASK_SIZE)
    ids = Image.fromarray(network(batch)[0].argmax(0).astype(np.uint8)).resize(size, Image.Resampling.NEAREST)
    ids.save(target)
    counts = np.bincount(np.asarray(ids).ravel())
    return (counts / counts.sum()).tolist()
