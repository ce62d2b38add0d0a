"""The error that users can put right."""


class InputError(ValueError):
    """A file or setting cannot be used. The message names it and the remedy.

    The command line prints these without a traceback.
    """


class TooFewTrajectoriesError(InputError):
    """The videos are too short or too still to fit a motion encoder on."""
