"""`ocp prepare`."""

from pathlib import Path
from typing import Annotated

import typer

Overrides = Annotated[
    list[str] | None,
    typer.Option("--cfg-options", metavar="KEY=VALUE", help="Override the config, as in mmaction2."),
]
Weights = Annotated[
    Path | None, typer.Option(help="A local file of the image network's weights, in place of the model hub.")
]
SkipBad = Annotated[
    bool, typer.Option("--skip-bad", help="Leave out clips that cannot be read, instead of stopping.")
]


def prepare(
    config: Annotated[Path, typer.Argument(help="A config with a `data` block.")],
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    splits: Annotated[
        list[int] | None, typer.Option("--split", help="A split to prepare. Repeat it to share the decoding.")
    ] = None,
    weights: Weights = None,
    skip_bad: SkipBad = False,
    overrides: Overrides = None,
    launcher: Annotated[
        str | None, typer.Option(help="none, pytorch, slurm or mpi.", show_default="pytorch under torchrun")
    ] = None,
) -> None:
    """Compute a config's missing features, as training would."""
    from ocp_mmaction.workflows.configs import load_config
    from ocp_mmaction.workflows.preparing import prepare_config

    # One --cfg-options takes several values in mmaction2. Here those after the first arrive as arguments.
    loaded = load_config(config, [*(overrides or []), *(more or [])])
    data = loaded.get("data", {})
    if skip_bad:
        data["skip_bad"] = True
    if weights and (appearance := data.get("appearance", {})) is not None:
        data["appearance"] = {**appearance, "weights": str(weights)}
    prepare_config(loaded, splits or (), launcher)
