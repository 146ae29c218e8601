"""The bridge between UTC interval numbers and local days, clock changes and holidays included."""

from collections.abc import Container, Iterable
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import holidays
import numpy as np

from learners.timeline import Timeline
from service.counts import INTERVAL_SECONDS

EPOCH = date(1970, 1, 1)


def moment_of(interval: int) -> datetime:
    return datetime.fromtimestamp(interval * INTERVAL_SECONDS, UTC)


def interval_at(seconds: float) -> int:
    return int(seconds // INTERVAL_SECONDS)


def interval_from(seconds: float) -> int:
    """The first interval that begins at this moment or after it."""
    return -interval_at(-seconds)


def interval_of(moment: datetime) -> int:
    return interval_at(moment.timestamp())


def date_of(day: int) -> date:
    return EPOCH + timedelta(days=day)


def time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"unknown time zone {name!r}: use a name such as Europe/Berlin") from None


def public_holidays(region: str) -> Container[date]:
    country, _, subdivision = region.upper().partition("-")
    try:
        return holidays.country_holidays(country, subdiv=subdivision or None)
    except NotImplementedError:
        raise ValueError(f"no holidays are known for {region!r}: try DE or AU-VIC") from None


class Calendar:
    """Days are numbered from 1970-01-01, local time."""

    def __init__(
        self, zone: str = "UTC", region: str | None = None, special_days: Iterable[date] = ()
    ) -> None:
        self.zone = time_zone(zone)
        self._public_holidays = public_holidays(region) if region else ()
        self._special_days = frozenset(special_days)
        self._slots = lru_cache(maxsize=256)(self._slots_of)
        self.timeline = lru_cache(maxsize=16)(self._timeline)

    def day_of(self, interval: int) -> int:
        return (moment_of(interval).astimezone(self.zone).date() - EPOCH).days

    def start_of(self, day: int) -> int:
        """The first interval of a local day."""
        return interval_of(datetime.combine(date_of(day), time(), self.zone))

    def is_holiday(self, day: int) -> bool:
        return date_of(day) in self._special_days or date_of(day) in self._public_holidays

    def _timeline(self, first_day: int, last_day: int) -> Timeline:
        days = range(first_day, last_day + 1)
        slots = [self._slots(day) for day in days]
        lengths = [len(of_day) for of_day in slots]
        holiday = [self.is_holiday(day) for day in days]
        return Timeline(
            np.repeat(days, lengths), np.concatenate(slots), np.repeat(holiday, lengths)
        )

    def _slots_of(self, day: int) -> list[int]:
        intervals = range(self.start_of(day), self.start_of(day + 1))
        clocks = (moment_of(interval).astimezone(self.zone) for interval in intervals)
        return [clock.hour * 4 + clock.minute // 15 for clock in clocks]
