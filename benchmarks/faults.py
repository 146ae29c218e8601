"""Break three replicas, their broker and their database over and over, and count what was lost."""

import json
import time
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.support.broker import Broker
from tests.support.fault_run import FaultRun, schedule
from tests.support.postgres import Postgres


@click.command()
@click.option("--faults", default=54, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--logs", type=click.Path(path_type=Path), help="Keep the replicas' logs here.")
@click.option("--json", "json_path", type=click.Path(path_type=Path))
def main(faults: int, seed: int, logs: Path | None, json_path: Path | None) -> None:
    began = time.monotonic()

    def announce(kind: str) -> None:
        click.echo(f"{time.monotonic() - began:6.0f} s  {kind.replace('_', ' ')}", err=True)

    with TemporaryDirectory() as scratch, Broker(scratch) as broker, Postgres() as postgres:
        run = FaultRun(logs or Path(scratch), broker, postgres, seed)
        outcome = run.run(schedule(faults, seed), announce)
    results = {"seed": seed, **asdict(outcome), "faults": dict(outcome.faults)}
    for name, value in results.items():
        print(f"{name.replace('_', ' '):32}{value}")
    if json_path:
        json_path.write_text(json.dumps(results, indent=2))
    if outcome.failures:
        raise SystemExit("; ".join(outcome.failures))


if __name__ == "__main__":
    main()
