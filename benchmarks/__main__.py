"""Run the timing benchmarks, each in a process of its own, and gather them in one table.

PARTS are any of service, convert, simulator, whatif, incidents, health_speed and console. To give
one options, quote them with it: "service --segments 10000".
"""

import shlex
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.results import LeftOut, Line, load, save, table
from benchmarks.running import show

PARTS = ("service", "convert", "simulator", "whatif", "incidents", "health_speed", "console")
BROKE_OFF = "it broke off, with the error above"


def run_part(name: str, options: list[str]) -> list[Line]:
    click.secho(name, bold=True, err=True)
    started = time.monotonic()
    with TemporaryDirectory() as folder:
        path = Path(folder, "lines.json")
        command = [sys.executable, "-m", f"benchmarks.{name}", *options, "--json", path]
        failed = subprocess.run(command, stdout=subprocess.DEVNULL).returncode
        lines = load(path) if path.exists() else []
    click.echo(f"{name} took {time.monotonic() - started:.0f} s\n", err=True)
    return [*lines, LeftOut(f"The rest of {name}", BROKE_OFF)] if failed else lines


@click.command(help=__doc__)
@click.argument("parts", nargs=-1)
@click.option("--json", "json_path", default="build/benchmarks.json", show_default=True, type=Path)
def main(parts: tuple[str, ...], json_path: Path) -> None:
    commands = [shlex.split(part) or [""] for part in parts or PARTS]
    if unknown := [name for name, *_ in commands if name not in PARTS]:
        raise click.UsageError(f"there is no part {unknown[0]!r}: choose from {', '.join(PARTS)}")
    json_path.parent.mkdir(parents=True, exist_ok=True)
    lines: list[Line] = []
    for name, *options in commands:
        lines += run_part(name, options)
        save(lines, json_path)
    show(table(lines))
    click.echo(f"These are also in {json_path}")
    if any(isinstance(line, LeftOut) and line.because == BROKE_OFF for line in lines):
        raise SystemExit("Some parts did not finish")


if __name__ == "__main__":
    main()
