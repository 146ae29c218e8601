"""`roadcast convert`."""

from pathlib import Path

import click

from service.cli.reading import reading_options
from service.files.options import ReadOptions


@click.command("convert")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The .csv or .parquet file to write.",
)
@reading_options
def command(files: tuple[Path, ...], out: Path, options: ReadOptions) -> None:
    """Write the counts in exports (files or folders) as one clean table."""
    from service.files.reading import read_counts
    from service.files.writing import check_destination, counts_frame, write_table

    check_destination(out)
    if out.exists() and any(out.resolve().is_relative_to(file.resolve()) for file in files):
        raise ValueError(f"{out} is also being read: give --out another name or folder")
    reading = read_counts(files, options)
    click.echo(reading.summary)
    write_table(out, map(counts_frame, reading.batches()))
    click.echo(f"Wrote {out}")
