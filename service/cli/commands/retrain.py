from typing import TYPE_CHECKING

import click

from service.cli.remote import with_client

if TYPE_CHECKING:
    from service.client import Client


@click.command("retrain")
@with_client
def command(client: "Client") -> None:
    """Train on the last closed day again, as after correcting its counts."""
    client.call("POST", "/retrain")
    click.echo("The retrain is queued.")
