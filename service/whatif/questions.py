"""A what-if question in a user's terms, put into the model's."""

from bisect import bisect_right
from collections import Counter
from datetime import datetime

import numpy as np

from learners.arrays import Floats
from learners.timeline import SLOTS_PER_DAY, Timeline
from service.calendar import EPOCH, Calendar
from service.files import Reading
from sim.network.roads import Link
from sim.vehicles.demand import WEATHER, Conditions

TEMPERATURE_BOUNDS_C = (0.0, 10.0, 20.0, 30.0)
"""Where freezing, cold, mild, warm and hot meet."""
FRIDAY, SUNDAY = 4, 6
RECENT_DAYS = 28


def conditions_at(
    time: datetime | None, calendar: Calendar, weather: str, celsius: float
) -> Conditions:
    """No time means a weekday's morning peak, and no offset local time. Holidays are Sundays."""
    if not -90 <= celsius <= 60:
        raise ValueError(f"the temperature {celsius:g} is outside -90 to 60 °C")
    outdoors = Conditions(
        weather=list(WEATHER).index(weather),
        temperature=bisect_right(TEMPERATURE_BOUNDS_C, celsius),
    )
    if time is None:
        return outdoors
    if not 1970 <= time.year <= 2200:
        raise ValueError(f"the year {time.year} is outside 1970 to 2200")
    local = time.astimezone(calendar.zone) if time.tzinfo else time
    weekday = SUNDAY if calendar.is_holiday((local.date() - EPOCH).days) else local.weekday()
    return outdoors._replace(hour=local.hour, weekday=weekday, month=local.month - 1)


def new_road(link: Link, two_way: bool) -> list[Link]:
    if link.from_node == link.to_node:
        raise ValueError(f"a new link must join two nodes, not {link.from_node!r} to itself")
    link = link._replace(segment_id=link.segment_id or f"new:{link.from_node}-{link.to_node}")
    return [link, link.reversed(f"{link.segment_id}:reverse")] if two_way else [link]


def recent_counts(reading: Reading, calendar: Calendar) -> tuple[Floats, Timeline]:
    """The last weeks of a file, as [detector, interval]."""
    last_day = calendar.day_of(_last_busy_interval(reading))
    timeline = calendar.timeline(last_day - RECENT_DAYS + 1, last_day)
    start = calendar.start_of(int(timeline.day[0]))
    return reading.grid(start, start + len(timeline)), timeline


def usual_counts(counts: Floats, timeline: Timeline, conditions: Conditions) -> Floats:
    """Each detector's mean count at that hour on days of that type.

    For one that has none, its other counts are carried over on a typical week's curve.
    """
    weekday, hour = np.where(timeline.holiday, SUNDAY, timeline.weekday), timeline.slot // 4
    same_type = np.maximum(weekday, FRIDAY) == max(conditions.weekday, FRIDAY)
    alike = counts[:, same_type & (hour == conditions.hour)]
    usual = _ratio(np.nansum(alike, axis=1), np.isfinite(alike).sum(axis=1))
    if (lacking := np.isnan(usual)).any():
        week = np.array([[Conditions(h, day).busyness for h in range(24)] for day in range(7)])
        exposure = np.isfinite(counts[lacking]) @ week[weekday, hour]
        usual[lacking] = conditions.busyness * _ratio(np.nansum(counts[lacking], axis=1), exposure)
    return usual


def _last_busy_interval(reading: Reading) -> int:
    """The end of the last day with a tenth of the fullest one's counts: not a mistyped year."""
    sizes: Counter[int] = Counter()
    for batch in reading.batches():
        days, found = np.unique(batch.intervals // SLOTS_PER_DAY, return_counts=True)
        sizes.update(dict(zip(days.tolist(), found.tolist(), strict=True)))
    fullest = max(sizes.values())
    last_day = max(day for day, size in sizes.items() if 10 * size >= fullest)
    return min((last_day + 1) * SLOTS_PER_DAY - 1, reading.last)


def _ratio(total: Floats, weight: Floats) -> Floats:
    return total / np.where(weight > 0, weight, np.nan)
