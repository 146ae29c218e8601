"""The two kinds of command here. Each prints what its function yields, and has `--json`.

A timing yields lines of the one table in `benchmarks.results`. A study yields tables of its own.
"""

import json
import math
import sys
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Any

import click
import numpy as np
from rich.console import Console
from rich.table import Table

from benchmarks.results import Line, save, table

Row = dict[str, Any]
Tables = Iterable[tuple[str, Iterable[Row]]]
"""Each with its title."""
NO_DATA = "ROADCAST_REFERENCE_DATA is not set"


def data_option(required: bool = False) -> Callable[..., Any]:
    folder = click.Path(exists=True, file_okay=False, path_type=Path)
    return click.option("--data", envvar="ROADCAST_REFERENCE_DATA", required=required, type=folder)


def timing(measure: Callable[..., Iterable[Line]]) -> click.Command:
    """Each line is saved as it comes, so that a run that breaks off keeps what it had."""

    @wraps(measure)
    def run(json_path: Path | None, **options: Any) -> None:
        lines = []
        for line in measure(**options):
            click.echo("  ".join(line.cells()), err=True)
            lines.append(line)
            if json_path:
                save(lines, json_path)
        show(table(lines))

    return _command(run)


def study(measure: Callable[..., Tables]) -> click.Command:
    @wraps(measure)
    def run(json_path: Path | None, **options: Any) -> None:
        tables = {}
        for title, rows in measure(**options):
            tables[title] = [_plain(row) for row in rows]
            show(_table_of(title, tables[title]))
            if json_path:
                json_path.write_text(json.dumps(tables, indent=2))

    return _command(run)


def show(shown: Table) -> None:
    Console(width=None if sys.stdout.isatty() else 170).print(shown)


def _command(run: Callable[..., None]) -> click.Command:
    described = run.__doc__ or sys.modules[run.__module__].__doc__
    to_json = click.option("--json", "json_path", type=click.Path(dir_okay=False, path_type=Path))
    return click.command(help=described, context_settings={"show_default": True})(to_json(run))


def _plain(row: Row) -> Row:
    """Fit for JSON: without NumPy's numbers, or NaN."""
    plain = {name: v.item() if isinstance(v, np.generic) else v for name, v in row.items()}
    return {name: v for name, v in plain.items() if not (isinstance(v, float) and math.isnan(v))}


def _table_of(title: str, rows: list[Row]) -> Table:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    shown = Table(*(name.replace("_", " ") for name in columns), title=title)
    for row in rows:
        values = (row.get(name, "") for name in columns)
        shown.add_row(*(f"{v:.3f}" if isinstance(v, float) else str(v) for v in values))
    return shown
