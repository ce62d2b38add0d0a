"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

Overrides = Annotated[
    list[str] | None,
    typer.Option("--cfg-options", metavar="KEY=VALUE", help="Override the config, as in mmaction2."),
]
# One --cfg-options takes several values in mmaction2. Here those after the first arrive as arguments.
MoreOverrides = Annotated[list[str] | None, typer.Argument(hidden=True, metavar="KEY=VALUE")]
Weights = Annotated[
    Path | None, typer.Option(help="A local file of the image network's weights, in place of the model hub.")
]
SkipBad = Annotated[
    bool, typer.Option("--skip-bad", help="Leave out clips that cannot be read, instead of stopping.")
]


def apply_flags(data: dict[str, Any], weights: Path | None, skip_bad: bool) -> None:
    """Put --weights and --skip-bad into a config's `data` block."""
    if skip_bad:
        data["skip_bad"] = True
    if weights and (appearance := data.get("appearance", {})) is not None:
        data["appearance"] = {**appearance, "weights": str(weights)}
