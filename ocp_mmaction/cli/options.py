"""The options that several commands share."""

import re
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from ocp_mmaction.errors import InputError

Checkpoint = Annotated[Path, typer.Argument(help="A trained model: OUT/model.pth, or the folder OUT.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--cfg-options", metavar="KEY=VALUE", help="Override the config, as in mmaction2."),
]
# One --cfg-options takes several values in mmaction2. Here those after the first arrive as arguments.
MoreOverrides = Annotated[list[str] | None, typer.Argument(hidden=True, metavar="KEY=VALUE")]
Weights = Annotated[
    Path | None,
    typer.Option(help="A file or folder of the first network's weights, in place of the model hub."),
]
SkipBad = Annotated[
    bool, typer.Option("--skip-bad", help="Leave out clips that cannot be read, instead of stopping.")
]
Boxes = Annotated[
    Path | None,
    typer.Option(help="For a model trained with boxes around people: a file, or a folder of NAME.bb files."),
]
Store = Annotated[Path | None, typer.Option(help="Where features are kept for later runs.")]
Device = Annotated[
    str | None,
    typer.Option(help="Where to compute: cpu, cuda, cuda:1 or mps.", show_default="cuda if there is one"),
]


def _reading(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="If the input is misread", **more)


Root = Annotated[Path | None, _reading("The folder that a list's paths start from.")]
LabelColumn = Annotated[
    str | None,
    _reading(
        "The header or number of the labels' column, or 'folder'. Without a list, the level of the "
        "classes' folders: 2 for anna/sit/a.mp4."
    ),
]
GroupColumn = Annotated[str | None, _reading("The header or number of the sources' column, or 'none'.")]
GroupPattern = Annotated[
    str | None, _reading("A regular expression for the part of a name that clips of one source share.")
]
TimeAxis = Annotated[
    int | None, _reading("1 for feature files of (channels, time), 0 for (time, channels).", min=0, max=1)
]


class UnlabelledTime(str, Enum):
    background = "background"
    ignore = "ignore"


Fps = Annotated[
    float | None,
    typer.Option(help="The rate of feature files and folders of frames.", show_default="30 for frames"),
]
LabelFps = Annotated[
    float | None, _reading("The rate at which a list's frame numbers count, if not the files' own.")
]
Unlabelled = Annotated[
    UnlabelledTime | None,
    typer.Option(help="How to read the time outside a list's segments.", show_default="background"),
]
Files = Annotated[
    list[str] | None,
    typer.Option(
        "--files",
        metavar="NAME=FOLDER[@FPS]",
        help="Your own feature file for each clip, such as pose=poses@25, as one more stream.",
    ),
]


def file_places(files: list[str] | None) -> dict[str, dict[str, Any]] | None:
    """What --files says, as `data.files`."""
    places = {}
    for text in files or ():
        match = re.fullmatch(r"(\w+)=(.+?)(?:@(\d+\.?\d*))?", text)
        if not match or match[1] in places:
            raise InputError(f"--files {text}: write NAME=FOLDER or NAME=FOLDER@FPS, with each name once.")
        places[match[1]] = given(folder=Path(match[2]).expanduser(), fps=match[3] and float(match[3]))
    return places or None


def given(**flags: Any) -> dict[str, Any]:
    """The flags that were given, as settings of a `data` block."""
    return {
        key: str(value) if isinstance(value, Path) else value
        for key, value in flags.items()
        if value is not None
    }


def apply_flags(data: dict[str, Any], weights: Path | None, skip_bad: bool) -> None:
    """Put --weights and --skip-bad into a config's `data` block."""
    if skip_bad:
        data["skip_bad"] = True
    if weights:
        if (appearance := data.get("appearance", {})) is None:
            raise InputError(
                "--weights is for data.appearance, which is None. Leave it out, or set "
                "data.networks.NAME.weights."
            )
        data["appearance"] = {**appearance, "weights": str(weights)}
