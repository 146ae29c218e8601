"""Break three replicas, their broker and their database over and over, and count what was lost."""

import time
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.running import Tables, study
from tests.support.broker import Broker
from tests.support.fault_run import FaultRun, schedule
from tests.support.postgres import Postgres


@study
@click.option("--faults", default=54)
@click.option("--seed", default=0)
@click.option("--logs", type=click.Path(path_type=Path), help="Keep the replicas' logs here.")
def main(faults: int, seed: int, logs: Path | None) -> Tables:
    began = time.monotonic()

    def announce(kind: str) -> None:
        click.echo(f"{time.monotonic() - began:6.0f} s  {kind.replace('_', ' ')}", err=True)

    with TemporaryDirectory() as scratch, Broker(scratch) as broker, Postgres() as postgres:
        run = FaultRun(logs or Path(scratch), broker, postgres, seed)
        outcome = run.run(schedule(faults, seed), announce)
    results = {"seed": seed, **asdict(outcome), "faults": dict(outcome.faults)}
    yield "Faults", [{"measure": name, "figure": value} for name, value in results.items()]
    if outcome.failures:
        raise SystemExit("; ".join(outcome.failures))


if __name__ == "__main__":
    main()
