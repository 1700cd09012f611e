"""A quick start for the function app, which owns its process."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def hurried_imports() -> Iterator[None]:
    """Imports make many objects and little garbage, so the collector would go through them again and again in vain."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # It would look for them in every installed package.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's would spin at the start, and our products are small.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
