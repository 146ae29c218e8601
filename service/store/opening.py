"""Opening the configured store, and agreeing on the time zone that its days are cut by."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from sqlalchemy import exc, select

from service.calendar import Calendar
from service.settings import Settings
from service.store.database import Store, cause_of, read_head
from service.store.schema import segments


def open_store(settings: Settings) -> Store:
    """Created, or brought up to this version's format."""
    with store_as_found(settings) as store:
        store.migrate()
    return store


@contextmanager
def store_as_found(settings: Settings) -> Iterator[Store]:
    """Whatever goes wrong with the database meanwhile is told in one line."""
    url = settings.store_url
    if url.password and "@" in f"{url.host}{url.database}":
        # The rest of the password would be taken for the host, and shown in the error.
        raise ValueError("ROADCAST_DATABASE_URL: write an @ in the password as %40")
    try:
        with closing(Store(url, settings.deployment)) as store:
            yield store
    except exc.DBAPIError as error:
        raise OSError(f"cannot use the store at {settings.store_name}: {cause_of(error)}") from None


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
