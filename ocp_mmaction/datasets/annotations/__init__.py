"""Reading labelled sets from folders, annotation lists and the benchmarks' official splits."""

from .official import read_split
from .records import Clip, LabelledSet, Side, Sides, Span, Unit
from .rows import spreadsheet_text
from .sets import read_set, read_sides
from .writing import write_list

__all__ = [
    "Clip",
    "LabelledSet",
    "Side",
    "Sides",
    "Span",
    "Unit",
    "read_set",
    "read_sides",
    "read_split",
    "spreadsheet_text",
    "write_list",
]
