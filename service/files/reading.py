"""Reads clean files of counts."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from service.counts import INTERVAL_SECONDS, CountBatch
from service.files.options import ReadOptions
from service.files.side_tables import parse_moments, read_table


class Reading:
    def __init__(self, batch: CountBatch) -> None:
        self._batch = batch
        self.segment_ids = batch.segment_ids
        self.size = len(batch)
        self.first, self.last = int(batch.intervals[0]), int(batch.intervals[-1])
        self.summary = f"Read {self.size:,} counts of {len(self.segment_ids):,} segments."

    def batches(self) -> Iterator[CountBatch]:
        return self._batch.split(500_000)


def read_counts(paths: Sequence[Path | str], options: ReadOptions) -> Reading:
    frame = pl.concat(
        pl.read_parquet(path) if Path(path).suffix == ".parquet" else read_table(path)
        for path in paths
    )
    if frame["timestamp"].dtype == pl.String:
        frame = frame.with_columns(parse_moments(frame["timestamp"], options))
    frame = frame.cast({"count": pl.Float32}).filter(pl.col("count").fill_nan(None) >= 0)
    frame = frame.sort("timestamp", "segment_id")
    return Reading(
        CountBatch(
            frame["segment_id"].unique().sort().to_list(),
            frame["segment_id"].rank("dense").to_numpy().astype(np.int64) - 1,
            frame["timestamp"].dt.epoch("s").to_numpy() // INTERVAL_SECONDS,
            frame["count"].to_numpy(),
        )
    )
