"""`ocp trajectories`: improved dense trajectories, with DenseTrackStab's flags and columns."""

import sys
from contextlib import closing
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from ocp_mmaction.cli.startup import starting_up
from ocp_mmaction.errors import InputError
from ocp_mmaction.wording import counted


class Format(Enum):
    txt = "txt"
    bin = "bin"
    npz = "npz"


def _flag(short: str, long: str, text: str) -> Any:
    return typer.Option(short, long, help=text, rich_help_panel="DenseTrackStab's flags")


def trajectories(
    videos: Annotated[list[Path], typer.Argument(help="Videos, folders of frames, or folders of either.")],
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="A .txt, .bin or .npz file, or a folder. Else standard output."),
    ] = None,
    file_format: Annotated[
        Format | None,
        typer.Option("--format", help="For a folder or standard output.", show_default="txt"),
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(help="Save the video with the tracks on it: an .mp4 file, or a folder.")
    ] = None,
    stabilize: Annotated[bool, typer.Option(help="Cancel camera motion.")] = True,
    short_side: Annotated[
        int | None, typer.Option(help="Track larger frames at this shorter side, which is faster.")
    ] = None,
    skip_existing: Annotated[
        bool,
        typer.Option("--skip-existing", help="Leave out videos whose files are up to date, to resume a run."),
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Also replace files that this command did not make.")
    ] = False,
    threads: Annotated[int | None, typer.Option("-j", "--threads", min=1, show_default="all cores")] = None,
    start: Annotated[int, _flag("-S", "--start", "First frame, counted from 0.")] = 0,
    end: Annotated[int | None, _flag("-E", "--end", "Last frame, included.")] = None,
    length: Annotated[int, _flag("-L", "--length", "Steps in a trajectory.")] = 15,
    stride: Annotated[int, _flag("-W", "--stride", "Pixels between new points.")] = 5,
    patch: Annotated[int, _flag("-N", "--patch", "Side of the described patch, in pixels.")] = 32,
    spatial_cells: Annotated[int, _flag("-s", "--spatial-cells", "Cells along a side of the patch.")] = 2,
    temporal_cells: Annotated[int, _flag("-t", "--temporal-cells", "Cells along a trajectory.")] = 3,
    levels: Annotated[int, _flag("-A", "--levels", "Most pyramid levels.")] = 8,
    reseed: Annotated[int, _flag("-I", "--reseed", "Frames between searches for new points.")] = 1,
    boxes: Annotated[
        Path | None, _flag("-H", "--boxes", "Boxes around people: a file, or a folder of NAME.bb files.")
    ] = None,
) -> None:
    """Extract improved dense trajectories, as DenseTrackStab does."""
    format_name = file_format.value if file_format else None
    with starting_up():
        from ocp_mmaction.parallel.batches import Allowance
        from ocp_mmaction.parallel.cores import share_of_cores
        from ocp_mmaction.trajectories import TrackSettings
        from ocp_mmaction.trajectories.jobs import Exporter, plan_jobs, refuse_replacing
        from ocp_mmaction.trajectories.writing import stream_writer

        settings = TrackSettings(
            length, stride, patch, spatial_cells, temporal_cells, levels, reseed, stabilize, short_side
        )
        exporter = Exporter(settings, start, end)
        planned = plan_jobs(videos, boxes, output, draw, format_name)
        if not overwrite:
            refuse_replacing(planned)
        exporter.load_kernels()
    if output is None and len(planned) == 1:
        on_screen = sys.stdout.isatty()
        if file_format == Format.npz or (file_format == Format.bin and on_screen):
            raise InputError(f"Cannot print {format_name}. Add -o FILE.{format_name}.")
        stream = None if draw and on_screen else stream_writer(sys.stdout.buffer, format_name or "txt")
        exporter.run(planned[0], Allowance(threads or share_of_cores()), stream)
        sys.stdout.flush()
        return

    jobs = [job for job in planned if not (skip_existing and exporter.is_done(job))]
    if len(jobs) < len(planned):
        typer.echo(f"Skipped, as already done: {len(planned) - len(jobs)} of {len(planned)}.", err=True)
    failures = 0
    with closing(exporter.run_all(jobs, threads)) as results:
        for done, (job, result) in enumerate(results, start=1):
            if isinstance(result, InputError):
                if len(planned) == 1:
                    raise result
                failures += 1
                typer.echo(f"[{done}/{len(jobs)}] Failed: {result}", err=True)
            else:
                found = counted(result, "trajectory", "trajectories")
                typer.echo(f"[{done}/{len(jobs)}] {job.targets[0]}: {found}", err=True)
    if failures:
        raise InputError(
            f"{failures} of {counted(len(jobs), 'video')} failed, as listed above. Any others are saved."
        )
