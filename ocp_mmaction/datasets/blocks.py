"""Telling what a block of a config would build, without building it."""

from typing import Any

from mmengine.registry import Registry


def is_of_type(block: Any, registry: Registry, *classes: type) -> bool:
    """Whether its `type`, a class or a name with or without a scope, is or extends one of these."""
    kind = block.get("type") if isinstance(block, dict) else None
    if isinstance(kind, str):
        kind = registry.module_dict.get(kind.rpartition(".")[2])
    return isinstance(kind, type) and issubclass(kind, classes)
