"""A graph in onnxruntime, and the test pattern that shows whether this CPU computes it rightly."""

import hashlib

import numpy as np
import onnxruntime

from woodqc.inspection.familiarity import Floats
from woodqc.inspection.photo import Pixels
from woodqc.inspection.view import Size

INPUT = "pixels"
ANSWER = {"grade": "probabilities", "segment": "scores"}
"""The output that each task needs. A graph also gives `embedding` and, where it can, `latent` and `saliency`."""

Outputs = dict[str, Floats]
"""One photo's outputs by name, without the batch axis."""


class Graph:
    def __init__(self, data: bytes, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        # Left alone, onnxruntime counts the host's cores and not our share, and spins on them when idle.
        # Spinning between the layers of one run is worth it: waking a thread takes as long as a small layer.
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.enable_mem_pattern = False  # It would take a second block of memory at the first photo, for no gain.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
        self._names = [output.name for output in self._session.get_outputs()]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def run(self, pixels: Pixels) -> Outputs:
        values = self._session.run(self._names, {INPUT: pixels[None]})
        return {name: value[0] for name, value in zip(self._names, values, strict=True)}

    def answer(self, size: Size) -> dict[str, list[float]]:
        """The outputs for the test pattern, with maps averaged so that a rounding step does not show."""
        return {
            name: np.ravel(value.mean((-2, -1)) if value.ndim > 1 else value).tolist()
            for name, value in self.run(_test_pattern(size)).items()
        }


def _test_pattern(size: Size) -> Pixels:
    """Blocks of noise over the whole range. A hash gives the same bytes in every version of every library."""
    width, height = size
    blocks = (height + 3) // 4, (width + 3) // 4, 3
    noise = np.frombuffer(hashlib.shake_256(b"woodqc").digest(int(np.prod(blocks))), np.uint8)
    return np.ascontiguousarray(noise.reshape(blocks).repeat(4, 0).repeat(4, 1)[:height, :width])
