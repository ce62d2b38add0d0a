"""Telling the user how a long job is going, on standard error, from one rank."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ocp_mmaction.features.ranks import is_first_rank

Item = TypeVar("Item")


def say(message: str) -> None:
    """Print a line."""
    if is_first_rank():
        Console(stderr=True).out(message, highlight=False)


def with_progress(items: Iterable[Item], total: int, what: str) -> Iterator[Item]:
    """Pass items through, under a progress bar. A log file gets a line for each tenth instead."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, disable=not (total and is_first_rank())) as bar:
        for count, item in enumerate(bar.track(items, total, description=what), start=1):
            yield item
            if not console.is_terminal and count < total and count % max(50, total // 10) == 0:
                say(f"{what}: {count}/{total}")
