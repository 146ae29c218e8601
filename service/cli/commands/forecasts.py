from typing import TYPE_CHECKING

import click

from service.cli.remote import print_table, with_client

if TYPE_CHECKING:
    from service.client import Client


@click.command("forecasts")
@click.argument("segment_id")
@click.option("--from", "start", metavar="WHEN", help="The first origin.  [default: a day ago]")
@click.option("--to", "end", metavar="WHEN", help="The origin to stop before.")
@with_client
def command(client: "Client", segment_id: str, start: str | None, end: str | None) -> None:
    """Show what was forecast for a segment, as it was issued."""
    wanted = {"segment_id": segment_id, "from": start, "to": end}
    given = {name: value for name, value in wanted.items() if value is not None}
    if not (found := client.call("GET", "/forecasts", params=given)["forecasts"]):
        raise ValueError("no forecast is archived for that period")
    steps = range(1, len(found[0]["forecast"]) + 1)
    print_table(
        ("Origin", "Issued at", "Model", *(f"+{15 * step}" for step in steps)),
        (
            (
                each["origin"],
                each["issued_at"],
                f"{each['model']['source']} v{each['model']['version']}",
                *(step["count"] for step in each["forecast"]),
            )
            for each in found
        ),
    )
