"""The options shared by every command that reads counts."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from service.files.options import ReadOptions


def _columns(name: str, description: str) -> Callable[..., Any]:
    return click.option(
        f"--{name}-column", f"{name}_columns", multiple=True, metavar="COLUMN", help=description
    )


_OPTIONS = (
    click.option(
        "--timezone",
        envvar="ROADCAST_TIMEZONE",
        metavar="ZONE",
        help="The roads' time zone, such as Europe/Berlin. Times with no offset are read in it.",
    ),
    _columns("segment", "Names the segment; by name or number from 1. Repeat to join several."),
    click.option("--segment-id", metavar="ID", help="The id, for a file of one segment."),
    click.option("--lane-column", metavar="COLUMN", help="Names the lanes to sum into a segment."),
    _columns("time", "Holds the timestamp. Repeat for a date, then a time."),
    _columns("count", "Holds the counts. May repeat, or be a range such as 4-99."),
    click.option(
        "--day-first/--month-first", default=None, help="Read 01/02 as 1 February or January 2."
    ),
    click.option(
        "--stamp",
        type=click.Choice(["start", "end"]),
        help="Which end of its interval a timestamp marks.",
    ),
    click.option("--per-hour", is_flag=True, help="The values are vehicles per hour."),
    click.option(
        "--sheet",
        "sheets",
        multiple=True,
        metavar="SHEET",
        help="The workbook's sheet, by name or number from 1. May repeat.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", metavar="NAME", help="The text encoding, such as shift_jis."),
)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the reading options to a command, which receives them as one `options` argument."""

    @wraps(command)
    def with_options(*args: Any, **given: Any) -> Any:
        options = ReadOptions(
            **{field.name: given.pop(field.name) for field in fields(ReadOptions)}
        )
        return command(*args, options=options, **given)

    for option in reversed(_OPTIONS):
        option(with_options)
    return with_options
