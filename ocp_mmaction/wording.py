"""Counts and lists, as messages give them."""

from collections.abc import Sequence


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 clip" and "1,200 clips"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def some(items: Sequence[object], most: int = 3) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(map(str, items[:most]))
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown
