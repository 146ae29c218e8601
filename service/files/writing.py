"""Writing tables: in a stream, all or nothing, and safe to open in a spreadsheet."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from service.counts import INTERVAL_SECONDS, CountBatch

# What a spreadsheet would run as a formula, or a reader would trim. Such text gets a leading
# apostrophe, and so does text that already looks escaped, which makes the escape reversible.
_UNSAFE = r"^'*[=+\-@\s\x1c-\x1f]|(?s:^.*[\s\x1c-\x1f]$)"


def unescaped(cell: str) -> str:
    """The text that a CSV cell stands for."""
    if cell.startswith("'") and re.search(_UNSAFE, cell[1:]):
        return cell[1:]
    if cell.startswith('="') and cell.endswith('"'):  # how other programs protect leading zeros
        return cell[2:-1]
    return cell.strip()


def counts_frame(batch: CountBatch) -> pl.DataFrame:
    """The three clean columns, with UTC timestamps and null for missing."""
    microseconds = pl.Series(batch.intervals, dtype=pl.Int64) * (INTERVAL_SECONDS * 1_000_000)
    return pl.DataFrame(
        {
            "segment_id": pl.Series(batch.segment_ids, dtype=pl.String).gather(batch.segments),
            "timestamp": microseconds.cast(pl.Datetime("us", "UTC")),
            "count": pl.Series(batch.counts, nan_to_null=True).cast(pl.Float32),
        }
    )


def check_destination(path: Path) -> None:
    """Lets a command refuse an output path before it does the work."""
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise ValueError(f"cannot write {path}: the name must end in .csv or .parquet")
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")


def write_table(path: Path | str, frames: Iterable[pl.DataFrame]) -> None:
    """Writes frames of one schema to a .csv or .parquet file, which appears only once complete."""
    path = Path(path)
    check_destination(path)
    frames = iter(frames)
    first = next(frames, None)
    if first is None:
        raise ValueError(f"there is nothing to write to {path}")
    with TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
        draft = Path(folder, path.name)
        write = _write_csv if path.suffix.lower() == ".csv" else _write_parquet
        write(draft, first, frames)
        draft.replace(path)


def _write_csv(path: Path, first: pl.DataFrame, rest: Iterator[pl.DataFrame]) -> None:
    with path.open("wb") as file:
        _for_spreadsheets(first).write_csv(file)
        for frame in rest:
            _for_spreadsheets(frame).write_csv(file, include_header=False)


def csv_bytes(frame: pl.DataFrame) -> bytes:
    """What `write_table` would put in a .csv file."""
    return _for_spreadsheets(frame).write_csv().encode()


def _for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(list(map(_for_csv, frame)))


def _for_csv(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        column = column.cast(pl.String)
        is_unsafe = column.unique().str.contains(_UNSAFE).any()
        return column.str.replace(_UNSAFE, "'$0") if is_unsafe else column
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        # Formatting is slow, and a table has few distinct timestamps.
        moments = column.unique()
        texts = moments.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        return column.to_physical().replace_strict(moments.to_physical(), texts).cast(pl.String)
    return column


def _write_parquet(path: Path, first: pl.DataFrame, rest: Iterator[pl.DataFrame]) -> None:
    import pyarrow.parquet as pq

    # Statistics of text take a third of the time, and rows in time order gain nothing from them.
    indexed = [name for name, kind in first.schema.items() if kind != pl.String]
    with pq.ParquetWriter(path, first.to_arrow().schema, write_statistics=indexed) as writer:
        for frame in chain([first], rest):
            writer.write_table(frame.to_arrow())
