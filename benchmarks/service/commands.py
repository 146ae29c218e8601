"""Whole commands, start-up included."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.results import Result, seconds
from benchmarks.service.fleet import SEED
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


def backtest(folder: Path, segments: int = 140, days: int = 31) -> Iterator[Result]:
    """Both forecast from every count and refit each day. Only Roadcast pays for its start-up."""
    from benchmarks.accuracy_cases import Case
    from benchmarks.peers import boosted_trees

    path = folder / "month.parquet"
    roadcast("simulate", "--days", days, "--segments", segments, "--seed", SEED, "--out", path)
    path.with_suffix(".json").write_text('{"timezone": "UTC"}')
    ours = seconds(lambda: roadcast("backtest", path, "--timezone", "UTC"))
    case = Case.read(path, days)
    case = replace(case, wanted=np.broadcast_to(case.days > 0, case.counts.shape))
    what = f"roadcast backtest, {days} days"
    peer = boosted_trees.seconds_to_cross_validate(case)
    yield Result(what, segments, ours, "s", "mlforecast's cross_validation, LightGBM", peer)
    peer = seconds(lambda: boosted_trees.forecast(case, case.origins))
    yield Result(what, segments, ours, "s", "LightGBM, a day's origins at once", peer)


def start_up() -> Iterator[Result]:
    yield Result("roadcast --help", None, seconds(lambda: roadcast("--help"), repeats=5), "s")
