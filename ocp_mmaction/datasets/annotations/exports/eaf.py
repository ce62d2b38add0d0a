"""ELAN's own .eaf files."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from ocp_mmaction.datasets.annotations.locating import Locator, has_clip_suffix
from ocp_mmaction.datasets.annotations.rows import Row
from ocp_mmaction.datasets.annotations.text import read_bytes
from ocp_mmaction.errors import InputError
from ocp_mmaction.video import visible_entries

EAF = ".eaf"
_HEADER = ("file", "tier", "participant", "start_ms", "end_ms", "annotation")


class _Document(NamedTuple):
    """What one file says.

    Attributes:
        link: Its first video, if it names one.
        timed: The cells of each annotation that has times of its own, by its id.
        dependent: For such an id, the values on each tier that takes its times from that annotation.
    """

    file: Path
    link: str
    timed: dict[str, list[str]]
    dependent: dict[str, dict[str, list[str]]]


def eaf_files(source: Path) -> list[Path]:
    """The file itself if it is ELAN's, or those that lie in a folder."""
    paths = visible_entries(source) if source.is_dir() else [source]
    return [path for path in paths if path.suffix.lower() == EAF]


def eaf_rows(files: list[Path]) -> Callable[[Locator], Iterator[Row]]:
    """What gives a row for each annotation that has times. A tier without its own is a further column."""
    return partial(_rows, [_read(file) for file in files])


def _rows(documents: list[_Document], locator: Locator) -> Iterator[Row]:
    tiers = {tier: None for each in documents for values in each.dependent.values() for tier in values}
    yield Row(str(documents[0].file), [*_HEADER, *tiers])
    for file, link, timed, dependent in documents:
        name = PureWindowsPath(link).name or file.stem
        recording = next(filter(locator.matches, [link, name, file.stem]), name)
        if not timed:
            yield Row(str(file), [recording])
        for key, cells in timed.items():
            further = [";".join(dependent.get(key, {}).get(tier, ())) for tier in tiers]
            yield Row(f"{file}, annotation {key}", [recording, *cells, *further])


def _read(file: Path) -> _Document:
    content = read_bytes(file)
    try:
        root = ElementTree.fromstring(content)
        link, origin = _first_video(root)
        return _Document(file, link, _timed(root, origin), _dependent(root))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{file} is not ELAN's XML ({error}). Save it again from ELAN.") from error


def _first_video(root: ElementTree.Element) -> tuple[str, int]:
    """Its link, and its millisecond at which the annotations' times start."""
    for media in root.iter("MEDIA_DESCRIPTOR"):
        link = unquote(media.get("RELATIVE_MEDIA_URL") or media.get("MEDIA_URL", "")).removeprefix("file:")
        if has_clip_suffix(link):
            return link, int(media.get("TIME_ORIGIN", 0))
    return "", 0


def _timed(root: ElementTree.Element, origin: int) -> dict[str, list[str]]:
    times = {
        slot.get("TIME_SLOT_ID"): str(origin + int(slot.attrib["TIME_VALUE"]))
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT[@TIME_VALUE]")
    }
    timed = {}
    for tier in root.iter("TIER"):
        whose = [tier.get("TIER_ID", ""), tier.get("PARTICIPANT", "")]
        for each in tier.iter("ALIGNABLE_ANNOTATION"):
            key = each.attrib["ANNOTATION_ID"]
            if key in timed:
                raise ValueError(f"two annotations have the id {key}")
            span = [times.get(each.get(end), "") for end in ("TIME_SLOT_REF1", "TIME_SLOT_REF2")]
            timed[key] = [*whose, *span, _value(each)]
    return timed


def _dependent(root: ElementTree.Element) -> dict[str, dict[str, list[str]]]:
    parents = {
        each.get("ANNOTATION_ID"): each.attrib["ANNOTATION_REF"] for each in root.iter("REF_ANNOTATION")
    }
    dependent: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for tier in root.iter("TIER"):
        name = tier.get("TIER_ID", "").partition("@")[0]  # type@Anna and type@Ben are one column
        for each in filter(_value, tier.iter("REF_ANNOTATION")):
            chain = [each.attrib["ANNOTATION_REF"]]
            while chain[-1] in parents:
                if parents[chain[-1]] in chain:
                    raise ValueError(f"annotation {chain[-1]} depends on itself")
                chain.append(parents[chain[-1]])
            dependent[chain[-1]][name].append(_value(each))
    return dependent


def _value(annotation: ElementTree.Element) -> str:
    return annotation.findtext("ANNOTATION_VALUE", "").strip()
