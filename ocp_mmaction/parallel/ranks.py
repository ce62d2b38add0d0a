"""Sharing long work among the ranks of `torch.distributed`. Without it there is one rank."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import lru_cache
from typing import Any, TypeVar

from torch import distributed

from ocp_mmaction.errors import InputError

Item = TypeVar("Item")


def _is_distributed() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def is_first_rank() -> bool:
    """Whether this is the process that prints and fits."""
    return not _is_distributed() or distributed.get_rank() == 0


def own_share(items: Sequence[Item]) -> Sequence[Item]:
    """This rank's part of a list that all ranks hold."""
    return items[distributed.get_rank() :: distributed.get_world_size()] if _is_distributed() else items


@lru_cache(maxsize=1)
def _patient_group(world: object) -> Any:
    """The default group gives up after minutes, and a rank may wait hours for another's videos."""
    return distributed.new_group(backend="gloo", timeout=timedelta(days=30))


def from_all_ranks(own: list[Item]) -> list[Item]:
    """Join every rank's list, waiting as long as it takes."""
    if not _is_distributed():
        return own
    lists: list[Any] = [None] * distributed.get_world_size()
    distributed.all_gather_object(lists, own, _patient_group(distributed.group.WORLD))
    return [item for each in lists for item in each]


def from_first_rank(work: Callable[[], Item]) -> Item:
    """Do something on one rank, and give all of them its result or its `InputError`."""
    own: list[Item | InputError] = []
    if is_first_rank():
        try:
            own.append(work())
        except InputError as error:
            own.append(error)
    [outcome] = from_all_ranks(own)
    if isinstance(outcome, InputError):
        raise outcome
    return outcome
