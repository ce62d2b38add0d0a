"""Choosing the device that networks run on."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ocp_mmaction.errors import InputError

_requests: list[str | torch.device] = []  # the whole process's, since worker threads make networks too


@contextmanager
def default_device(wanted: str | torch.device | None) -> Iterator[None]:
    """Within the block, whatever names no device runs on this one. None changes nothing."""
    if wanted is None:
        yield
        return
    choose_device(wanted)  # refuses before any work is done
    _requests.append(wanted)
    try:
        yield
    finally:
        _requests.pop()


@contextmanager
def one_thread() -> Iterator[None]:
    """For steps too small to share: more threads would only spin, and their number change the result."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def requested_device() -> torch.device | None:
    """That of the innermost `default_device` block, if there is one."""
    return torch.device(_requests[-1]) if _requests else None


def choose_device(wanted: str | torch.device | None = None) -> torch.device:
    """The device that was asked for, or else this rank's GPU where there is one, or else the CPU.

    A GPU comes with its number, because worker threads do not inherit the rank's current one.
    """
    if wanted is None:
        wanted = requested_device() or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=wanted).device
    except (RuntimeError, AssertionError, ImportError) as error:  # by the kind of device
        reason = str(error).splitlines()[0].split(". ")[0]
        raise InputError(
            f"Cannot use the device {str(wanted)!r} ({reason}). Choose cpu, or a GPU of this machine."
        ) from error
