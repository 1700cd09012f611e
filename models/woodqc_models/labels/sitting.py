"""A person's choices between masks: each is saved at once, and together they make a version of the data set."""

import threading
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw
from pydantic import BaseModel
from skimage.segmentation import find_boundaries

from woodqc.files import write_whole
from woodqc.inspection import pictures
from woodqc.inspection.photo import decode
from woodqc.inspection.subject import Masks, Subject
from woodqc.inspection.view import View
from woodqc.web import choosing
from woodqc_models.data.masks import layers_of
from woodqc_models.labels.labelset import LabelSet
from woodqc_models.labels.questions import Question, drawn_ids

_ON_SCREEN = View(width=900, height=300)
_FRAME = 12


class _Choice(BaseModel):
    meaning: str
    by: str


class _Choices(BaseModel):
    format_version: int = 1
    made: dict[str, _Choice] = {}


class Sitting:
    def __init__(self, topic: str, questions: Sequence[Question], labels: LabelSet, subject: Subject) -> None:
        self._topic, self._labels, self._subject = topic, labels, subject
        self._questions = {question.id: question for question in questions}
        self._file, self._lock, self.finished = labels.folder / "choices.json", threading.Lock(), threading.Event()
        self._choices = _Choices.model_validate_json(self._file.read_bytes()) if self._file.exists() else _Choices()
        # For its colours, each drawn class counts as a label.
        plain = {"labels": subject.drawn, "sound": subject.labels[subject.wood_ids[0]], "masks": Masks()}
        self._shown, self._outcome = subject.model_copy(update=plain), ""

    def overview(self) -> choosing.Overview:
        pairs = [
            choosing.Pair(
                id=each.id,
                name=each.sample.row.get("name") or each.sample.row["image"],
                captions=[option.caption for option in each.options],
                chosen=self._chosen(each),
            )
            for each in self._questions.values()
        ]
        defects = [self._shown.labels[index] for index in self._shown.defect_ids]
        colours = {label: pictures.as_css(pictures.defect_colour(rank)) for rank, label in enumerate(defects)}
        return choosing.Overview(question=self._topic, colours=colours, pairs=pairs)

    def __contains__(self, pair: str) -> bool:
        return pair in self._questions and not self.finished.is_set()

    def picture(self, pair: str, side: int | None) -> bytes:
        question = self._questions[pair]
        sample = question.sample
        picture = pictures.preview(decode(sample.photo.read_bytes(), [_ON_SCREEN]))
        if side is not None:
            ids = question.options[side].change(drawn_ids(sample, self._subject))
            picture = pictures.overlay(picture, ids, self._shown)
            if self._shown.background:  # The wood's outline is chosen too, so it must show.
                outside = Image.fromarray(ids == self._shown.outside_id).resize(picture.size)
                outline = find_boundaries(np.asarray(outside), mode="inner")
                picture.paste("white", mask=Image.fromarray(outline))
        if question.focus:
            box = np.array(question.focus) * picture.width / sample.size[0] + _FRAME * np.array([-1, -1, 1, 1])
            ImageDraw.Draw(picture).rectangle(box.tolist(), outline="white", width=2)
        return pictures.jpeg(picture)

    def choose(self, pair: str, side: int, by: str) -> None:
        with self._lock, write_whole(self._file) as file:
            self._choices.made[pair] = _Choice(meaning=self._questions[pair].options[side].meaning, by=by)
            file.write(self._choices.model_dump_json().encode())

    def finish(self) -> str:
        with self._lock:
            self._outcome = self._outcome or self._apply()
            self.finished.set()
            return self._outcome

    def _chosen(self, question: Question) -> int | None:
        choice = self._choices.made.get(question.id)
        return [option.meaning for option in question.options].index(choice.meaning) if choice else None

    def _apply(self) -> str:
        answered = defaultdict(list)
        for question in self._questions.values():
            if (side := self._chosen(question)) is not None:
                answered[question.sample].append((question.options[side], self._choices.made[question.id]))
        for sample, answers in answered.items():
            ids = before = drawn_ids(sample, self._subject)
            for option, _ in answers:
                ids = option.change(ids)
            if (ids != before).any():
                credit = "; ".join(dict.fromkeys(f"{choice.meaning}, chosen by {choice.by}" for _, choice in answers))
                mask = self._labels.add_mask(layers_of(ids, self._subject.drawn, self._subject))
                self._labels[sample.content].update({"mask": mask, "mask by": f"choice of {credit}"})
        return self._labels.save()
