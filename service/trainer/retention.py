"""Deleting what has outlived its use, so that the store stops growing."""

import time

from learners.timeline import SLOTS_PER_DAY
from service.engine.clock import NEVER
from service.engine.fleet import Fleet
from service.settings import Settings
from service.store.archive import trim_forecasts
from service.store.counts import trim_log
from service.store.database import Transaction
from service.store.journal import trim_periods
from service.store.parts import drop_parts_before
from service.store.schema import count_days, events
from service.store.sources import release_lapsed_holds
from service.store.strays import drop_strays_before

LOG_SECONDS = 60
"""A follower that is away for longer than this reloads instead of reading the log."""
DAY_SECONDS = 86_400


def enforce_retention(transaction: Transaction, settings: Settings, fleet: Fleet) -> None:
    """Ages run back from the trainer's cursor, so nothing goes before it has been trained on."""
    now, execute = time.time(), transaction.connection.execute
    trim_log(transaction, now - LOG_SECONDS)
    forgotten = now - settings.event_retention_days * DAY_SECONDS
    execute(events.delete().where(events.c.recorded_at < forgotten))
    release_lapsed_holds(transaction)
    cursor = fleet.progress.cursor
    trim_forecasts(transaction, cursor, settings.forecast_retention_days * SLOTS_PER_DAY)
    if cursor == NEVER:
        return
    oldest_day = cursor // SLOTS_PER_DAY - settings.count_retention_days
    execute(count_days.delete().where(count_days.c.day < oldest_day))
    trim_periods(transaction, oldest_day * SLOTS_PER_DAY)
    refused_before = fleet.context_start(cursor, settings.window_days)
    drop_parts_before(transaction.connection, refused_before - SLOTS_PER_DAY)
    drop_strays_before(transaction.connection, refused_before - SLOTS_PER_DAY)
