"""A recipe: everything but the photos that decides what a training run makes."""

import itertools
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, PositiveInt, ValidationError, field_validator, model_validator

from woodqc.documents import Document, explain
from woodqc.inspection.subject import Subject

Link = Literal["logit", "probit", "cloglog"]
Loss = Literal["cross-entropy", "linear-kappa", "quadratic-kappa", "mse", "mae"]

_MOST_CANDIDATES = 1000


class Network(Document):
    encoder: str = "resnet18.a1_in1k"
    pretrained: bool | str = True
    """Or the path of the weights, which InternImage needs."""
    start_from: str | None = None
    """A run, by its path from the folder that holds this one. Its encoder is taken, and its head where that fits."""
    stride: Literal[16, 32] = 16
    """Where the encoder is cut off. Wood defects are local, and the last stage holds most of the weights."""
    widths: tuple[PositiveInt, ...] = ()
    """Narrow a ResNet to these channels, at strides 4, 8 and so on."""
    frozen_to: Literal[0, 4, 8, 16, 32] = 0
    """The encoder keeps its weights up to this stride."""
    channels: int = Field(64, ge=4, le=1024)
    """The width of the grader's evidence, or of the segmenter's feature pyramid."""


class Grader(Document):
    pooling: Literal["evidence", "mean", "flatten"] = "evidence"
    dense: tuple[PositiveInt, ...] = ()
    """The widths of the hidden layers that follow the pooling."""
    dropout: float = Field(0, ge=0, lt=1)
    head: Literal["clm", "nominal", "obd"] = "clm"
    link: Link = "logit"
    formulation: Literal["A", "B", "C"] = "A"
    """A learns slope and thresholds. B fixes both. C fixes the slope."""
    slope: float = Field(1, gt=0)
    loss: Loss = "cross-entropy"

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.head != "clm" and (self.link, self.formulation, self.slope) != ("logit", "A", 1):
            raise ValueError('`link`, `formulation` and `slope` belong to head = "clm"; remove them')
        if self.loss in ("mse", "mae") and self.head != "obd":
            raise ValueError(f'the loss "{self.loss}" belongs to head = "obd"')
        if self.dropout and not self.dense:
            raise ValueError("`dropout` follows the first hidden layer; add `dense`, or remove it")
        return self


class Segmenter(Document):
    head: Literal["light", "upernet"] = "light"
    dice_memory: float = Field(0.95, ge=0, lt=1)
    """How much of its sums the Dice loss carries from one batch to the next."""
    sound_bias: float = 0
    """Added to the score of sound wood once trained: patches around defects make defects seem common."""


class Patches(Document):
    """Train a segmenter on small squares. Defects fill little of a photo, so it learns much sooner."""

    size: int = Field(128, ge=32)
    on_defects: float = Field(0.6, ge=0, le=1)
    """The fraction that is cut around a defect. The others lie anywhere."""
    stretch: float = Field(1, ge=1, le=2)
    """Each side is stretched or squeezed by up to this factor."""


class Training(Document):
    epochs: int = Field(15, ge=1)
    batch_size: int = Field(16, ge=2)
    learning_rate: float = Field(2e-3, gt=0)
    encoder_rate: float = Field(1.0, gt=0, le=1)
    """The encoder's learning rate, as a fraction of `learning_rate`."""
    schedule: Literal["one-cycle", "constant"] = "one-cycle"
    weight_decay: float = Field(0.01, ge=0)
    averaging: float = Field(0, ge=0, lt=1)
    """Keep a moving average of the weights, which holds on to this much of itself at each step."""
    flips: Literal["both", "horizontal", "none"] = "both"
    colour_jitter: float = Field(0.15, ge=0, lt=1)
    balanced: bool = False
    """Draw each grade equally often."""
    validate_every: int = Field(1, ge=1)
    monitor: Literal["figure", "loss"] = "figure"
    """What on `val` chooses the best epoch: QWK or mean IoU, or the loss."""
    patience: PositiveInt | None = None
    """Stop once the best epoch lies this many back."""
    seed: int = Field(0, ge=0)
    patches: Patches | None = None


