"""Opening the configured store, and agreeing on the time zone that its days are cut by."""

from sqlalchemy import exc, select

from service.calendar import Calendar
from service.settings import Settings
from service.store.database import Store, read_head
from service.store.schema import segments


def open_store(settings: Settings) -> Store:
    store = Store(settings.store_url, settings.deployment)
    try:
        store.migrate()
    except exc.DBAPIError as error:
        cause = str(error.orig).splitlines()[0]
        raise OSError(f"cannot open the store at {settings.store_name}: {cause}") from None
    return store


def settle_timezone(store: Store, asked: str | None) -> str | None:
    """The store's zone. An empty store takes the one asked for; any other must already have it."""
    with store.read() as connection:
        recorded: str | None = read_head(connection).timezone
        in_use = connection.scalar(select(segments.c.row).limit(1)) is not None
    if asked in (None, recorded):
        return recorded
    if in_use and asked != (recorded or "UTC"):
        raise ValueError(
            f"the store's days are in {recorded or 'UTC'}, not {asked}: "
            f"to change that, stop the service and run `roadcast set-timezone {asked}`"
        )
    with store.write() as transaction:
        transaction.set_head(timezone=asked)
    return asked


def store_calendar(store: Store, settings: Settings) -> Calendar:
    zone = settle_timezone(store, settings.timezone)
    return Calendar(zone or "UTC", settings.holidays, settings.special_days)
