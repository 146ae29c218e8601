"""Replay months into a running service, and watch its memory and its store stop growing."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.running import Row, Tables, study
from tests.support.counts import START, calm_city, messages
from tests.support.processes import Server

SHORTEST_RETENTION_DAYS = 64


def replay(folder: Path, segments: int, days: int) -> Iterator[Row]:
    ids, grid = calm_city(segments, days)
    with Server(folder, count_retention_days=SHORTEST_RETENTION_DAYS) as server:
        for day in range(days):
            server.post("/counts", messages(ids, grid[:, day * 96 :][:, :96], START + day * 96))
            server.settle()
            if day % 10 == 9:
                service, *children = (p.memory_info().rss / 1e6 for p in server.family())
                with closing(sqlite3.connect(folder / "roadcast.sqlite")) as store:
                    size = store.execute("SELECT sum(length(payload)) FROM count_days").fetchone()
                yield {
                    "day": day + 1,
                    "service_mb": service,
                    "trainer_mb": max(children),
                    "store_mb": (folder / "roadcast.sqlite").stat().st_size / 1e6,
                    "of_which_counts_mb": size[0] / 1e6,
                    "wal_mb": (folder / "roadcast.sqlite-wal").stat().st_size / 1e6,
                }


@study
@click.option("--segments", default=200)
@click.option("--days", default=100)
def main(segments: int, days: int) -> Tables:
    with TemporaryDirectory() as folder:
        yield f"{segments:,} segments", replay(Path(folder), segments, days)


if __name__ == "__main__":
    main()
