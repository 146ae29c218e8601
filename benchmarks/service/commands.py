"""Whole commands, start-up included."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.service.fleet import SEED
from benchmarks.service.results import Result, seconds
from tests.support.processes import Server, roadcast


def commands(folder: Path, segments: int) -> Iterator[Result]:
    path, days = folder / "counts.parquet", max(1, min(20_000 // segments, 30))
    size = segments * days * 96
    options = ["--days", days, "--segments", segments, "--seed", SEED, "--out", path]
    took = seconds(lambda: roadcast("simulate", *options))
    yield Result("roadcast simulate", segments, size / took, "counts/s")
    with Server(folder / "replayed") as server:
        took = seconds(lambda: roadcast("replay", path, "--url", server.url))
    yield Result("roadcast replay, over HTTP", segments, size / took, "counts/s")


def start_up() -> Iterator[Result]:
    yield Result("roadcast --help", None, seconds(lambda: roadcast("--help"), repeats=5), "s")
