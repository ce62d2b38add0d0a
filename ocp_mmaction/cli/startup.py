"""Starting a command sooner."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def starting_up() -> Iterator[None]:
    """Hide what the block loads from the garbage collector, whose passes over it are a third of start-up."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
