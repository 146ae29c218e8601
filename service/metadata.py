"""A table that describes segments, read into what `PUT /segments` takes."""

from pathlib import Path
from typing import Any

from service.files import read_table

_COLUMNS = {
    "segment_id": ("segment_id",),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "lng"),
    "from_node": ("from_node", "from_node_id"),
    "to_node": ("to_node", "to_node_id"),
    "lanes": ("lanes",),
    "road_class": ("road_class", "road_type"),
    "replaces": ("replaces",),
}


def read_metadata(path: Path) -> tuple[list[dict[str, Any]], list[str]]:
    """The descriptions, less their blank cells, and the columns that went unused."""
    table = read_table(path)
    chosen = {
        field: column
        for field, names in _COLUMNS.items()
        if (column := next((name for name in names if name in table.columns), None))
    }
    if "segment_id" not in chosen:
        raise ValueError(f"{path} has no column segment_id, only {', '.join(table.columns)}")
    ids = table["segment_id"]
    if ids.has_nulls():
        raise ValueError(f"{path}: row {ids.is_null().arg_true()[0] + 1} has no segment_id")
    if ids.is_duplicated().any():
        raise ValueError(f"{path}: {ids.filter(ids.is_duplicated())[0]!r} is in it twice")
    # No coordinate reaches a thousand, so a comma in one is a decimal mark.
    coordinates = [chosen[field] for field in ("latitude", "longitude") if field in chosen]
    table = table.with_columns(table[name].str.replace(",", ".") for name in coordinates)
    descriptions = [
        {field: row[column] for field, column in chosen.items() if row[column] is not None}
        for row in table.iter_rows(named=True)
    ]
    return descriptions, [name for name in table.columns if name not in chosen.values()]
