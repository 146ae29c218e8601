"""Stored counts, each with the reason, if any, that it is kept out of training."""

from functools import partial

import numpy as np
from sqlalchemy import Connection

from learners.arrays import Floats, Ints
from monitoring.sensors import Flag
from service.engine.fleet import Fleet
from service.engine.periods import covered
from service.engine.swaps import closures_of_roads, with_inherited
from service.engine.window import flag
from service.store.counts import read_counts

FLAG_NAMES = (*(each.name.lower() for each in Flag), "excluded", "closed")


def recall_counts(
    connection: Connection, fleet: Fleet, rows: Ints, first: int, stop: int
) -> tuple[Floats, Ints]:
    """[rows, intervals]: the counts, NaN where missing, and indexes into `FLAG_NAMES`.

    Each day is checked against its own context, as the engine did, so a count's flag does not
    depend on the period asked for.
    """
    calendar, start = fleet.calendar, fleet.context_start(first)
    counts = read_counts(connection, rows, start, stop)
    marks = np.zeros(counts.shape, np.uint8)
    exclusions = [period for period in fleet.periods.values() if not period.closed]
    for name, periods in (("excluded", exclusions), ("closed", closures_of_roads(fleet))):
        marks[covered(periods, rows, start, stop)] = FLAG_NAMES.index(name)
    admitted = with_inherited(fleet, rows, start, counts, partial(read_counts, connection))
    admitted[marks != 0] = np.nan
    for day in range(calendar.day_of(first), calendar.day_of(stop - 1) + 1):
        today = slice(calendar.start_of(day) - start, calendar.start_of(day + 1) - start)
        since = fleet.context_start(calendar.start_of(day))
        context = admitted[:, since - start : today.stop]
        timeline = calendar.timeline(calendar.day_of(since), day)
        flags, _ = flag(fleet, rows, since, context, timeline)
        marks[:, today] |= flags[:, start + today.start - since :]
    return counts[:, first - start :], marks[:, first - start :]
