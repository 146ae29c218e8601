import click


@click.command("set-timezone")
@click.argument("zone")
def command(zone: str) -> None:
    """Change the zone that the store's days are cut by. Stop the service first.

    Counts are kept in UTC, so none moves. Profiles follow the new local time from the next start.
    """
    from service.settings import load_settings
    from service.store.leadership import Leadership
    from service.store.opening import store_as_found

    settings = load_settings(timezone=zone)
    with store_as_found(settings) as store:
        store.migrate()
        leadership = Leadership(store)
        if (epoch := leadership.contend()) is None:
            raise ValueError("the service is running on this store: stop it first")
        with store.write(epoch) as transaction:
            transaction.set_head(timezone=settings.timezone)
        leadership.resign()
    click.echo(f"The days of {settings.store_name} are now in {settings.timezone}.")
