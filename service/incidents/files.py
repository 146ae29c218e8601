"""Files of incidents, and of the links between segments."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from service.files import ReadOptions, parse_moments, read_table
from service.incidents.batch import IncidentBatch
from service.messages import BadMessage, parse_segment_id


def read_incident_files(paths: Sequence[Path], options: ReadOptions) -> IncidentBatch:
    """The distinct incidents in tables of `segment_id` and `timestamp`, in time order."""
    frames = []
    for path in paths:
        table = _read(path, options, ["segment_id"], "timestamp")
        try:
            moments = parse_moments(table["timestamp"], options)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        frames.append(table.with_columns(timestamp=moments.dt.epoch("us")))
    frame = pl.concat(frames).unique().sort("timestamp", "segment_id")
    if frame.is_empty():
        raise ValueError(f"there are no incidents in {', '.join(map(str, paths))}")
    return IncidentBatch.of(frame["segment_id"].to_list(), frame["timestamp"].to_numpy())


def incidents_frame(batch: IncidentBatch) -> pl.DataFrame:
    segment_ids = pl.Series(batch.segment_ids, dtype=pl.String).gather(batch.segments)
    moments = pl.Series(batch.microseconds).cast(pl.Datetime("us", "UTC"))
    return pl.DataFrame({"segment_id": segment_ids, "timestamp": moments})


def read_links_file(path: Path) -> list[tuple[str, str]]:
    return _read(path, ReadOptions(), ["from_segment_id", "to_segment_id"]).rows()


def _read(path: Path, options: ReadOptions, ids: list[str], *others: str) -> pl.DataFrame:
    table, wanted = read_table(path, options), [*ids, *others]
    if absent := [name for name in wanted if name not in table.columns]:
        raise ValueError(f"{path} has no column {' or '.join(absent)}, only {table.columns}")
    table = table.select(wanted)
    for column in table:
        if column.has_nulls():
            raise ValueError(
                f"{path}: row {column.is_null().arg_true()[0] + 1} has no {column.name}"
            )
    try:
        for name in ids:
            for value in table[name].unique():
                parse_segment_id(value, name)
    except BadMessage as fault:
        raise ValueError(f"{path}: {fault}") from None
    return table
