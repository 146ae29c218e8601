from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import click

WELCOME = """
A town of {segments} road segments is streaming, one quarter-hour every {seconds:g} seconds.

  curl '{url}/predict?segment_id={showcase}'

  Console  {url}/
  API      {url}/docs

Its first two weeks are being trained on now. Then watch {dead} lose its detector,
and {broken} have its model scrambled and repaired. Ctrl-C stops it and deletes its data.
"""


@click.command("demo")
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=int, help="[default: 8000]")
@click.option(
    "--speed",
    default=300.0,
    show_default=True,
    type=click.FloatRange(1, 9000),
    help="Times real time.",
)
def command(host: str | None, port: int | None, speed: float) -> None:
    """Run the whole service on a simulated town. It needs no broker and keeps nothing."""
    from service.counts import INTERVAL_SECONDS
    from service.demo import Town, demo_settings, run_town
    from service.http.server import serve
    from service.runtime import Service

    seconds = INTERVAL_SECONDS / speed

    def start_town(service: Service, url: str) -> None:
        def welcome(town: Town) -> None:
            names = {"dead": town.dead_detector, "broken": town.broken_model}
            size, showcase = len(service.fleet.segments), quote(town.showcase)
            click.echo(
                WELCOME.format(segments=size, seconds=seconds, url=url, showcase=showcase, **names)
            )

        run_town(service, seconds, welcome)

    with TemporaryDirectory(prefix="roadcast-demo-") as folder:
        serve(demo_settings(Path(folder), host=host, port=port), start_town)
