"""Keeping several sets of named arrays in one flat file or state dict."""

from collections.abc import Mapping
from typing import TypeVar

Array = TypeVar("Array")


def with_prefix(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Nest named arrays under a name, which may be empty, or end in a dot as PyTorch's prefixes do."""
    return {_start(prefix) + name: array for name, array in arrays.items()}


def under_prefix(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The arrays nested under a name."""
    start = _start(prefix)
    return {name.removeprefix(start): arrays[name] for name in arrays if name.startswith(start)}


def _start(prefix: str) -> str:
    return prefix and f"{prefix.removesuffix('.')}."
