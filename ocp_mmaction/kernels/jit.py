"""The decorator that compiles a kernel, and caches it on disk under a digest of all its sources.

numba notices a change only in a kernel's own file, though the machine code also holds the subroutines,
vector operations and constants that the file imports. It names a cache entry after the function's
`__qualname__`, so with the digest in that name, changed sources never meet the old entry.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_ROOT = Path(__file__).parents[2]
# The one form in which kernels import from the package, as a test checks. Parsing would slow start-up.
_IMPORT = re.compile(rb"^from (ocp_mmaction\.[\w.]+) import", re.MULTILINE)

# Called only by kernels, which carry it into their own cache entry.
subroutine = njit(error_model="numpy")


class _Cache(FunctionCache):
    """numba's own loads its whole compiler and SciPy first, which machine code from disk has no use for."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Callable[..., Any], *, fastmath: bool = False) -> Any:
    """Compile a function on its first call. It runs without the GIL, and divides by zero as NumPy does."""
    function.__qualname__ += f"_{_digest(function.__module__)}"
    compiled: Any = njit(function, nogil=True, error_model="numpy", fastmath=fastmath)
    # If no cache folder can be written, each process compiles for itself.
    with suppress(RuntimeError):
        compiled._cache = _Cache(function)
    return compiled


def sources_of(module: str) -> dict[str, bytes]:
    """The text of a module, and of all that it imports from the package, directly or not."""
    sources: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name], imported = _read(name)
            waiting += imported
    return sources


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    path = _ROOT.joinpath(*module.split("."))
    text = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()
    return text, [name.decode() for name in _IMPORT.findall(text)]


@cache
def _digest(module: str) -> str:
    return hashlib.sha256(b"".join(sources_of(module).values())).hexdigest()[:12]
