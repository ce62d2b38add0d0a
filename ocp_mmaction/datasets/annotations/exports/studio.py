"""Label Studio's JSON and JSON-MIN: ranges of frames, ranges of seconds, or one choice for a whole video."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

from ocp_mmaction.datasets.annotations.locating import Locator, has_clip_suffix
from ocp_mmaction.datasets.annotations.rows import Row, text_row
from ocp_mmaction.errors import InputError

_UPLOAD = re.compile(r"^[\da-f]{8}-")  # it puts this before the name of an uploaded file
_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_FRAMES, _SECONDS = ("start (frame)", "end (frame, exclusive)"), ("start_s", "end_s")


class _Region(NamedTuple):
    headers: tuple[str, ...]
    times: tuple[Any, ...]
    labels: list[Any]


def label_studio_rows(path: Path, content: Any) -> Callable[[Locator], Iterator[Row]] | None:
    """What gives a row for each labelled range, or None if the JSON has another form."""
    if not isinstance(content, list) or not all(isinstance(task, dict) for task in content):
        return None
    is_full = any(isinstance(task.get("data"), dict) and "annotations" in task for task in content)
    is_short = any("annotation_id" in task and any(map(_is_region, _values(task))) for task in content[:100])
    return partial(_rows, path, content) if is_full or is_short else None


def _rows(path: Path, tasks: list[dict[str, Any]], locator: Locator) -> Iterator[Row]:
    found = []
    for number, task in enumerate(tasks, 1):
        where = f"{path}, task {task.get('id', number)}"
        try:
            data = task.get("data", {key: task[key] for key in task if key not in _BOOKKEEPING})
            plain = {key: value for key, value in data.items() if isinstance(value, str | int | float)}
            found.append((where, plain, [region for value in _values(task) for region in _regions(value)]))
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(
                f"{where} is not as Label Studio writes it ({error!r}). Export it again."
            ) from error
    kinds = {region.headers for _, _, regions in found for region in regions}
    if not kinds or {_FRAMES, _SECONDS} <= kinds:
        raise InputError(f"{path} needs one kind of label: TimelineLabels, Labels on the sound, or Choices.")
    kind = max(kinds, key=len)  # beside ranges, a choice only describes the video
    keys = list({key: None for _, data, _ in found for key in data if not _is_link(data[key])})
    yield Row(str(path), ["file", *keys, *kind, "label"])
    for where, data, regions in found:
        own = [_recording(where, data, locator), *map(data.get, keys)]
        cells = [
            [*r.times, r.labels[0] if len(r.labels) == 1 else r.labels] for r in regions if r.headers == kind
        ]
        yield from (text_row(where, [*own, *each]) for each in cells or [[]])


def _values(task: dict[str, Any]) -> Iterator[Any]:
    """The values of all results, without those of annotations that were skipped."""
    if "data" not in task:
        yield from (value for each in task.values() if isinstance(each, list) for value in each)
    for annotation in task.get("annotations", ()):
        if not annotation.get("was_cancelled"):
            yield from (result.get("value") for result in annotation["result"])


def _is_region(value: Any) -> bool:
    return isinstance(value, dict) and ("timelinelabels" in value or {"labels", "start"} <= value.keys())


def _regions(value: Any) -> list[_Region]:
    if not isinstance(value, dict):
        return []
    if labels := value.get("timelinelabels"):  # its frames count from 1, and include the last
        return [_Region(_FRAMES, (each["start"] - 1, each["end"]), labels) for each in value["ranges"]]
    if value.get("labels") and "start" in value:
        return [_Region(_SECONDS, (value["start"], value["end"]), value["labels"])]
    return [_Region((), (), value["choices"])] if value.get("choices") and "start" not in value else []


def _is_link(value: Any) -> bool:
    return has_clip_suffix(_linked_path(str(value)))


def _linked_path(link: str) -> str:
    """From /data/local-files/?d=videos/a.mp4, or an address with a signature after it."""
    return unquote(link.partition("?d=")[2] or link.partition("?")[0])


def _recording(where: str, data: dict[str, Any], locator: Locator) -> str:
    """The longest end of the task's link that names a file here, or else its name."""
    link = next(filter(_is_link, data.values()), None)
    if link is None:
        raise InputError(f"{where} links to no video. Remove the task.")
    *folders, name = PurePosixPath(_linked_path(link).lstrip("/")).parts
    ends = ["/".join([*folders[start:], name]) for start in range(len(folders) + 1)]
    own_name = _UPLOAD.sub("", name) if "upload" in folders else name
    return next(filter(locator.matches, ends), own_name)
