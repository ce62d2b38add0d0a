"""The error that users can put right."""


class InputError(ValueError):
    """A file or setting cannot be used. The message names it and the remedy.

    The command line prints these without a traceback.
    """


class TooFewTrajectoriesError(InputError):
    """The videos are too short or too still to fit a motion encoder on."""


def explain_import_error(error: ImportError) -> str:
    """Why the package cannot start, and the remedy."""
    remedy = "See docs/install.md."
    if any(library in str(error) for library in ("libGL", "libglib", "libgthread", "libxcb", "cv2")):
        remedy = "Run: pip install --force-reinstall --no-deps opencv-contrib-python-headless"
    elif error.name == "mmaction":
        remedy = "Run: pip install --no-deps mmaction2==1.2.0"
    return f"ocp_mmaction cannot start: {error}. {remedy}"
