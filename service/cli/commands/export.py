from pathlib import Path

import click

from service.cli.filters import filter_options, period


@click.command("export")
@click.argument("what", type=click.Choice(["counts", "forecasts"]), default="counts")
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The .csv or .parquet file to write.",
)
@filter_options
def command(
    what: str, out: Path, start: str | None, end: str | None, segment_ids: tuple[str, ...]
) -> None:
    """Write counts with their flags (the default), or issued forecasts with their actuals.

    It reads the store, and the service may be running. For forecasts, --from and --to choose
    origins.
    """
    from service.files.writing import check_destination, write_table
    from service.settings import load_settings

    check_destination(out)
    settings = load_settings()
    from service.cli.progress import progress
    from service.exporting import exporting

    with exporting(settings) as export:
        wanted = period(start, end, export.zone)
        tables = export.counts if what == "counts" else export.forecasts
        write_table(out, progress(tables(wanted, segment_ids), "Exporting"))
    click.echo(f"Wrote {out}")
