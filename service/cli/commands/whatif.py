"""`roadcast whatif train` and `roadcast whatif predict`."""

import json
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from service.cli.outputs import check_folder, check_picture
from service.cli.reading import reading_options
from service.files.options import ReadOptions

if TYPE_CHECKING:
    from service.whatif.answers import Answer

NEW_FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING = click.Path(exists=True, path_type=Path)


def parse_time(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if text else None
    except ValueError:
        raise click.BadParameter("give a date and time such as 2027-01-05T08:00") from None


@click.group("whatif")
def command() -> None:
    """Ask where traffic goes when roads close or open."""


@command.command()
@click.option(
    "--network",
    required=True,
    metavar="PATH",
    help="GraphML, a GMNS folder, a segment table, or `town` for a generated one.",
)
@click.option("--out", required=True, type=NEW_FILE, callback=check_folder, metavar="MODEL")
@click.option(
    "--layouts",
    default=80,
    show_default=True,
    type=click.IntRange(4),
    help="How many closures and new links to simulate.",
)
@click.option("--steps", default=1200, show_default=True, type=click.IntRange(1))
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0))
def train(network: str, out: Path, layouts: int, steps: int, seed: int) -> None:
    """Learn a network's flows from simulated closures and new links."""
    from service.cli.progress import progress
    from service.whatif import load_network, storage, training

    if out.exists() and not storage.is_model(out) and out.stat().st_size:
        raise ValueError(f"{out} exists and is not a model: give --out another name")
    roads = load_network(network)
    click.echo(f"{len(roads):,} segments and {len(roads.node_ids):,} nodes")
    bars = (partial(progress, description=task) for task in ("Simulating", "Training"))
    trained = training.train(roads, layouts, steps, seed, *bars)
    storage.save_model(out, roads, trained.model)
    click.echo(
        f"RMSE on simulated layouts kept out of training: {trained.error:.1f} vehicles an hour "
        f"(shortest paths alone: {trained.assignment_error:.1f})\nWrote {out}"
    )


@command.command()
@click.argument("model")
@click.argument("also_close", nargs=-1, metavar="")
@click.option("--close", multiple=True, metavar="ID ...", help="Segments to close, each one way.")
@click.option("--both-ways", is_flag=True, help="Also close the opposite direction of each.")
@click.option("--add", nargs=2, multiple=True, metavar="NODE NODE", help="Build a two-way road.")
@click.option(
    "--time", callback=parse_time, help="Such as 2027-01-05T17:00.  [default: a weekday, 08:00]"
)
@click.option("--weather", default="clear", type=click.Choice(["clear", "rain", "snow", "storm"]))
@click.option("--temperature", default=15.0, show_default=True, help="In °C.")
@click.option("--counts", multiple=True, type=EXISTING, help="Calibrate on these counts.")
@click.option("--detectors", type=EXISTING, help="A table of detector_id and segment_id.")
@click.option("--holidays", envvar="ROADCAST_HOLIDAYS", metavar="REGION", help="Such as AU-VIC.")
@click.option("--map", "picture", type=NEW_FILE, callback=check_picture, help="Draw the change.")
@click.option("--json", "as_json", is_flag=True, help="Print every segment, as JSON.")
@reading_options
def predict(
    model: str,
    also_close: tuple[str, ...],
    close: tuple[str, ...],
    both_ways: bool,
    add: tuple[tuple[str, str], ...],
    time: datetime | None,
    weather: str,
    temperature: float,
    counts: tuple[Path, ...],
    detectors: Path | None,
    holidays: str | None,
    picture: Path | None,
    as_json: bool,
    options: ReadOptions,
) -> None:
    """Flows after a change. MODEL may also be a bare network, to use shortest paths alone."""
    from service.calendar import Calendar
    from service.files import read_counts
    from service.whatif import questions
    from service.whatif.model import NetworkModel
    from sim.network.roads import Link

    if also_close and not close:
        raise click.UsageError(f"unexpected {also_close[0]!r}: put --close before segment ids")
    if counts and not options.timezone:
        raise ValueError("give --timezone, so that counts can be matched to the time of day")
    if time and time.tzinfo and not options.timezone:
        time = time.replace(tzinfo=None)
    loaded = NetworkModel.load(model, detectors)
    calendar = Calendar(options.timezone or "UTC", holidays)
    conditions = questions.conditions_at(time, calendar, weather, temperature)
    calibration = None
    if counts:
        reading = read_counts(counts, options)
        click.echo(reading.summary, err=True)
        recent = questions.recent_counts(reading, calendar)
        usual = questions.usual_counts(*recent, conditions)
        calibration = loaded.calibrate(reading.segment_ids, usual)
    links = [link for ends in add for link in questions.new_road(Link("", *ends), two_way=True)]
    answer = loaded.predict(close + also_close, links, conditions, calibration, both_ways)
    if picture:
        from service.whatif.drawing import draw_change

        draw_change(answer, picture)
    if as_json:
        click.echo(json.dumps(answer.as_json()))
    else:
        _print_largest_changes(answer)
    for warning in answer.warnings:
        click.echo(warning, err=True)


def _print_largest_changes(answer: "Answer") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    network, change = answer.layout.network, answer.flows - answer.usual
    ranking = abs(change) if change.round().any() else answer.flows
    numbers = (Column(name, justify="right") for name in ("Usual", "Now", "Change"))
    table = Table(Column("Segment", overflow="fold"), "Name", *numbers, box=box.SIMPLE_HEAD)
    for row in ranking.argsort()[::-1][:20]:
        flows = f"{answer.usual[row]:,.0f}", f"{answer.flows[row]:,.0f}", f"{change[row]:+z,.0f}"
        table.add_row(network.segment_ids[row], network.name[row], *flows)
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(table)
    console.print(f"In {answer.unit}, calibrated on {answer.detectors} detectors.")
