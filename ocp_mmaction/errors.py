"""The error that users can put right."""

from importlib.util import find_spec
from math import inf
from numbers import Integral


class InputError(ValueError):
    """A file or setting cannot be used. The message names it and the remedy.

    The command line prints these without a traceback.
    """

    def bare(self) -> "InputError":
        """The error, fit to be kept. Its traceback and causes would hold the clip's arrays and open files."""
        self.__cause__ = self.__context__ = None
        return self.with_traceback(None)


class TooFewTrajectoriesError(InputError):
    """The videos are too short or too still to fit a motion encoder on."""


class CannotStartError(RuntimeError):
    """A library does not import. mmengine would answer an `ImportError` with "set PYTHONPATH"."""

    def __init__(self, cause: ImportError) -> None:
        remedy = "See docs/install.md."
        if find_spec("mmcv") is None:
            remedy = 'This environment has no mmaction2 yet. Run: pip install "ocp_mmaction[mmaction2]"'
        elif any(library in str(cause) for library in ("libGL", "libglib", "libgthread", "libxcb", "cv2")):
            remedy = "Run: pip install --force-reinstall --no-deps opencv-contrib-python-headless"
        elif cause.name == "mmaction":
            remedy = "Run: pip install --no-deps mmaction2==1.2.0"
        super().__init__(f"ocp_mmaction cannot start: {cause}. {remedy}")


def checked_count(name: str, value: int, least: int = 1) -> int:
    """Return a setting that counts something as a plain int."""
    if isinstance(value, bool) or not isinstance(value, (int, Integral)) or value < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def checked_rate(name: str, value: float) -> float:
    """Return a setting that is a number of frames or steps a second."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < inf:
        raise InputError(f"{name} is {value!r}. Give a positive number such as 30.")
    return value


def checked_switch(name: str, value: bool) -> bool:
    """Return a setting that is on or off. Text such as "no" would pass for on."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return value
