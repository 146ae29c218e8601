"""Tables in and out: agencies' exports read as counts, side tables, and the files we write."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from service.files.options import ReadOptions

if TYPE_CHECKING:
    from service.files.reading import Reading, read_counts
    from service.files.side_tables import parse_moments, read_table
    from service.files.writing import counts_frame, write_table

__all__ = [
    "ReadOptions",
    "Reading",
    "counts_frame",
    "parse_moments",
    "read_counts",
    "read_table",
    "write_table",
]

_MODULES = {
    "Reading": "reading",
    "read_counts": "reading",
    "parse_moments": "side_tables",
    "read_table": "side_tables",
    "counts_frame": "writing",
    "write_table": "writing",
}


def __getattr__(name: str) -> Any:
    # Every command imports the options, and `roadcast --help` should not wait for polars.
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
