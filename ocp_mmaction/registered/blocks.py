"""Telling what a block of a config would build, without building it."""

from collections.abc import Iterator
from typing import Any

from mmengine.registry import Registry


def is_of_type(block: Any, registry: Registry, *classes: type) -> bool:
    """Whether its `type`, a class or a name with or without a scope, is or extends one of these."""
    kind = block.get("type") if isinstance(block, dict) else None
    if isinstance(kind, str):
        kind = registry.module_dict.get(kind.rpartition(".")[2])
    return isinstance(kind, type) and issubclass(kind, classes)


def datasets_in(block: Any) -> Iterator[dict[str, Any]]:
    """A loader or dataset, and every dataset that it wraps."""
    if isinstance(block, dict):
        yield block
        for inner in (block.get("dataset"), *block.get("datasets", ())):
            yield from datasets_in(inner)
