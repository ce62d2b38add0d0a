"""mmaction2's own training and testing scripts, which mim runs too."""

import runpy
import sys
from pathlib import Path
from typing import Literal

import mmaction

from ocp_mmaction.errors import InputError


def run_script(name: Literal["train", "test"]) -> None:
    """Run one on this process's arguments. What users can put right is a message, not a traceback."""
    script = Path(mmaction.__file__).parent / ".mim" / "tools" / f"{name}.py"
    try:
        runpy.run_path(str(script), run_name="__main__")
    except InputError as error:
        sys.exit(f"Error: {error}")
