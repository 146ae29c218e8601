from pathlib import Path
from typing import TYPE_CHECKING

import click

from service.cli.remote import with_client

if TYPE_CHECKING:
    from service.client import Client

_TABLE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.group("segments")
def command() -> None:
    """Describe, swap, repair and retire the running service's segments."""


@command.command()
@click.argument("file", required=False, type=_TABLE)
@click.option("--links", type=_TABLE, help="A table of from_segment_id and to_segment_id.")
@with_client
def load(client: "Client", file: Path | None, links: Path | None) -> None:
    """Register or update segments from a table, all or nothing.

    It needs segment_id, and may have latitude, longitude, from_node, to_node, lanes, road_class
    and replaces. A blank cell changes nothing.
    """
    if not (file or links):
        raise ValueError("give a file of segments, --links, or both")
    from service.incidents.files import read_links_file
    from service.metadata import read_metadata

    segments, unused = read_metadata(file) if file else ([], [])
    pairs = read_links_file(links) if links else []
    named = [{"from_segment_id": a, "to_segment_id": b} for a, b in pairs]
    client.call("PUT", "/segments", json={"segments": segments, "links": named})
    click.echo(f"Loaded {len(segments):,} segments and {len(pairs):,} links.")
    if unused:
        click.echo(f"Columns not used: {', '.join(unused)}.")


@command.command()
@click.argument("old")
@click.argument("new")
@with_client
def swap(client: "Client", old: str, new: str) -> None:
    """Retire detector OLD, and give NEW its profile, model and links."""
    client.call_segment("PUT", new, json={"replaces": old})
    click.echo(f"{new!r} replaces {old!r}, which is retired.")


@command.command()
@click.argument("segment_id")
@with_client
def retire(client: "Client", segment_id: str) -> None:
    """Stop a segment's forecasts and alerts. Its history stays."""
    client.call_segment("DELETE", segment_id)
    click.echo(f"Retired {segment_id!r}.")


@command.command()
@click.argument("segment_id")
@with_client
def register(client: "Client", segment_id: str) -> None:
    """Add a segment before its first count, or bring a retired one back."""
    client.call_segment("PUT", segment_id)
    click.echo(f"Registered {segment_id!r}.")


@command.command()
@click.argument("segment_id")
@click.confirmation_option(prompt="Its counts and forecasts will be gone for good. Erase it?")
@with_client
def erase(client: "Client", segment_id: str) -> None:
    """Delete a segment, with its counts, forecasts, incidents and records."""
    client.call_segment("DELETE", segment_id, params={"erase": True})
    click.echo(f"Erased {segment_id!r}.")


@command.command()
@click.argument("segment_id")
@with_client
def repair(client: "Client", segment_id: str) -> None:
    """Race new models for a segment now."""
    client.call_segment("POST", segment_id, "/repair")
    click.echo(f"The repair of {segment_id!r} is queued.")
