"""What a model is about. A recipe states it, and the model file carries it on."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, model_validator

from woodqc.documents import Document, Label
from woodqc.errors import listed
from woodqc.inspection.view import View
from woodqc.names import check_name

Name = Annotated[str, AfterValidator(check_name)]
Task = Literal["grade", "segment"]

_PAPER_SEVERITY = {"Rot": 2.0, "Ingrowth/Crack": 1.0}


class Origin(Document):
    """Where the training photos came from."""

    credit: str = ""
    licence: str = ""
    rendered: bool = False


class Masks(Document):
    """How label masks are prepared, for training and for scoring alike."""

    drawn: tuple[Label, ...] = Field((), max_length=255)
    """The classes in the mask files, by id, where they are not the labels."""
    hierarchy: tuple[Label, ...] = ()
    """Which of two overlapping defects a pixel keeps: the earlier."""
    cast: dict[Label, Label] = Field(default={})
    ignore: tuple[Label, ...] = ()
    smallest: int = Field(0, ge=0)
    """Specks and holes of fewer pixels are removed."""


class Subject(Document):
    name: Name
    task: Task
    labels: tuple[Label, ...] = Field(min_length=2, max_length=255)
    """Grades in their order, or classes by mask id."""
    background: Label | None = None
    """The class of all that is not wood, if the masks have one."""
    sound: Label | None = None
    """The class of sound wood, if not the first that is no background."""
    unscored: tuple[Label, ...] = ()
    """Classes too rare to count in the mean IoU."""
    severity: dict[Label, NonNegativeFloat] | None = None
    """The weight of each class's F1 in the ModelScore, if not the rot paper's."""
    masks: Masks = Masks()
    view: View
    source: Origin = Origin()

    @model_validator(mode="after")
    def _labels_agree(self) -> Self:
        if len({label.casefold() for label in self.labels}) < len(self.labels):
            raise ValueError(f"labels must differ from each other: {listed(self.labels)}")
        named = [
            label
            for label in (self.background, self.sound, *self.unscored, *(self.severity or ()))
            if label is not None
        ]
        if self.task == "grade" and (named or self.masks != Masks()):
            raise ValueError(
                "`background`, `sound`, `unscored`, `severity` and [masks] are for segmenters; remove them"
            )
        if unknown := [label for label in named if label not in self.labels]:
            raise ValueError(f"unknown label {listed(unknown)}; choose from {listed(self.labels)}")
        if self.sound and self.sound == self.background:
            raise ValueError("`sound` and `background` must be two classes")
        if self.task == "segment" and not self.scored_ids:
            raise ValueError("labels must name sound wood, and after it at least one defect that is scored")
        return self

    @model_validator(mode="after")
    def _masks_become_labels(self) -> Self:
        masks = self.masks
        plain = [self.labels[self.outside_id], self.labels[self.wood_ids[0]]]
        if unknown := [
            name for name in (*plain, *masks.hierarchy, *masks.cast, *masks.ignore) if name not in self.drawn
        ]:
            raise ValueError(f"masks: {listed(unknown)} is not among the drawn classes {listed(self.drawn)}")
        if both := [name for name in masks.ignore if name in masks.cast]:
            raise ValueError(f"masks: {listed(both)} is both cast and ignored; choose one")
        kept = [masks.cast.get(name, name) for name in self.drawn if name not in masks.ignore]
        if lost := [name for name in kept if name not in self.labels]:
            raise ValueError(f"masks: {listed(lost)} is no label; add it to `labels`, cast it to one, or ignore it")
        return self

    @property
    def drawn(self) -> tuple[str, ...]:
        return self.masks.drawn or self.labels

    def severity_of(self, label: str) -> float:
        return (_PAPER_SEVERITY if self.severity is None else self.severity).get(label, 0)

    @property
    def wood_ids(self) -> list[int]:
        """Sound wood, and then the defects."""
        wood = [index for index, label in enumerate(self.labels) if label != self.background]
        return sorted(wood, key=lambda index: self.labels[index] != self.sound)

    @property
    def defect_ids(self) -> list[int]:
        return self.wood_ids[1:]

    @property
    def outside_id(self) -> int:
        """What a mask holds outside the crop: background, or else sound wood."""
        return self.wood_ids[0] if self.background is None else self.labels.index(self.background)

    @property
    def unscored_ids(self) -> list[int]:
        return [self.labels.index(label) for label in self.unscored]

    @property
    def scored_ids(self) -> list[int]:
        return [index for index in self.defect_ids if index not in self.unscored_ids]
