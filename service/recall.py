"""Stored counts, each with the reason, if any, that it is kept out of training."""

import numpy as np
from sqlalchemy import Connection

from learners.arrays import Floats, Ints
from monitoring.sensors import Flag, check_counts
from service.engine.fleet import Fleet
from service.engine.periods import covered
from service.store.counts import read_counts

FLAG_NAMES = (*(flag.name.lower() for flag in Flag), "excluded", "closed")


def recall_counts(
    connection: Connection, fleet: Fleet, rows: Ints, first: int, stop: int
) -> tuple[Floats, Ints]:
    """[rows, intervals]: the counts, NaN where missing, and indexes into `FLAG_NAMES`."""
    calendar, start = fleet.calendar, fleet.context_start(first)
    counts = read_counts(connection, rows, start, stop)
    marks = np.zeros(counts.shape, np.uint8)
    for name, closed in (("excluded", False), ("closed", True)):
        periods = [period for period in fleet.periods.values() if period.closed == closed]
        marks[covered(periods, rows, start, stop)] = FLAG_NAMES.index(name)
    timeline = calendar.timeline(calendar.day_of(start), calendar.day_of(stop))
    flags = check_counts(np.where(marks, np.nan, counts), timeline, fleet.segments.lanes(rows))
    return counts[:, first - start :], (flags | marks)[:, first - start :]
