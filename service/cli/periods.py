"""The commands for closures and for exclusions, which are alike."""

from typing import TYPE_CHECKING, Any

import click

from service.cli.remote import print_table, with_client

if TYPE_CHECKING:
    from service.client import Client

_WHEN = "ISO 8601. Without an offset, in the service's time zone."


def period_commands(name: str, purpose: str, *, needs_segment: bool) -> click.Group:
    group, path = click.Group(name, help=purpose), f"/{name}"

    @group.command()
    @click.option(
        "--segment",
        "segment_ids",
        multiple=True,
        required=needs_segment,
        metavar="ID",
        help="May repeat." if needs_segment else "May repeat.  [default: the whole fleet]",
    )
    @click.option("--from", "start", required=True, metavar="WHEN", help=_WHEN)
    @click.option("--to", "end", required=True, metavar="WHEN", help=_WHEN)
    @click.option("--reason", required=True)
    @with_client
    def add(client: "Client", segment_ids: tuple[str, ...], **period: str) -> None:
        """Add a period. It takes in every quarter-hour that it touches."""
        for segment_id in segment_ids:  # a misspelt id is refused before any period is added
            client.call("GET", path, params={"segment_id": segment_id})
        bodies = [{"segment_id": segment_id, **period} for segment_id in segment_ids] or [period]
        _show([client.call("POST", path, json=body) for body in bodies])

    @group.command("list")
    @click.option("--segment", "segment_id", metavar="ID", help="Only those that bear on it.")
    @with_client
    def show(client: "Client", segment_id: str | None) -> None:
        """List them, past ones too."""
        wanted = {} if segment_id is None else {"segment_id": segment_id}
        _show(client.call("GET", path, params=wanted)[name])

    @group.command()
    @click.argument("number", type=int)
    @click.argument("when")
    @with_client
    def end(client: "Client", number: int, when: str) -> None:
        """Move the end of one, earlier or later."""
        _show([client.call("PATCH", f"{path}/{number}", json={"end": when})])

    @group.command()
    @click.argument("number", type=int)
    @with_client
    def cancel(client: "Client", number: int) -> None:
        """Delete one, as if it had never been."""
        client.call("DELETE", f"{path}/{number}")
        click.echo("Cancelled.")

    return group


def _show(periods: list[dict[str, Any]]) -> None:
    print_table(
        ("Number", "Segment", "From", "To", "Reason", "By"),
        (
            (p["id"], p["segment_id"] or "(all)", p["start"], p["end"], p["reason"], p["actor"])
            for p in periods
        ),
    )
