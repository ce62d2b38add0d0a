"""mmaction2's own scripts, which mim runs too."""

import runpy
import sys
from pathlib import Path
from typing import Literal

import mmaction

from ocp_mmaction.errors import InputError

# mmaction2 and mmengine refuse flags with plain exceptions, which are known here by a word of theirs.
_REFUSALS = {
    "VisualizationHook": "--show and --show-dir draw on a backbone's frames, and need a config with "
    "default_hooks.visualization. For a model on features, use `ocp predict CHECKPOINT CLIP --explain`.",
    "AmpOptimizerWrapper": "--amp needs a GPU, and so does a config's AmpOptimWrapper. Leave it out, or set "
    "optim_wrapper.type=OptimWrapper.",
    "pkl file": "--dump writes a pickle. Give a name that ends in .pkl.",
    "Unsupported format": "Give a checkpoint that ends in .pth, or a dump that ends in .pkl.",
}


def run_script(name: Literal["train", "test", "analysis_tools/confusion_matrix"]) -> None:
    """Run one on this process's arguments. What users can put right is a message, not a traceback."""
    script = Path(mmaction.__file__).parent / ".mim" / "tools" / f"{name}.py"
    try:
        runpy.run_path(str(script), run_name="__main__")
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except (AssertionError, TypeError) as error:
        for word, message in _REFUSALS.items():
            if word in str(error):
                sys.exit(f"Error: {message}")
        raise
