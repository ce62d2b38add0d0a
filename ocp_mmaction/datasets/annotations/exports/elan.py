"""ELAN's own .eaf files, and its export as tab-delimited text, with or without a header."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote
from xml.etree import ElementTree

from ocp_mmaction.datasets.annotations.locating import Locator, has_clip_suffix
from ocp_mmaction.datasets.annotations.rows import Row
from ocp_mmaction.datasets.annotations.text import read_bytes
from ocp_mmaction.datasets.headers import Role, role_of
from ocp_mmaction.errors import InputError
from ocp_mmaction.video import visible_entries

_SUFFIX = ".eaf"
_FIRST_ROWS = 5  # of which one must show the layout of an export without a header
# The forms of a time, in the order in which it writes those that are ticked.
_FORMS = {"hh:mm:ss.ms": r"\d+:\d\d:\d\d\.\d+", "ss.msec": r"\d+[.,]\d+", "msec": r"\d+"}


def elan_rows(head: list[Row], rest: Iterator[Row]) -> Iterator[Row] | None:
    """The export under a header, with each .eaf file as its recording's name. None if this is no export."""
    head = [row for row in head if not row.cell(0).lstrip('"#').startswith("file:/")]  # the media, on top
    if head and any(cell.startswith("Begin Time - ") for cell in head[0].cells):
        return _named(head[0], chain(head[1:], rest))
    first = head[:_FIRST_ROWS]
    header = next(filter(None, map(_header_of, first)), None)
    if header is None or any(role_of(cell) is Role.START for row in first for cell in row.cells):
        return None
    titles = list(takewhile(lambda row: len(row.filled()) < 3, head))
    entries = head[len(titles) :]
    return chain(titles, _named(Row(entries[0].where, header), chain(entries, rest)))


def _header_of(row: Row) -> list[str] | None:
    """The header of: tier, participant, start, end and duration in some forms, annotation, file."""
    for lead in (["tier", "participant"], ["tier"]):
        for forms in (list(_FORMS), list(_FORMS)[:2], list(_FORMS)[::2], *([form] for form in _FORMS)):
            for parts in (["Begin Time", "End Time", "Duration"], ["Begin Time", "End Time"]):
                header = [*lead, *(f"{part} - {form}" for part in parts for form in forms)]
                times, after = row.cells[len(lead) : len(header)], row.cells[len(header) :]
                fit = all(re.fullmatch(_FORMS[forms[n % len(forms)]], cell) for n, cell in enumerate(times))
                names_eaf = [cell.lower().endswith(_SUFFIX) for cell in after[1:] if cell]
                is_marked = "hh:mm:ss.ms" in forms or any(names_eaf) or _add_up(times)
                if (
                    fit
                    and after
                    and all(names_eaf)
                    and is_marked
                    and not any(map(has_clip_suffix, row.cells))
                ):
                    return [*header, "annotation", *["file", "file path"][: len(names_eaf)]]
    return None


def _add_up(cells: list[str]) -> bool:
    """Whether these are a start, an end and the duration between them, in seconds."""
    if len(cells) != 3 or not all(re.fullmatch(_FORMS["ss.msec"], cell) for cell in cells):
        return False
    start, end, duration = (float(cell.replace(",", ".")) for cell in cells)
    return abs(start + duration - end) < 0.002


def _named(header: Row, rows: Iterable[Row]) -> Iterator[Row]:
    names = [cell.lower() for cell in header.cells]
    kept = [at for at, name in enumerate(names) if name != "file path" or "file" not in names]
    for row in chain([header], rows):
        yield Row(row.where, [re.sub(r"(?i)\.eaf$", "", row.cell(at)) for at in kept])


def eaf_files(source: Path) -> list[Path]:
    """The file itself if it is ELAN's, or those that lie in a folder."""
    paths = visible_entries(source) if source.is_dir() else [source]
    return [path for path in paths if path.suffix.lower() == _SUFFIX]


def eaf_rows(files: list[Path], locator: Locator) -> Iterator[Row]:
    """A row for each annotation that has times of its own, on any tier of these files."""
    yield Row(str(files[0]), ["file", "tier", "participant", "start_ms", "end_ms", "annotation"])
    for file in files:
        try:
            document = ElementTree.fromstring(read_bytes(file))
            recording, origin = _recording(file, document, locator)
            times = {
                slot.get("TIME_SLOT_ID"): str(origin + int(slot.attrib["TIME_VALUE"]))
                for slot in document.iterfind("TIME_ORDER/TIME_SLOT[@TIME_VALUE]")
            }
        except InputError:
            raise
        except (ElementTree.ParseError, ValueError) as error:
            raise InputError(f"{file} is not ELAN's XML ({error}). Save it again from ELAN.") from error
        if document.find(".//ALIGNABLE_ANNOTATION") is None:
            yield Row(str(file), [recording])
        for tier in document.iter("TIER"):
            whose = [recording, tier.get("TIER_ID", ""), tier.get("PARTICIPANT", "")]
            for each in tier.iter("ALIGNABLE_ANNOTATION"):
                span = [times.get(each.get(end), "") for end in ("TIME_SLOT_REF1", "TIME_SLOT_REF2")]
                value = each.findtext("ANNOTATION_VALUE", "").strip()
                yield Row(f"{file}, annotation {each.get('ANNOTATION_ID')}", [*whose, *span, value])


def _recording(file: Path, document: ElementTree.Element, locator: Locator) -> tuple[str, int]:
    """The first video that the file is linked to, and the millisecond at which its times start."""
    for media in document.iter("MEDIA_DESCRIPTOR"):
        link = unquote(media.get("RELATIVE_MEDIA_URL") or media.get("MEDIA_URL", "")).removeprefix("file:")
        if has_clip_suffix(link):
            name = PureWindowsPath(link).name
            found = next(filter(locator.matches, [link, name, file.stem]), name)
            return found, int(media.get("TIME_ORIGIN", 0))
    return file.stem, 0
