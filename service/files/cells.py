"""Whole columns, parsed quickly: each spelling is parsed once, however many rows have it."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from learners.arrays import Bools, Floats, Ints
from service.files.dates import DAY, DayFirst, Moment, parse_clock, parse_moment
from service.files.numbers import DecimalMark, parse_number
from service.stamps import EARLIEST, LATEST

_MAX_REMEMBERED = 1_000_000
_OFFSET = re.compile(r"(?<=:\d\d)(\.\d+)? ?[+-]\d\d(:?\d\d)?\s*$")


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        # A column of integers becomes one of floats as soon as pandas finds a gap in it.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def joined(columns: Sequence[pl.Series], separator: str) -> pl.Series:
    texts = [as_text(column).fill_null("") for column in columns]
    if len(texts) == 1:
        return texts[0]
    return pl.select(pl.concat_str(texts, separator=separator)).to_series()


class Lookup:
    """Applies a function of text to a column, through a table of the spellings seen so far."""

    def __init__(self, parse: Callable[[str], Any], dtype: Any) -> None:
        self._parse = parse
        self._dtype = dtype
        self._forget()

    def _forget(self) -> None:
        # Polars keeps a set of categories only for as long as some series uses it.
        self._anchor = pl.Series([""], dtype=pl.Categorical(pl.Categories.random()))
        self._values = np.array([self._parse("")], self._dtype)

    def __call__(self, column: pl.Series) -> Any:
        if len(self._values) > _MAX_REMEMBERED:
            self._forget()
        codes = as_text(column).cast(self._anchor.dtype).to_physical().fill_null(0).to_numpy()
        if (known := len(self._values)) < (size := int(codes.max(initial=0)) + 1):
            new = pl.int_range(known, size, dtype=pl.UInt32, eager=True).cat.to(self._anchor.dtype)
            parsed = np.array([self._parse(text) for text in new.to_list()], self._dtype)
            self._values = np.concatenate([self._values, parsed])
        return self._values.take(codes)


class Numbers:
    """NaN where a cell says "missing", and infinity where it is not a number that fits."""

    def __init__(self, decimal_mark: DecimalMark) -> None:
        def parse(text: str) -> float:
            number = parse_number(text, decimal_mark)
            return np.inf if number is None or abs(number) > 1e30 else number

        self._lookup = Lookup(parse, np.float32)

    def __call__(self, columns: Sequence[pl.Series]) -> Floats:
        """Rows by columns."""
        if all(column.dtype.is_numeric() for column in columns):
            values = pl.concat([column.cast(pl.Float32) for column in columns]).to_numpy()
        else:
            values = self._lookup(pl.concat([as_text(column) for column in columns]))
        return values.reshape(len(columns), -1).T


class Moments:
    """Reads one column of timestamps, or a date and a time spread over two, three or five."""

    _UNREADABLE = -(1 << 40)

    def __init__(self, day_first: DayFirst) -> None:
        def moment(text: str) -> int:
            return self._packed(parse_moment(text, day_first))

        self._moments = Lookup(moment, np.int64)
        # A date is the one written, although in UTC its midnight may fall on the day before.
        self._dates = Lookup(lambda text: moment(_OFFSET.sub("", text)), np.int64)
        self._clocks = Lookup(lambda text: self._packed(parse_clock(text)), np.int64)

    def _packed(self, moment: Moment | None) -> int:
        """The seconds, with `is_local` as the lowest bit, so that one lookup gives both."""
        return math.floor(moment.seconds) << 1 | moment.is_local if moment else self._UNREADABLE

    def __call__(self, columns: Sequence[pl.Series]) -> tuple[Ints, Bools, Bools]:
        """Seconds since 1970, whether they are on the local clock, and whether they were read."""
        if len(columns) > 1:
            packed = self._date_and_clock(columns)
        elif isinstance(kind := columns[0].dtype, pl.Datetime):
            seconds = columns[0].dt.epoch("ms").fill_null(0).to_numpy() // 1000
            packed = seconds << 1 | (kind.time_zone is None)
        else:
            packed = self._moments(columns[0])
        seconds = packed >> 1
        return seconds, (packed & 1).astype(bool), (seconds >= EARLIEST) & (seconds < LATEST)

    def _date_and_clock(self, columns: Sequence[pl.Series]) -> Any:
        split = 3 if len(columns) == 5 else 1
        hour, *minutes = columns[split:]
        padded = (as_text(minute).str.strip_chars().str.zfill(2) for minute in minutes)
        midnights = (self._dates(joined(columns[:split], "-")) >> 1) // DAY * DAY
        return (midnights << 1) + self._clocks(joined([hour, *padded], ":"))
