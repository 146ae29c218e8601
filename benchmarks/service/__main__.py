"""python -m benchmarks.service [--segments N ...] [--only PART ...] [--json PATH]"""

import json
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from rich.console import Console

from benchmarks.results import Result, table
from benchmarks.service import commands, over_http, over_kafka
from benchmarks.service.fleet import Fleet
from tests.support import broker, postgres

PARTS = ("retrain", "routes", "predict", "restart", "kafka", "postgres", "commands", "backtest")


def measure(segments: int, parts: Collection[str], folder: Path) -> Iterator[Result]:
    if set(parts) - {"postgres", "commands", "backtest"}:
        fleet = Fleet(folder / "data", segments)
        with fleet.server:
            retrained = list(over_http.retrain(fleet))
            yield from retrained if "retrain" in parts else ()
            for part in ("routes", "predict", "restart"):
                yield from getattr(over_http, part)(fleet) if part in parts else ()
        if "kafka" in parts and broker.can_run():
            with ExitStack() as stack:
                kafka = stack.enter_context(broker.Broker(folder))
                fleet.server.settings |= kafka.fresh_settings(partitions=6)
                stack.enter_context(fleet.server)
                yield from over_kafka.catch_up(fleet, folder)
    if "postgres" in parts and postgres.programs() and segments <= 10_000:
        with postgres.Postgres() as database:
            fleet = Fleet(folder / "replica", segments, **database.fresh_settings())
            with fleet.server:
                yield from over_http.routes(fleet, store=", PostgreSQL")
    if "commands" in parts:
        yield from commands.commands(folder, segments)


@click.command()
@click.option("--segments", "sizes", multiple=True, default=(100, 10_000, 100_000))
@click.option("--only", "parts", multiple=True, default=PARTS, type=click.Choice(PARTS))
@click.option("--json", "json_path", type=click.Path(path_type=Path))
def main(sizes: tuple[int, ...], parts: tuple[str, ...], json_path: Path | None) -> None:
    results = list(commands.start_up())
    if "backtest" in parts:
        with TemporaryDirectory() as folder:
            results += commands.backtest(Path(folder))
    for segments in sizes:
        with TemporaryDirectory() as folder:
            for result in measure(segments, parts, Path(folder)):
                click.echo(result, err=True)
                results.append(result)
    Console(width=140).print(table(results))
    if json_path:
        lines = [{**asdict(result), "ratio": result.ratio} for result in results]
        json_path.write_text(json.dumps(lines, indent=2))


if __name__ == "__main__":
    main()
