from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from service.cli.reading import reading_options
from service.files import ReadOptions

if TYPE_CHECKING:
    from service.files import Reading
    from service.importing import Imported


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@reading_options
def command(files: tuple[Path, ...], options: ReadOptions) -> None:
    """Load history into the store and train on it. The service may be running.

    Counts that the store already has are left as they are, so after an interruption, run the same
    command again. Use the same ROADCAST_ settings as `serve`.
    """
    from service.cli.progress import progress_bar
    from service.files import read_counts
    from service.importing import Import, leading
    from service.settings import load_settings
    from service.store.database import read_head
    from service.store.opening import store_as_found

    settings = load_settings(timezone=options.timezone)
    with store_as_found(settings) as store:
        store.migrate()
        with store.read() as connection:
            zone = settings.timezone or read_head(connection).timezone
        reading = read_counts(files, replace(options, timezone=zone))
        click.echo(reading.summary, err=True)
        with leading(store) as epoch, progress_bar("Importing", reading.first, reading.last) as bar:
            imported = Import(settings, store, reading, epoch).run(bar)
    faults = _faults(imported, reading)
    if not imported.added + imported.present:
        raise ValueError(" ".join(["nothing was imported.", *faults]))
    click.echo(f"Imported {imported.added:,} counts; {imported.present:,} were there already.")
    for fault in faults:
        click.echo(fault)
    if epoch is None and imported.added:
        click.echo("The running service is training on them.")
    if zone is None:
        click.echo("No time zone is set, so days are cut in UTC: see `roadcast set-timezone`.")


def _faults(imported: "Imported", reading: "Reading") -> list[str]:
    from service.calendar import moment_of

    faults = []
    if imported.future:
        faults.append(
            f"{imported.future:,} counts are over an hour ahead of the clock, and were left out: "
            "check the time zone and the order of day and month."
        )
    if reading.first < imported.kept_from:
        fate = f"{imported.expired:,} were left out" if imported.expired else "they only train"
        faults.append(
            f"Counts before {moment_of(imported.kept_from):%F} are past retention, so {fate}: "
            "to keep them, raise ROADCAST_COUNT_RETENTION_DAYS and import again."
        )
    return faults
