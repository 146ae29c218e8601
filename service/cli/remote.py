"""What the commands that talk to a running service share."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any

import click


def with_client(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --url to a command, which receives a `client` that sends ROADCAST_API_TOKEN."""

    @click.option("--url", help="The service.  [default: ROADCAST_URL, or http://127.0.0.1:8000]")
    @wraps(command)
    def connected(url: str | None, **given: Any) -> Any:
        from service.client import Client
        from service.settings import load_settings

        settings = load_settings(url=url)
        client = Client(settings.url or f"127.0.0.1:{settings.port}", settings.api_token)
        return command(client=client, **given)

    return connected


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Cells are shown as they are: neither markup nor a control character takes effect."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def shown(cell: object) -> Text:
        return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in str(cell)))

    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(shown, row))
    Console(width=10_000).print(table)  # the terminal may wrap a line, but nothing is cut off
