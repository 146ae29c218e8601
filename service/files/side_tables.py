"""Small tables beside the counts: links, segment metadata, incidents and networks."""

from pathlib import Path

import polars as pl

from service.files.options import ReadOptions


def read_table(path: Path | str) -> pl.DataFrame:
    if Path(path).suffix == ".parquet":
        return pl.read_parquet(path).cast(pl.String)
    return pl.read_csv(path, infer_schema=False)


def parse_moments(series: pl.Series, options: ReadOptions) -> pl.Series:
    moments = series.str.to_datetime(time_unit="us", time_zone=options.timezone or "UTC")
    return moments.dt.convert_time_zone("UTC")
