from pathlib import Path

import click

from service.cli.reading import reading_options
from service.files import ReadOptions


@click.command("replay")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--url", help="The service, such as http://127.0.0.1:8000.")
@click.option("--kafka", metavar="HOST:PORT", help="A broker, with the ROADCAST_KAFKA_ settings.")
@click.option(
    "--speed",
    type=click.FloatRange(0, min_open=True),
    help="Times real time: 900 is an interval a second.  [default: as fast as possible]",
)
@click.option("--incidents", is_flag=True, help="The files hold incidents, not counts.")
@reading_options
def command(
    files: tuple[Path, ...],
    url: str | None,
    kafka: str | None,
    speed: float | None,
    incidents: bool,
    options: ReadOptions,
) -> None:
    """Send a file to the service in time order. A token is read from ROADCAST_API_TOKEN."""
    if bool(url) == bool(kafka):
        raise ValueError("give either --url or --kafka")
    from service.cli.progress import progress_bar
    from service.client import Client
    from service.files import counts_frame, read_counts
    from service.incidents.files import incidents_frame, read_incident_files
    from service.replay import HttpSender, KafkaSender, Sender, replay
    from service.settings import load_settings

    settings, what = load_settings(kafka_bootstrap=kafka), "incidents" if incidents else "counts"
    if incidents:
        found = read_incident_files(files, options)
        size, frames = len(found), iter([incidents_frame(found)])
    else:
        reading = read_counts(files, options)
        click.echo(reading.summary, err=True)
        size, frames = reading.size, map(counts_frame, reading.batches())
    sender: Sender
    if url:
        sender = HttpSender(Client(url, settings.api_token), f"/{what}")
    else:
        sender = KafkaSender(settings, getattr(settings, f"kafka_{what}_topic"))
    with progress_bar("Replaying", 0, size) as reach:
        for sent in replay(frames, sender, speed, feed=None if incidents else settings):
            reach(sent)
    if sender.rejected:
        refused = f"{sender.rejected:,} of {size:,} {what} were refused"
        raise ValueError(f"{refused}; the first because {sender.first_reason}")
    click.echo(f"Sent {size:,} {what}.", err=True)
