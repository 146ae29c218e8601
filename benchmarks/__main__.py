"""Run the timing benchmarks one after another, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

import click

TIMINGS = ("service", "convert", "simulator", "whatif", "incidents", "health_speed", "console")


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(TIMINGS))
@click.option("--out", default="benchmarks/results", type=Path, help="The folder for their JSON.")
def main(names: tuple[str, ...], out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in names or TIMINGS:
        click.secho(f"\n{name}", bold=True)
        command = [sys.executable, "-m", f"benchmarks.{name}", "--json", f"{out / name}.json"]
        if subprocess.run(command).returncode:
            failed.append(name)
    if failed:
        raise SystemExit(f"These did not finish: {', '.join(failed)}")


if __name__ == "__main__":
    main()
