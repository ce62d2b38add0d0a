"""Finding videos and frame images among what else lies in a folder."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ocp_mmaction.errors import InputError
from ocp_mmaction.video.container import plays

VIDEO_SUFFIXES = frozenset({
    ".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".flv", ".gif", ".h264", ".h265", ".hevc", ".m2ts",
    ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".rm", ".rmvb", ".ts", ".vob",
    ".webm", ".wmv", ".y4m", ".ivf", ".mjpeg", ".mjpg", ".nut", ".m2v", ".qt",
})  # fmt: skip
_FRAME_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})
_PREVIEW_SUFFIXES = frozenset({".lrf", ".lrv"})  # the small copy that a camera saves beside each video

_SYSTEM_NAMES = {
    "thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir", "$recycle.bin", "lost+found",
    "system volume information",
}  # fmt: skip
_FLOW_IMAGE = re.compile(r"(flow_)?[xy]_\d+")  # mmaction2 writes these beside img_00001.jpg


def visible_entries(folder: Path) -> list[Path]:
    """What `folder` holds, without hidden and system files, in natural order (2 before 10)."""
    try:
        names = [entry.name for entry in folder.iterdir()]
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Check the path.") from error
    names = [name for name in names if not name.startswith(".") and name.lower() not in _SYSTEM_NAMES]
    return [folder / name for name in sorted(names, key=_natural_order)]


def frame_images(folder: Path) -> list[Path]:
    """The frames in `folder`, in order."""
    return [
        path for path in visible_entries(folder) if _is_image(path) and not _FLOW_IMAGE.fullmatch(path.stem)
    ]


def is_frame_folder(path: Path) -> bool:
    """Whether `path` is one clip saved as images, rather than a folder of clips with some pictures."""
    return path.is_dir() and _are_frames(visible_entries(path))


def is_video(path: Path) -> bool:
    """Whether the file is a video. One that is named as a video counts, so that its damage gets reported."""
    suffix = path.suffix.lower()
    if suffix in VIDEO_SUFFIXES:
        return True
    return suffix not in _FRAME_SUFFIXES and suffix not in _PREVIEW_SUFFIXES and plays(path)


def find_videos(folder: Path | str, also: Callable[[Path], bool] = lambda path: False) -> list[Path]:
    """Every video file and folder of frames in `folder`, at any depth, sorted.

    A folder of frames is one video, so given one, this returns it. `also` picks further files and folders.
    """
    return sorted(_walk(Path(folder), also, frozenset()))


def left_out(folder: Path | str, clips: Iterable[Path]) -> list[Path]:
    """The visible files in `folder`, at any depth, that are none of these clips and lie in none of them."""
    taken = {clip.absolute() for clip in clips}
    return sorted(_others(Path(folder), taken, frozenset()))


def _others(path: Path, taken: set[Path], above: frozenset[Path]) -> Iterator[Path]:
    if path.absolute() in taken:
        return
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:
        for entry in visible_entries(path):
            yield from _others(entry, taken, above | {real})


def _walk(folder: Path, also: Callable[[Path], bool], above: frozenset[Path]) -> Iterator[Path]:
    if folder.resolve() in above:  # a link back to a parent
        return
    entries = visible_entries(folder)
    # Frames may have a few annotations beside them, and feature files a few plots.
    frames = _are_frames(entries) and sum(map(_is_image, entries)) > 2 * sum(map(also, entries))
    if frames or also(folder):
        yield folder
        return
    for entry in entries:
        if entry.is_dir():
            yield from _walk(entry, also, above | {folder.resolve()})
        elif also(entry) or is_video(entry):
            yield entry


def _are_frames(entries: list[Path]) -> bool:
    others = [entry for entry in entries if not _is_image(entry)]
    return len(others) < len(entries) and not any(entry.is_dir() or is_video(entry) for entry in others)


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in _FRAME_SUFFIXES


def _natural_order(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], name
