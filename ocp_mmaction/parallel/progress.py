"""Telling the user how a long job is going, on standard error, from one rank."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress, TextColumn

from ocp_mmaction.parallel.ranks import is_first_rank

Item = TypeVar("Item")


def say(message: str) -> None:
    """Print a line."""
    if is_first_rank():
        Console(stderr=True).out(message, highlight=False)


def with_progress(
    items: Iterable[Item], total: int, what: str, *, work: Sequence[int] = ()
) -> Iterator[Item]:
    """Pass items through, under a progress bar. A log file gets a line for each tenth instead.

    Args:
        items: What is counted.
        total: How many there are.
        what: The bar's title.
        work: How much each item takes, in about their order, if they differ.
    """
    console, work = Console(stderr=True), work or [1] * total
    columns = (*Progress.get_default_columns(), TextColumn(f"{{task.fields[count]}}/{total}"))
    with Progress(*columns, console=console, disable=not (total and is_first_rank())) as bar:
        task = bar.add_task(what, total=sum(work), count=0)
        for count, item in enumerate(items, start=1):
            yield item
            bar.update(task, advance=work[count - 1], count=count)
            if not console.is_terminal and count < total and count % max(50, total // 10) == 0:
                say(f"{what}: {count}/{total}")
