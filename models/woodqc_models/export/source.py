"""What a model file is made from, and is held against: a run's network, or another library's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from woodqc.inspection import pictures
from woodqc.inspection.grade import median_grade
from woodqc.inspection.photo import Pixels, decode
from woodqc.inspection.runtime import Outputs
from woodqc.inspection.subject import Subject
from woodqc_models.evaluation.predictions import Prediction
from woodqc_models.export.graph import fp32_graph
from woodqc_models.networks.build import Network, best_device
from woodqc_models.networks.poolings import mean_over_places
from woodqc_models.networks.pyramids import enlarge


@dataclass(frozen=True)
class Source:
    subject: Subject
    method: dict[str, Any]
    """The recipe or the description, for the file's provenance."""
    run: Callable[[Pixels], Outputs]
    """In the library that the weights were made for."""
    graph: Callable[[], onnx.ModelProto]
    weight_bytes: int
    learned_from: frozenset[str] = frozenset()

    @classmethod
    def of_module(cls, module: nn.Module, subject: Subject, method: dict[str, Any]) -> Self:
        """`module` takes a batch of pixels, and gives the model file's outputs by name."""

        @torch.no_grad()
        def run(pixels: Pixels) -> Outputs:
            device = best_device() if is_large else torch.device("cpu")
            outputs = module.to(device)(torch.tensor(pixels[None], device=device))
            return {name: value[0].cpu().numpy() for name, value in outputs.items()}

        size = sum(weight.nbytes for weight in module.eval().parameters())
        # A GPU rounds too coarsely for the gate. What is too large to export can only teach, and needs the speed.
        is_large = size > onnx.checker.MAXIMUM_PROTOBUF
        return cls(subject, method, run, lambda: fp32_graph(module, subject.view), size)

    @classmethod
    def of_network(cls, network: Network, subject: Subject, method: dict[str, Any]) -> Self:
        return cls.of_module(_Explained(network), subject, method)

    def predict(self, data: bytes) -> Prediction:
        view = self.subject.view
        photo = decode(data, [view])
        outputs, saliency = self.run(photo.pixels(view)), None
        if "saliency" in outputs:
            saliency = pictures.jpeg(pictures.saliency(pictures.preview(photo), outputs["saliency"], view.crop))
        if self.subject.task == "grade":
            probabilities = outputs["probabilities"]
            return Prediction(np.array(median_grade(probabilities), np.uint8), probabilities, saliency=saliency)
        left, top, right, bottom = view.crop.box(photo.size)
        scores = enlarge(torch.tensor(outputs["scores"][None]), (bottom - top, right - left))
        mask = np.full(photo.size[::-1], self.subject.outside_id, np.uint8)
        mask[top:bottom, left:right] = scores[0].max(0).indices
        return Prediction(mask, saliency=saliency)


class _Explained(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        stages = self.network.encoder(pixels)
        # Early stages describe texture and colour, which tell other material apart best.
        embedding = torch.cat([mean_over_places(stage.permute(0, 2, 3, 1)) for stage in stages[:3]], 1)
        return self.network.explain(stages) | {"embedding": embedding}
