"""What a checkpoint does not record about itself. Nothing here is ever guessed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

import numpy as np
import torch
from pydantic import Field, PositiveFloat, ValidationError, field_validator
from torch import Tensor, nn

from woodqc.documents import Document, Label, explain
from woodqc.errors import WoodqcError, listed
from woodqc.inspection.photo import Pixels
from woodqc.inspection.subject import Masks, Name, Origin, Subject, Task
from woodqc.inspection.view import Crop
from woodqc_models.export.source import Source
from woodqc_models.networks.encoder import Encoder
from woodqc_models.recipe import Link

Answer = TypeVar("Answer")

_PRESETS = {
    "imagenet": {"colours": "rgb", "values": "0-1", "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]},
    "caffe": {"colours": "bgr", "values": "0-255", "mean": [103.939, 116.779, 123.68], "std": [1, 1, 1]},
}
_ALWAYS = ("name", "task", "labels", "width", "height", "resize", "normalise")
_FOR_MASKS = ("background", "sound")
_OPTIONAL = ("crop", "source", "unscored", "severity", "masks")
_HINTS = {
    "name": "the model's name, in lower case",
    "task": '"grade" or "segment"',
    "labels": "the grades in their order, or the classes by id",
    "background": 'the class of all that is not wood, or "" if there is none',
    "sound": "the class of sound wood",
    "width": "of the network's input; the grading paper's is 470",
    "height": "the grading paper's is 270",
    "resize": '"nearest" (Keras), "bilinear" or "bicubic" (Pillow, torchvision), or "opencv" (albumentations)',
    "normalise": '"imagenet", "caffe" (the grading paper), or { colours = "rgb", values = "0-1", mean = [], std = [] }',
    "link": '"logit", "probit" or "cloglog"',
    "min_distance": "what the CLM layer added to each step between thresholds; often 0",
    "slope": 'a fixed number, 1 for none; "learned" if the layer used its `slope` weight; or "tau"',
    "encoder": 'such as "timm/resnet18" or "torchvision/resnet18"; for segmentation_models.pytorch, "resnet18"',
    "architecture": 'the class, such as "Unet"',
    "head": 'the layers after the encoder, in order, such as ["fc.0", "relu", "fc.2"]',
    "layout": '"nchw" or "nhwc"',
    "output": "the name of the output to use",
    "gives": '"logits", "probabilities", or "ids" for a mask of class ids',
}


class Normalisation(Document):
    colours: Literal["rgb", "bgr"]
    values: Literal["0-1", "0-255"]
    """What the pixels run from and to, before `mean` is taken off. It and `std` are in the order of `colours`."""
    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]

    @property
    def channels(self) -> list[int]:
        return [0, 1, 2] if self.colours == "rgb" else [2, 1, 0]

    @property
    def in_bytes(self) -> Tensor:
        """The mean and the spread, for pixels from 0 to 255."""
        return torch.tensor([self.mean, self.std]) * (255 if self.values == "0-1" else 1)

    def __call__(self, pixels: Tensor) -> Tensor:
        """From batch x height x width x RGB to what the network takes, channels first."""
        mean, std = self.in_bytes.to(pixels.device)
        ordered = pixels.float() if self.colours == "rgb" else pixels.float().flip(3)
        return ordered.sub(mean).div(std).permute(0, 3, 1, 2)

    @torch.no_grad()
    def build_into(self, encoder: Encoder) -> None:
        """Our encoders take RGB, so one that learned from BGR has its first weights turned round."""
        encoder.mean[:], encoder.std[:] = self.in_bytes[:, self.channels]
        first = next(module for module in encoder.modules() if isinstance(module, nn.Conv2d))
        first.weight.copy_(first.weight[:, self.channels])


class Description(Document):
    name: Name | None = None
    task: Task | None = None
    labels: tuple[Label, ...] | None = None
    background: Label | None = None
    sound: Label | None = None
    unscored: tuple[Label, ...] = ()
    severity: dict[Label, float] | None = None
    masks: Masks = Masks()
    source: Origin = Origin()

    width: int | None = None
    height: int | None = None
    crop: Crop = Crop()
    resize: Literal["nearest", "bilinear", "bicubic", "opencv"] | None = None
    normalise: Normalisation | None = None

    weights: str | None = None
    leave_out: tuple[str, ...] = ()
    encoder: str | None = None
    architecture: str | None = None
    head: tuple[str, ...] | None = None
    link: Link | None = None
    min_distance: float | None = Field(None, ge=0)
    slope: PositiveFloat | Literal["learned", "tau"] | None = None
    thresholds: tuple[float, ...] | None = None
    layout: Literal["nchw", "nhwc"] | None = None
    output: str | None = None
    gives: Literal["logits", "probabilities", "ids"] | None = None
    order: tuple[Label, ...] | None = None

    @field_validator("normalise", mode="before")
    @classmethod
    def _preset(cls, value: Any) -> Any:
        if isinstance(value, str) and value.casefold() not in _PRESETS:
            raise ValueError(f"choose from {listed(_PRESETS)}, or give colours, values, mean and std")
        return _PRESETS[value.casefold()] if isinstance(value, str) else value

    def completed(self, kind: str, recorded: dict[str, Any], needs: list[str], may_have: list[str]) -> "Completed":
        """Filled in with what the checkpoint records. All that is still lacking is asked for at once."""
        known = {key: value for key, value in recorded.items() if value is not None}
        self._refuse_contradictions(known)
        stated = self.model_dump(exclude_unset=True)
        needed = [*_ALWAYS, *(_FOR_MASKS if (known | stated).get("task") == "segment" else ()), *needs]
        if lacking := [f"  {key}: {_HINTS[key]}" for key in needed if key not in known | stated]:
            intro = f"This is {kind}. State what it does not record in a TOML file, and name that with --describe:"
            raise WoodqcError("\n".join([intro, *lacking]))
        if needless := [key for key in stated if key not in (*needed, *_OPTIONAL, *may_have)]:
            raise WoodqcError(
                f"This is {kind}, for which the description's {listed(needless)} means nothing. Remove it."
            )
        try:
            return Completed.of(Description.model_validate(known | stated), kind)
        except ValidationError as error:
            raise WoodqcError(f"The description needs mending:\n{explain(error)}") from error

    def _refuse_contradictions(self, known: dict[str, Any]) -> None:
        """Labels may be renamed, but not moved: the outputs stay where they are."""
        if self.task and known.get("task", self.task) != self.task:
            raise WoodqcError(f"The checkpoint is made to {known['task']}. Remove `task` from the description.")
        theirs = list(known.get("labels", []))
        moved = [
            label for index, label in enumerate(self.labels or ()) if label in theirs and theirs.index(label) != index
        ]
        if moved:
            raise WoodqcError(f"The checkpoint's labels are {listed(theirs)}. List {listed(moved)} in that order.")


@dataclass(frozen=True)
class Completed:
    facts: Description
    subject: Subject
    normalise: Normalisation
    method: dict[str, Any]

    @classmethod
    def of(cls, facts: Description, kind: str) -> Self:
        view = facts.model_dump(include={"width", "height", "crop", "resize"})
        content = facts.model_dump(include=set(Subject.model_fields)) | {
            "view": view,
            "background": facts.background or None,
        }
        assert facts.normalise
        method = facts.model_dump(mode="json", exclude_unset=True, exclude={*Subject.model_fields, *view})
        return cls(facts, Subject.model_validate(content), facts.normalise, {"converted_from": kind} | method)

    def source(self, module: nn.Module) -> Source:
        source = Source.of_module(module, self.subject, self.method)
        self.tried(source.run)
        return source

    def tried(self, run: Callable[[Pixels], Answer]) -> Answer:
        """The answer for a grey photo. Many networks take only certain sizes."""
        width, height = self.subject.view.size
        try:
            return run(np.full((height, width, 3), 128, np.uint8))
        except Exception as error:  # Each library has its own.
            raise WoodqcError(
                f"The network fails on {width} x {height} pixels. Check the description. {error}"
            ) from error

    def check_count(self, output_count: int) -> None:
        if output_count != len(self.subject.labels):
            raise WoodqcError(
                f"The checkpoint has {output_count} classes, but `labels` names {len(self.subject.labels)}."
            )
