"""A mask as a PNG file. Pillow's encoder takes ten times as long, however little it compresses."""

import io
import struct

import numpy as np
from isal import isal_zlib
from PIL.PngImagePlugin import putchunk

from woodqc.inspection.photo import Pixels

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_BITS, _INDEXED = 8, 3
_ROWS_AT_ONCE = 128


def indexed_png(ids: Pixels, palette: bytes, opacities: bytes = b"") -> bytes:
    """`palette` has red, green and blue for each id."""
    height, width = ids.shape
    chunks = {
        b"IHDR": struct.pack(">IIBBxxx", width, height, _BITS, _INDEXED),
        b"PLTE": palette,
        **({b"tRNS": opacities} if opacities else {}),
        b"IDAT": _compressed(ids),
        b"IEND": b"",
    }
    file = io.BytesIO()
    file.write(_SIGNATURE)
    for kind, content in chunks.items():
        putchunk(file, kind, content)
    return file.getvalue()


def _compressed(ids: Pixels) -> bytes:
    """Each row starts with its filter, and 0 is none. Adding that a few rows at a time spares a copy of the mask."""
    band = np.zeros((_ROWS_AT_ONCE, 1 + ids.shape[1]), np.uint8)
    compressor, parts = isal_zlib.compressobj(1), []
    for start in range(0, len(ids), _ROWS_AT_ONCE):
        rows = ids[start : start + _ROWS_AT_ONCE]
        band[: len(rows), 1:] = rows
        parts.append(compressor.compress(band[: len(rows)].data))
    return b"".join([*parts, compressor.flush()])
