import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from service.cli.filters import filter_options, period
from service.cli.reading import reading_options
from service.files import ReadOptions

if TYPE_CHECKING:
    import polars as pl


@click.command("backtest")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--forecasts", type=Path, help="Write every forecast to this .parquet or .csv.")
@click.option("--report", type=Path, help="Write a self-contained page to this .html.")
@click.option("--holidays", metavar="REGION", help="Public holidays, such as AU-VIC.")
@click.option("--links", type=Path, help="A table of from_segment_id and to_segment_id.")
@click.option("--steps", default=8, type=click.IntRange(1, 96), help="Quarter-hours ahead.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@filter_options
@reading_options
def command(
    files: tuple[Path, ...],
    forecasts: Path | None,
    report: Path | None,
    holidays: str | None,
    links: Path | None,
    steps: int,
    as_json: bool,
    start: str | None,
    end: str | None,
    segment_ids: tuple[str, ...],
    options: ReadOptions,
) -> None:
    """Run the engine over a file, and print its errors beside the baselines'.

    --from, --to and --segment choose what is scored. The engine still learns from all that came
    before.
    """
    from rich.console import Console

    from service.backtest.outcomes import Outcomes, Scope, backtest
    from service.backtest.tally import Tally
    from service.calendar import Calendar
    from service.cli.progress import progress_bar
    from service.engine.fleet import Fleet
    from service.files import read_counts, write_table
    from service.incidents.files import read_links_file
    from service.report.findings import Findings
    from service.settings import load_settings

    if report:
        from service.report.page import check_report_path, render_report

        check_report_path(report)
    settings = load_settings(timezone=options.timezone, holidays=holidays)
    if settings.timezone is None:
        raise ValueError("give --timezone, such as Europe/Berlin: traffic keeps local time")
    fleet = Fleet(Calendar(settings.timezone, settings.holidays, settings.special_days))
    if settings.network:
        from service.roads import attach_network

        attach_network(fleet, settings)
    scope = Scope(steps, period(start, end, fleet.calendar.zone), frozenset(segment_ids))
    pairs = read_links_file(links) if links else []
    reading = read_counts(files, options)
    click.echo(reading.summary, err=True)
    if absent := sorted(set(segment_ids).difference(reading.segment_ids)):
        raise ValueError(f"--segment {absent[0]!r} is not in the file")
    if reading.last < scope.origins.start or scope.origins.stop <= reading.first:
        raise ValueError("the file has no counts between --from and --to")
    tally, findings = Tally(steps), Findings(fleet.calendar, steps)

    def run() -> Iterator["pl.DataFrame"]:
        with progress_bar("Backtesting", reading.first, reading.last) as reach:
            for found in backtest(fleet, settings, reading.batches(), scope, pairs):
                tally.add(found)
                if report:
                    findings.add(found)
                reach(fleet.progress.cursor)
                if forecasts and isinstance(found, Outcomes):
                    yield found.frame()

    if forecasts:
        write_table(forecasts, run())
    else:
        list(run())
    if as_json:
        click.echo(json.dumps(tally.summary()))
    else:
        Console().print(tally.table())
    if report:
        report.write_text(render_report(findings, fleet.segments.ids, reading, files), "utf-8")
        click.echo(f"Wrote {report}", err=True)
