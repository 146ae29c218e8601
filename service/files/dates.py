"""Dates and times as people and spreadsheets spell them, one cell at a time."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime
from typing import NamedTuple

from service.files.numbers import tidy
from service.stamps import EARLIEST, LATEST, epoch_seconds

DAY = 86_400
_EPOCH = date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH = 25_569
"""1970-01-01, in the day numbers of a spreadsheet."""

_MONTH_NAMES = (
    "jan ene gen jän",
    "feb fév fev",
    "mar mär mrz mrt maa",
    "apr abr avr",
    "may mai mei mag maj",
    "jun juin giu",
    "jul juil lug",
    "aug ago aoû",
    "sep set",
    "oct okt ott out",
    "nov",
    "dec dez dic déc",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_NAME = r"(?P<name>[^\W\d]{3,10})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DATES = [
    re.compile(rf"{_WEEKDAY}{pattern}(?:(?:t|_|,? (?:at |- )?)(?P<clock>.+))?")
    for pattern in (
        r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)日?",
        rf"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)[-/.] ?{_YEAR}",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /]?{_NAME},?[- /]?{_YEAR}",
        rf"{_NAME}[- /](?P<day>\d\d?)(?:st|nd|rd|th)?,?[- /]{_YEAR}",
        rf"(?P<year>\d{{4}})[- /]{_NAME}[- /](?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    )
]
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:(?:[:.h]|(?<=\d\d))(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r" ?(?:(?P<half>[ap])\.? ?m\.?|uhr|h)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?: utc)?"
)
_CLOCK_RANGE = re.compile(r"(\d\d?:\d\d(?: ?[ap]m)?) ?(?:-|–|to) ?(\d\d?:\d\d(?: ?[ap]m)?)")
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[03]0)?")


class Moment(NamedTuple):
    seconds: float
    """Since 1970-01-01, or since midnight for a time of day."""
    is_local: bool


DayFirst = Callable[[], bool | None]
"""Says how the file orders day and month. It is asked only if that matters, since it may scan."""


def parse_moment(text: str, day_first: DayFirst) -> Moment | None:
    """A date with or without a time, epoch seconds or milliseconds, or a spreadsheet's serial."""
    moment = _iso(text) if _ISO.fullmatch(text) else _spelled(tidy(text), day_first)
    return moment if moment and EARLIEST <= moment.seconds < LATEST else None


def is_date(cell: str, may_be_number: bool = False) -> bool:
    """Whether a cell reads as a date either way round. Most numbers that would are not dates."""
    if not may_be_number and (len(cell) < 6 or re.fullmatch(r"\s*\d+([.,]\d+)?\s*", cell)):
        return False
    return any(parse_moment(cell, order) for order in (lambda: True, lambda: False))


def parse_clock(text: str) -> Moment | None:
    """The time of day in a column of its own. A range such as 08:00-08:15 gives its start."""
    text = tidy(text)
    if span := _CLOCK_RANGE.fullmatch(text):
        start, end = _clock(span[1]), _clock(span[2])
        return start if start and end and 0 < (end.seconds - start.seconds) % DAY <= 3600 else None
    if dated := re.fullmatch(r"(\d{4}-\d\d-\d\d)[t ](.+)", text):
        # A spreadsheet keeps a time of day as a moment on its day 0, and 24:00 on its day 1.
        clock = _clock(dated[2])
        return Moment(DAY, True) if clock and dated[1] == "1900-01-01" else clock
    if re.fullmatch(r"0[.,]\d{3,}", text):
        return Moment(round(float(text.replace(",", ".")) * DAY), True)
    # 15 may be 00:15, but a column that also holds 16 is of hours or slot numbers.
    if re.fullmatch(r"\d?[05]|\d{3}", text):
        text = text.zfill(4)
    return _clock(text)


