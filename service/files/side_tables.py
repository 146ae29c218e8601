"""Small tables beside the counts: links, segment metadata, incidents and networks."""

from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from service.calendar import time_zone
from service.files.cells import as_text
from service.files.dates import parse_moment, settle_day_first
from service.files.formats import open_sheets
from service.files.layouts import IN_UTC
from service.files.local_time import to_utc
from service.files.opening import find_sources
from service.files.options import ReadOptions
from service.files.reading import blaming
from service.files.sheets import Sheet


def read_table(path: Path | str, options: ReadOptions | None = None) -> pl.DataFrame:
    """Every column as trimmed text, with null for blank. Names become as `from_node`."""
    sources, _ = find_sources([Path(path)])
    if len(sources) > 1:
        raise ValueError(f"{path} holds several files, where one table is wanted")
    with blaming(sources[0]):
        sheets = open_sheets(sources[0], options or ReadOptions())
        if not sheets:
            raise ValueError("it is empty")
        return _read(sheets[0])


def _read(sheet: Sheet) -> pl.DataFrame:
    header = 0 if sheet.is_typed else _header_row(sheet.head)
    cells = sheet.head[header]
    names = {at: "_".join(name.lower().split()) for at, name in enumerate(cells) if name}
    if repeated := [name for name, times in Counter(names.values()).items() if times > 1]:
        raise ValueError(f"several columns are called {repeated[0]!r}")
    columns: dict[str, list[str | None]] = {name: [] for name in names.values()}
    for chunk in sheet.chunks(list(names), header + 1, len(cells)):
        for cause, broken in chunk.faults.items():
            if broken.any():
                raise ValueError(f"a row has {cause}, on {chunk.show(broken.arg_true()[0])}")
        for at, name in names.items():
            texts = as_text(chunk.cells[at]).fill_null("").to_list()
            columns[name] += [sheet.text(text) or None for text in texts]
    frame = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    return frame.filter(pl.any_horizontal(pl.all().is_not_null()))


def _header_row(rows: list[list[str]]) -> int:
    """The first row with as many cells filled as most rows have. Titles have fewer."""
    filled = [sum(map(bool, row)) for row in rows]
    _, usual = max((times, width) for width, times in Counter(filter(None, filled)).items())
    return next(number for number, width in enumerate(filled) if width >= usual)


def parse_moments(series: pl.Series, options: ReadOptions) -> pl.Series:
    """UTC timestamps, to the microsecond. A time that happens twice is taken as the earlier.

    An event that is an hour out is of more use than none, which cannot be said of a count.
    """

    @cache
    def day_first() -> bool | None:
        if options.day_first is not None:
            return options.day_first
        return settle_day_first(as_text(series).drop_nulls().unique())

    moments = []
    for row, text in enumerate(as_text(series).fill_null(""), 1):
        if (moment := parse_moment(text, day_first)) is None:
            raise ValueError(f"{series.name} {text!r}, in row {row}, is not a date and time")
        moments.append(moment)
    microseconds = np.array([round(moment.seconds * 1e6) for moment in moments], np.int64)
    is_local = np.array([moment.is_local for moment in moments], bool)
    if is_local.any() and not IN_UTC.search(series.name):
        if not options.timezone:
            example = series[int(is_local.argmax())]
            raise ValueError(f"{series.name} {example!r} has no UTC offset: give --timezone")
        clock = microseconds // 1_000_000
        offsets = clock - to_utc(clock, time_zone(options.timezone))[0]
        microseconds -= is_local * offsets * 1_000_000
    return pl.Series(series.name, microseconds).cast(pl.Datetime("us", "UTC"))
