"""The `ocp` command. These modules parse and print; each imports what does the work only when it runs."""

import sys

import typer

from ocp_mmaction.cli.demo import demo
from ocp_mmaction.cli.filters import filters
from ocp_mmaction.cli.predict import predict
from ocp_mmaction.cli.prepare import prepare
from ocp_mmaction.cli.test import test
from ocp_mmaction.cli.train import train
from ocp_mmaction.cli.trajectories import trajectories
from ocp_mmaction.errors import CannotStartError, InputError

app = typer.Typer(
    help="Order-aware convolutional pooling: from videos to an action classifier.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, train, test, predict, filters, prepare, trajectories):
    app.command(no_args_is_help=command is not demo)(command)


def main() -> None:
    """Run the command line. What users can put right is a message, not a traceback."""
    try:
        app()
    except (InputError, OSError, CannotStartError) as error:
        sys.exit(f"Error: {error}")
    except ImportError as error:
        sys.exit(f"Error: {CannotStartError(error)}")
