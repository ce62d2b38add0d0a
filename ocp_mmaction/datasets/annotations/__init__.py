"""Reading labelled sets from folders, annotation lists and the benchmarks' official splits."""

from .official import read_split
from .records import Clip, LabelledSet, Sides
from .sets import read_set, read_train_test
from .table import spreadsheet_text
from .writing import write_list

__all__ = [
    "Clip",
    "LabelledSet",
    "Sides",
    "read_set",
    "read_split",
    "read_train_test",
    "spreadsheet_text",
    "write_list",
]
