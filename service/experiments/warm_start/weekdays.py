"""The study's input: one segment's weekdays, as an array of days by quarter-hours."""

import numpy as np

from learners.arrays import Floats
from learners.timeline import SLOTS_PER_DAY
from service.calendar import Calendar
from service.files.reading import Reading
from sim.counts.traffic import Traffic

_MIN_COUNTS_A_DAY = 80
_FIRST_SIMULATED_MONDAY = 20_458


def simulated_weekdays(days: int, seed: int) -> Floats:
    """The busiest of a few simulated roads."""
    traffic = Traffic(8, seed)
    weeks, weekdays = np.divmod(np.arange(days), 5)
    numbers = _FIRST_SIMULATED_MONDAY + 7 * weeks + weekdays
    counts = np.stack([traffic.day(int(day)) for day in numbers], axis=1)
    busiest: Floats = counts[counts.sum((1, 2)).argmax()]
    return busiest


def busiest_segment(reading: Reading) -> str:
    vehicles = np.zeros(len(reading.segment_ids))
    for batch in reading.batches():
        np.add.at(vehicles, batch.segments, np.nan_to_num(batch.counts))
    return reading.segment_ids[int(vehicles.argmax())]


def weekdays_of(reading: Reading, segment_id: str, calendar: Calendar) -> Floats:
    """Every weekday that has most of its counts, in order."""
    if segment_id not in reading.segment_ids:
        raise ValueError(f"there is no segment {segment_id!r} in the file")
    row = reading.segment_ids.index(segment_id)
    first_day, last_day = calendar.day_of(reading.first), calendar.day_of(reading.last)
    timeline = calendar.timeline(first_day, last_day)
    days = np.full((last_day - first_day + 1, SLOTS_PER_DAY), np.nan)
    for batch in reading.batches():
        own = batch[batch.segments == row]
        columns = own.intervals - calendar.start_of(first_day)
        days[timeline.day[columns] - first_day, timeline.slot[columns]] = own.counts
    weekday = np.isin(np.arange(first_day, last_day + 1), timeline.day[timeline.weekday < 5])
    kept: Floats = days[weekday & (np.isfinite(days).sum(1) >= _MIN_COUNTS_A_DAY)]
    return kept
