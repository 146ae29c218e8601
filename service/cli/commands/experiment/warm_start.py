"""`roadcast experiment warm-start`."""

import json
from pathlib import Path

import click

from service.cli.outputs import check_picture
from service.cli.reading import reading_options
from service.files.options import ReadOptions


@click.command("warm-start")
@click.argument("file", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--segment", metavar="ID", help="The segment to study.  [default: the busiest]")
@click.option("--seeds", default=100, show_default=True, type=click.IntRange(2, 10_000))
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0))
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=check_picture,
    help="Draw the distributions and recovery curves in this .png, .svg or .pdf file.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
@reading_options
def command(
    file: Path | None,
    segment: str | None,
    seeds: int,
    seed: int,
    plot: Path | None,
    as_json: bool,
    options: ReadOptions,
) -> None:
    """Repeat Aye et al.'s warm-start experiments on FILE, or on a simulated road."""
    from rich.console import Console

    from service.calendar import Calendar
    from service.cli.progress import progress
    from service.experiments.warm_start import report, study, weekdays
    from service.files.reading import read_counts

    if file:
        if not options.timezone:
            raise ValueError("give --timezone, so that weekdays can be told from weekends")
        reading = read_counts([file], options)
        segment = segment or weekdays.busiest_segment(reading)
        days = weekdays.weekdays_of(reading, segment, Calendar(options.timezone))
    elif segment:
        raise ValueError("--segment names a segment of FILE, and no file was given")
    else:
        days = weekdays.simulated_weekdays(study.WINDOW_DAYS + study.RECOVERY_DAYS, seed)

    runs = study.Study(days, seeds, seed)
    for _ in progress(runs.run(), "Training", runs.steps):
        pass
    if plot:
        report.plot(runs.results, plot)
    if as_json:
        outcome = {"tables": report.tables(runs.results), "findings": report.findings(runs.results)}
        click.echo(json.dumps({"segment_id": segment, "seeds": seeds, **outcome}, indent=2))
        return
    click.echo(f"{f'Segment {segment}' if segment else 'A simulated road'}, {seeds} seeds")
    for table in report.printable(runs.results):
        Console().print(table)
