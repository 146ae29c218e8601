"""The running service and its commands, each beside a peer or a stated target."""

from collections.abc import Collection, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.results import LeftOut, Line
from benchmarks.running import timing
from benchmarks.service import commands, over_http, over_kafka
from benchmarks.service.fleet import Fleet
from tests.support import broker, postgres

OVER_HTTP = {"routes": over_http.routes, "predict": over_http.predict, "restart": over_http.restart}
PARTS = ("retrain", *OVER_HTTP, "kafka", "postgres", "commands", "backtest")


def on_sqlite(segments: int, parts: Collection[str], folder: Path) -> Iterator[Line]:
    fleet = Fleet(folder / "data", segments)
    with fleet.server:
        fleet.close_the_day()
        if "retrain" in parts:
            yield from over_http.retrain(fleet)
        for part, measure in OVER_HTTP.items():
            if part in parts:
                yield from measure(fleet)
    if "kafka" in parts and not broker.can_run():
        yield LeftOut("Kafka", "it needs Java and Maven")
    elif "kafka" in parts:
        with broker.Broker(folder) as kafka:
            fleet.server.settings |= kafka.fresh_settings(partitions=6)
            with fleet.server:
                yield from over_kafka.catch_up(fleet, folder)


def on_postgres(segments: int, folder: Path) -> Iterator[Line]:
    if not postgres.programs():
        yield LeftOut("PostgreSQL", "it is not installed")
        return
    with postgres.Postgres() as database:
        fleet = Fleet(folder / "replica", segments, **database.fresh_settings())
        with fleet.server:
            fleet.close_the_day()
            yield from over_http.routes(fleet, store=", PostgreSQL")


@timing
@click.option("--segments", "sizes", multiple=True, default=(100, 10_000, 100_000))
@click.option("--only", "parts", multiple=True, default=PARTS, type=click.Choice(PARTS))
def main(sizes: tuple[int, ...], parts: tuple[str, ...]) -> Iterator[Line]:
    yield from commands.start_up()
    if "backtest" in parts:
        with TemporaryDirectory() as folder:
            yield from commands.backtest(Path(folder))
    for segments in sizes:
        with TemporaryDirectory() as folder:
            if {"retrain", *OVER_HTTP, "kafka"} & set(parts):
                yield from on_sqlite(segments, parts, Path(folder))
            if "postgres" in parts:
                yield from on_postgres(segments, Path(folder))
            if "commands" in parts:
                yield from commands.commands(Path(folder), segments)


if __name__ == "__main__":
    main()
