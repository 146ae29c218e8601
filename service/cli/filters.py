"""The options that narrow a command to a period and to some segments."""

from collections.abc import Callable
from datetime import datetime, tzinfo
from typing import Any

import click


def filter_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the arguments `start`, `end` and `segment_ids`."""
    for option in (
        click.option("--segment", "segment_ids", multiple=True, metavar="ID", help="May repeat."),
        click.option("--to", "end", metavar="WHEN", help="The date or time to stop before."),
        click.option("--from", "start", metavar="WHEN", help="The first date or time, ISO 8601."),
    ):
        option(command)
    return command


def period(start: str | None, end: str | None, zone: tzinfo) -> range:
    """The intervals that begin between two moments. Those with no offset are local."""
    from service.calendar import interval_from

    def edge(text: str, option: str) -> int:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise ValueError(
                f"{option} {text!r} is not like 2027-01-04 or 2027-01-04T08:15"
            ) from None
        return interval_from(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())

    span = range(edge(start, "--from") if start else 0, edge(end, "--to") if end else 2**31)
    if not span:
        raise ValueError("--to must be after --from")
    return span
