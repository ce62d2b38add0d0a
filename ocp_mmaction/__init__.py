"""Order-aware convolutional pooling for action recognition: an mmaction2 plugin.

Importing the package registers its datasets, transforms, models, hook and runner.
"""

import sys
from importlib import import_module
from pathlib import Path

from ocp_mmaction.errors import explain_import_error

# Registering takes seconds and over half a gigabyte. The `ocp` command does it only where it needs to.
if Path(sys.argv[0] if sys.argv else "").name not in ("ocp", "ocp.exe"):
    try:
        import_module("ocp_mmaction.engine")
    except ImportError as error:
        # mmengine would replace an ImportError with advice about PYTHONPATH, hiding the cause.
        raise RuntimeError(explain_import_error(error)) from error
