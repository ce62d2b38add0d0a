"""mmaction2's confusion matrix: python tools/confusion_matrix.py CONFIG CHECKPOINT_OR_DUMP [--help]."""

import pickle
from typing import Any, BinaryIO

from matplotlib import rc_context
from mmengine.fileio import PickleHandler, register_handler

from ocp_mmaction.errors import InputError
from ocp_mmaction.pickles import load_pickle
from ocp_mmaction.workflows.scripts import run_script


@register_handler("pkl")
class DumpHandler(PickleHandler):
    """mmengine's own would run any code that a dump names."""

    def load_from_fileobj(self, file: BinaryIO, **_: Any) -> Any:
        try:
            return load_pickle(file.read())
        except (pickle.UnpicklingError, EOFError) as error:
            raise InputError(
                f"The dump cannot be read: {error}. Write it with tools/test.py --dump."
            ) from error


if __name__ == "__main__":
    with rc_context({"text.parse_math": False}):  # class names are text
        run_script("analysis_tools/confusion_matrix")