def settle_day_first(texts: Iterable[str]) -> bool | None:
    """Whether numeric dates put the day first, or None if they would do either way."""
    dates = {
        (int(found["first"]), int(found["second"]), found["year"])
        for text in texts
        if (found := _DATES[1].fullmatch(tidy(text)))
    }
    if dates and all(len(year) == 2 for _, _, year in dates):
        firsts, _, years = map(set, zip(*dates, strict=True))
        if len(years) > len(firsts):
            raise ValueError(
                "its dates seem to start with a two-digit year: write the year in full"
            )
    day_first = sum(second <= 12 < first <= 31 for first, second, _ in dates)
    month_first = sum(first <= 12 < second <= 31 for first, second, _ in dates)
    if day_first and month_first:
        raise ValueError(
            "some of its dates put the day first and some the month: "
            "give --day-first or --month-first to drop the others"
        )
    return bool(day_first) if day_first or month_first else None


def _iso(text: str) -> Moment | None:
    """The commonest spelling by far, and ten times quicker this way."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return _spelled(tidy(text), lambda: None)
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return Moment(aware.timestamp(), moment.tzinfo is None)


def _spelled(text: str, day_first: DayFirst) -> Moment | None:
    if re.fullmatch(r"(19|20)\d{10}(\d\d)?", text):
        text = f"{text[:8]} {text[8:]}"
    for pattern in _DATES:
        if found := pattern.fullmatch(text):
            clock = _clock(found["clock"]) if found["clock"] else Moment(0, True)
            if clock is None or (days := _days(found.groupdict(), day_first)) is None:
                return None
            return Moment(days * DAY + clock.seconds, clock.is_local)
    if not re.fullmatch(r"\d+([.,]\d+)?", text):
        return None
    number = float(text.replace(",", "."))
    if (seconds := epoch_seconds(number)) is not None:
        return Moment(seconds, False)
    return Moment(round((number - _SPREADSHEET_EPOCH) * DAY), True)


def _days(parts: dict[str, str], day_first: DayFirst) -> int | None:
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= 80 else 2000
    if "first" in parts:
        month, day = _month_and_day(parts, day_first)
    elif "name" in parts:
        name = parts["name"]
        month, day = _MONTHS.get(name[:4]) or _MONTHS.get(name[:3], 0), int(parts["day"])
    else:
        month, day = int(parts["month"]), int(parts["day"])
    try:
        return date(year, month, day).toordinal() - _EPOCH
    except ValueError:
        return None


def _month_and_day(parts: dict[str, str], day_first: DayFirst) -> tuple[int, int]:
    first, second, mark = int(parts["first"]), int(parts["second"]), parts["mark"]
    order = day_first()
    # Nobody writes the month first with dots.
    if order is None and mark != "." and first != second and max(first, second) <= 12:
        written = mark.join(parts[name] for name in ("first", "second", "year"))
        raise ValueError(
            f"nothing in it settles whether {written} puts the day or the month first: "
            "give --day-first or --month-first"
        )
    return (first, second) if order is False else (second, first)


def _clock(text: str) -> Moment | None:
    found = _CLOCK.fullmatch(text)
    if not found or not (found["minute"] or found["half"]):
        return None
    hour, minute = int(found["hour"]), int(found["minute"] or 0)
    second = float((found["second"] or "0").replace(",", "."))
    if found["half"]:
        if hour > 12:
            return None
        hour = hour % 12 + 12 * (found["half"] == "p")
    seconds = hour * 3600 + minute * 60 + second
    if minute > 59 or second >= 60 or seconds > DAY:
        return None
    if not found["sign"]:
        return Moment(seconds, not found["utc"])
    hours, minutes = int(found["hours"]), int(found["minutes"] or 0)
    if hours > 14 or minutes not in ((0, 30, 45) if found["sign"] == "+" else (0, 30)):
        return None
    offset = hours * 3600 + minutes * 60
    return Moment(seconds - offset if found["sign"] == "+" else seconds + offset, False)
