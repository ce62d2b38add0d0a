"""`ocp prepare`."""

from pathlib import Path
from typing import Annotated

import typer

Overrides = Annotated[
    list[str] | None,
    typer.Option("--cfg-options", metavar="KEY=VALUE", help="Override the config, as in mmaction2."),
]


def prepare(
    config: Annotated[Path, typer.Argument(help="A config with a `data` block.")],
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    splits: Annotated[
        list[int] | None, typer.Option("--split", help="A split to prepare. Repeat it to share the decoding.")
    ] = None,
    overrides: Overrides = None,
    launcher: Annotated[str, typer.Option(help="none, pytorch (torchrun), slurm or mpi.")] = "none",
) -> None:
    """Compute a config's missing features, as training would."""
    from ocp_mmaction.workflows.configs import load_config
    from ocp_mmaction.workflows.preparing import prepare_config

    # One --cfg-options takes several values in mmaction2. Here those after the first arrive as arguments.
    prepare_config(load_config(config, [*(overrides or []), *(more or [])]), splits or (), launcher)
