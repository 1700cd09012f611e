"""Label Studio's brush masks: height x width x RGBA bytes, run-length coded bit by bit.

A header gives the number of values in 32 bits, their width less one in 5, and four widths of counts, less one, in
4 each. Then come blocks: a bit for "one value repeated", 2 bits to choose a width, the count less one, the values.
"""

import numpy as np

from woodqc.errors import WoodqcError
from woodqc.inspection.view import Size
from woodqc_models.data.masks import Layer

_COUNT_BITS = (3, 4, 8, 16)
_LONGEST_RUN = 1 << _COUNT_BITS[-1]


def encode(layer: Layer) -> list[int]:
    flat = layer.ravel()
    starts = np.flatnonzero(np.diff(flat, prepend=~flat[:1]))
    parts = [f"{4 * flat.size:032b}{7:05b}", *(f"{bits - 1:04b}" for bits in _COUNT_BITS)]
    for is_set, length in zip(flat[starts].tolist(), (4 * np.diff(starts, append=flat.size)).tolist(), strict=True):
        for done in range(0, length, _LONGEST_RUN):
            count = min(length - done, _LONGEST_RUN) - 1
            choice = next(index for index, bits in enumerate(_COUNT_BITS) if count < 1 << bits)
            parts.append(f"1{choice:02b}{count:0{_COUNT_BITS[choice]}b}{255 * is_set:08b}")
    packed: list[int] = np.packbits(np.frombuffer("".join(parts).encode(), np.uint8) & 1).tolist()
    return packed


def decode(code: list[int], size: Size) -> Layer:
    """The brush has a soft edge, which counts from half its strength."""
    bits, place = (np.unpackbits(np.array(code, np.uint8)) + ord("0")).tobytes(), 0

    def take(width: int) -> int:
        nonlocal place
        place += width
        if place > len(bits):
            raise WoodqcError("a brush mask is cut off. Export the project again.")
        return int(bits[place - width : place], 2)

    total, value_bits = take(32), take(5) + 1
    if total != 4 * size[0] * size[1] or value_bits > 8:
        raise WoodqcError(f"a brush mask was not drawn on {size[0]} x {size[1]} pixels, the size of its upright photo.")
    count_bits, values, done = [take(4) + 1 for _ in range(4)], np.zeros(total, np.uint8), 0
    while done < total:
        is_repeated, count = take(1), take(count_bits[take(2)]) + 1
        count = min(count, total - done)
        values[done : done + count] = take(value_bits) if is_repeated else [take(value_bits) for _ in range(count)]
        done += count
    alpha = values[3::4].reshape(size[::-1])
    return np.asarray(alpha > alpha.max() / 2)
