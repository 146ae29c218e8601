from pathlib import Path

import click


@click.command("restore")
@click.argument("backup", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(backup: Path) -> None:
    """Make a new store from a backup. The service then reads Kafka from where the backup ends."""
    from service.settings import load_settings
    from service.store.backup import restore
    from service.store.opening import store_as_found

    settings = load_settings()
    with store_as_found(settings) as store:
        restore(backup, store)
    click.echo(f"Restored {backup} to {settings.store_name}.")
