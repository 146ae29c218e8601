from pathlib import Path

import click


@click.command("backup")
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
def command(out: Path) -> None:
    """Copy the whole store, SQLite or PostgreSQL, to a new file. The service may be running."""
    from service.settings import load_settings
    from service.store.backup import back_up
    from service.store.opening import store_as_found

    settings = load_settings()
    with store_as_found(settings) as store:
        back_up(store, out)
    click.echo(f"Backed up {settings.store_name} to {out} ({out.stat().st_size / 1e6:,.1f} MB).")
