"""A mask as a PNG file. Pillow's encoder takes ten times as long, however little it compresses."""

import io
import struct

import numpy as np
from isal import isal_zlib
from PIL.PngImagePlugin import putchunk

from woodqc.inspection.photo import Pixels

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_BITS, _INDEXED = 8, 3


def indexed_png(ids: Pixels, palette: bytes, opacities: bytes = b"") -> bytes:
    """`palette` has red, green and blue for each id."""
    height, width = ids.shape
    rows = np.pad(ids, ((0, 0), (1, 0)))  # Each starts with its filter, and 0 is none.
    chunks = {
        b"IHDR": struct.pack(">IIBBxxx", width, height, _BITS, _INDEXED),
        b"PLTE": palette,
        **({b"tRNS": opacities} if opacities else {}),
        b"IDAT": isal_zlib.compress(np.ascontiguousarray(rows).data, 1),
        b"IEND": b"",
    }
    file = io.BytesIO()
    file.write(_SIGNATURE)
    for kind, content in chunks.items():
        putchunk(file, kind, content)
    return file.getvalue()