class Teacher(Document):
    """Labels the photos that have no label."""

    model: Path
    """A model file, a run's folder, or another library's checkpoint."""
    describe: Path | None = None


class Recipe(Subject):
    network: Network = Network()
    grader: Grader = Grader()
    segmenter: Segmenter = Segmenter()
    training: Training = Training()
    teacher: Teacher | None = None
    search: dict[str, list[JsonValue]] = Field(default_factory=dict)
    """The values to try for each of some keys, such as `training.learning_rate`."""

    @property
    def method(self) -> dict[str, Any]:
        """All that this recipe adds to its subject. A model file is passed on, so paths are cut to their names."""
        head = "grader" if self.task == "grade" else "segmenter"
        method = self.model_dump(mode="json", include={"network", head, "training"})
        for key in ("pretrained", "start_from"):
            if isinstance(path := method["network"][key], str):
                method["network"][key] = Path(path).name
        return method | ({"teacher": {"model": self.teacher.model.name}} if self.teacher else {})

    @property
    def encoder_is_frozen(self) -> bool:
        return self.network.frozen_to == self.network.stride

    def changed(self, changes: dict[str, Any]) -> "Recipe":
        """A copy with new values for dotted keys."""
        content = self.model_dump()
        for key, value in changes.items():
            *tables, last = key.split(".")
            table = content
            for name in tables:
                if not isinstance(table.get(name), dict):
                    table[name] = {}
                table = table[name]
            table[last] = value
        return Recipe.model_validate(content)

    def grid(self) -> list[dict[str, JsonValue]]:
        return [dict(zip(self.search, values, strict=True)) for values in itertools.product(*self.search.values())]

    @field_validator("search", mode="before")
    @classmethod
    def _dotted(cls, table: Any) -> Any:
        """TOML reads `training.seed = [0, 1]` as a table within a table."""
        if not isinstance(table, dict):
            return table
        flat: dict[str, Any] = {}
        for key, value in table.items():
            inner = cls._dotted(value)
            flat |= {f"{key}.{name}": row for name, row in inner.items()} if isinstance(inner, dict) else {key: value}
        return flat

    @model_validator(mode="after")
    def _fits_the_task(self) -> Self:
        training = self.training
        if self.task == "grade" and (training.patches or self.segmenter != Segmenter()):
            raise ValueError("a grade belongs to the whole photo; remove [training.patches] and [segmenter]")
        if self.task == "segment" and (training.balanced or self.grader != Grader()):
            raise ValueError("`training.balanced` and [grader] are for graders; remove them")
        if training.patches and training.patches.size > min(self.view.size):
            raise ValueError(f"training.patches.size can be at most {min(self.view.size)}, the view's shorter side")
        if self.network.frozen_to > self.network.stride:
            raise ValueError(f"network.frozen_to can be at most {self.network.stride}, the encoder's stride")
        if len(self.network.widths) not in (0, stages := self.network.stride.bit_length() - 2):
            raise ValueError(f"network.widths needs {stages} numbers, one for each stride from 4 on")
        return self

    @model_validator(mode="after")
    def _search_is_sound(self) -> Self:
        count = 1
        for key, values in self.search.items():
            if key.split(".")[0] not in ("network", "grader", "segmenter", "training") or not values:
                raise ValueError(f"search: give '{key}' a list of values, and name it like training.learning_rate")
            count *= len(values)
        if count > _MOST_CANDIDATES:
            raise ValueError(f"search: {count} candidates are over the limit of {_MOST_CANDIDATES}; try fewer values")
        for point in self.grid() if self.search else []:
            try:
                self.changed(point | {"search": {}})
            except ValidationError as error:
                raise ValueError(f"search: with {point}: {explain(error).strip()}") from error
        return self
