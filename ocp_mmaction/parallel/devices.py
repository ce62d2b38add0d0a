"""Choosing the device that networks run on."""

import torch

from ocp_mmaction.errors import InputError


def choose_device(wanted: str | torch.device | None = None) -> torch.device:
    """The device that was asked for, or else this rank's GPU where there is one, or else the CPU.

    A GPU comes with its number, because worker threads do not inherit the rank's current one.
    """
    if wanted is None:
        wanted = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=wanted).device
    except (RuntimeError, AssertionError, ImportError) as error:  # by the kind of device
        reason = str(error).splitlines()[0].split(". ")[0]
        raise InputError(
            f"Cannot use the device {str(wanted)!r} ({reason}). Choose cpu, or a GPU of this machine."
        ) from error
