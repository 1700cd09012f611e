"""Which photos train, choose, calibrate and test. A group never spans two splits."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal

from woodqc.errors import WoodqcError

Split = Literal["train", "val", "calibration", "test"]

_HELD_OUT: tuple[Split, ...] = ("test", "val", "calibration")
_HELD_OUT_SHARE = 0.1
# A range needs 22 photos. Even a first small data set gives that many, if they are no more than this share of it.
_FOR_A_RANGE, _MOST_FOR_A_RANGE = 24, 0.15


def assign_splits(groups: Iterable[str], stated: Mapping[str, Split]) -> dict[str, Split]:
    """Give each group its split, from one entry of `groups` for each photo.

    Stated splits hold, and a group with none trains. A held-out split that nobody stated takes a tenth of
    the photos from `train`; `calibration` takes half of a stated `val` instead, where that has two groups.
    The draw depends on the groups' names alone, so that all models of a data set share their splits.
    """
    sizes = Counter(groups)
    order = sorted(sizes, key=lambda group: hashlib.sha256(group.encode()).digest())
    splits: dict[str, Split] = {group: stated.get(group, "train") for group in order}
    stated_val = [group for group in order if splits[group] == "val"]
    if "calibration" not in splits.values():
        splits.update(dict.fromkeys(stated_val[1::2], "calibration"))

    spare = [group for group in order if splits[group] == "train"]
    unfilled = [split for split in _HELD_OUT if split not in splits.values()]
    while unfilled and len(spare) > 1:
        split, wanted = unfilled.pop(0), _HELD_OUT_SHARE * sizes.total()
        if split == "calibration" and _MOST_FOR_A_RANGE * sizes.total() >= _FOR_A_RANGE:
            wanted = max(wanted, _FOR_A_RANGE)
        most = max(1, len(spare) - len(unfilled) - 1)  # Leave a group for each later split, and for training.
        taken: list[str] = []
        for group in spare:
            if sizes[group] <= 2 * wanted and len(taken) < most:
                taken.append(group)
                wanted -= sizes[group]
        splits.update(dict.fromkeys(taken or [min(spare, key=sizes.__getitem__)], split))
        spare = [group for group in spare if splits[group] == "train"]
    return splits


def lasting_split(group: str) -> Split:
    """For a data set that grows: a group's split depends on its name alone, whatever else comes or goes."""
    draw = int.from_bytes(hashlib.sha256(group.encode()).digest()[:4]) % 100
    return "test" if draw < 15 else "calibration" if draw < 30 else "val" if draw < 40 else "train"


def require_splits(present: Iterable[Split], needed: Iterable[Split]) -> None:
    have = set(present)
    if missing := [split for split in needed if split not in have]:
        raise WoodqcError(
            f"No photo is left for the split {' or '.join(missing)}. Add photos from more groups "
            "(four at the least), or change the `split` column."
        )
