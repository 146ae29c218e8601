"""The first pass: one table's cells become runs of (series, UTC second, count), sorted by time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from learners.arrays import Bools, Floats, Ints
from service.calendar import time_zone
from service.counts import MAX_ID_LENGTH
from service.files.cells import Moments, Numbers, as_text
from service.files.dates import DayFirst, settle_day_first
from service.files.grid import Phases
from service.files.header import Column, Table, listed
from service.files.local_time import place_repeated_hours, to_utc
from service.files.numbers import settle_decimal_mark
from service.files.options import ReadOptions, Stamp
from service.files.plan import Plan
from service.files.report import Report
from service.files.scratch import Run, Scratch
from service.files.series import BAD_ID, NO_ID, SeriesIndex
from service.files.sheets import Chunk
from service.stamps import LATEST

_FOOTER_ROWS = 10
"""So many unreadable rows are no sign that a table has been misunderstood."""


@dataclass(frozen=True)
class Scanned:
    name: str
    facts: dict[str, str]
    series: Sequence[tuple[str, str]]
    """A segment's id and a lane's."""
    runs: Sequence[Run]
    phases: Phases
    first: Ints
    """Each series' earliest stamp."""
    last: Ints
    stamp: Stamp
    per_hour: bool


def spellings(table: Table, columns: Sequence[Column]) -> Iterator[list[str]]:
    """The distinct cells of some columns, chunk by chunk."""
    numbers = [column.number for column in columns]
    for chunk in table.sheet.chunks(numbers, table.skip, len(table.columns)):
        yield pl.concat(map(as_text, chunk.cells.values())).drop_nulls().unique().to_list()


def day_first_in(table: Table, columns: Sequence[Column]) -> bool | None:
    verdicts = map(settle_day_first, spellings(table, columns[:1]))
    return next((verdict for verdict in verdicts if verdict is not None), None)


class Scanner:
    def __init__(
        self,
        name: str,
        table: Table,
        plan: Plan,
        options: ReadOptions,
        other_files: DayFirst,
        scratch: Scratch,
        report: Report,
    ) -> None:
        self._name, self._table, self._plan, self._options = name, table, plan, options
        self._other_files, self._scratch, self._report = other_files, scratch, report
        self._facts = {"Format": table.sheet.form}
        if table.layout:
            self._facts["Layout"] = table.layout.name
        self._facts |= plan.describe()
        used = set(plan.column_numbers)
        if unused := [c for c in table.columns if c.number not in used and (c.name or c.sample)]:
            self._facts["Unused"] = listed(unused)
        self._moments = Moments(cache(self._day_first))
        self._numbers = Numbers(cache(self._decimal_mark))
        self._series = SeriesIndex(plan, table.sheet)
        self._runs: list[Run] = []
        self._phases = Phases()
        self._first = np.zeros(0, np.int64)
        self._last = np.zeros(0, np.int64)
        self._repeated_hours: list[tuple[Ints, Ints, Ints, Floats, Ints]] = []
        self._unreadable = self._readable = 0

    def scan(self) -> Scanned:
        table, plan = self._table, self._plan
        for chunk in table.sheet.chunks(plan.column_numbers, table.skip, len(table.columns)):
            if len(chunk):
                self._take(chunk)
        if self._repeated_hours:
            self._take_repeated_hours()
        if self._unreadable > self._readable:
            raise ValueError(f"most of it cannot be read: {'; '.join(self._report.losses()[:2])}")
        is_bare_id = [c.key for c in plan.segment] == ["id"] and not self._options.segment_columns
        if is_bare_id and self._phases.is_telling and (self._first >= self._last).all():
            raise ValueError(
                f"{plan.segment[0]} numbers its rows: give --segment-column or --segment-id"
            )
        self._facts.setdefault("Zone", "as written in each timestamp")
        return Scanned(
            self._name,
            self._facts,
            self._series.names(self._last > 0),
            self._runs,
            self._phases,
            self._first,
            self._last,
            plan.stamp,
            plan.per_hour,
        )

    def _day_first(self) -> bool | None:
        order = self._options.day_first
        if order is None:
            order = day_first_in(self._table, self._plan.time)
        if order is None:
            order = self._other_files() if self._plan.day_first is None else self._plan.day_first
        if order is not None:
            self._facts["Time"] += ", day first" if order else ", month first"
        return order

    def _decimal_mark(self) -> str | None:
        mark = self._options.decimal
        if mark is None:
            mark = settle_decimal_mark(spellings(self._table, self._plan.counts))
            if mark == "," and self._table.sheet.stores_numbers:
                mark = None  # 1.125 may be text with a thousands mark, or a true number.
        self._facts["Count"] += f", with {mark!r} as the decimal mark"
        return mark

    def _take(self, chunk: Chunk) -> None:
        plan, width = self._plan, len(self._plan.counts)
        keys = self._series.keys_of(chunk)
        seconds, is_local, dated = self._moments([chunk.cells[c.number] for c in plan.time])
        values = self._numbers([chunk.cells[column.number] for column in plan.counts])
        rows = self._sound_rows(chunk, keys, dated)
        if len(rows) < len(chunk):
            keys, values = keys[rows], values[rows]
            seconds, is_local = seconds[rows], is_local[rows]
        series, counts = self._series.series_of(keys), values.ravel()
        stamps = np.broadcast_to(seconds[:, None] + (plan.slots or 0), values.shape).ravel()

        def drop(cause: str, which: Bools) -> int:
            def example(cell: int) -> str:
                column = f", under {plan.counts[cell % width]}" if width > 1 else ""
                return self._show(chunk, rows[cell // width]) + column

            return self._report.drop(cause, which, example)

        if not (usable := (counts >= 0) & (counts < np.inf)).all():
            drop("blank counts", np.isnan(counts))
            drop("negative counts", counts < 0)
            self._unreadable += drop("counts that are not numbers", counts == np.inf)
            counts = np.where(usable, counts, np.nan)
        self._readable += int(np.count_nonzero(usable))

        if is_local.any() and (zone := self._zone(chunk, rows[is_local.argmax()])):
            local = np.repeat(is_local, width)
            stamps, late = (np.where(local, utc, stamps) for utc in to_utc(stamps, zone))
            if not (certain := stamps == late).all():
                drop("counts at a local time that the clocks skip", (stamps > late) & usable)
                if len(twice := np.flatnonzero(stamps < late)):
                    lines = chunk.first_line + rows[twice // width]
                    held = series[twice], stamps[twice], late[twice], counts[twice], lines
                    self._repeated_hours.append(held)
                series, stamps, counts = series[certain], stamps[certain], counts[certain]
        self._add_run(series, stamps, counts)

    def _sound_rows(self, chunk: Chunk, keys: Ints, dated: Bools) -> Ints:
        """The rows that have a time and an id. The others are reported, unless blank."""
        if not chunk.faults and dated.all() and keys.min() >= 0:
            return np.arange(len(chunk))
        texts = [as_text(column).str.strip_chars("\x1a \t\r") for column in chunk.cells.values()]
        filled = pl.select(pl.any_horizontal(text != "" for text in texts)).to_series()
        faults = {
            **{cause: mask.fill_null(False).to_numpy() for cause, mask in chunk.faults.items()},
            "no readable time": ~dated & filled.fill_null(False).to_numpy(),
            "no segment id": dated & (keys == NO_ID),
        }
        sound = np.ones(len(chunk), bool)
        for cause, fault in faults.items():
            lost = self._report.drop(
                f"rows with {cause}", fault & sound, lambda row: self._show(chunk, row)
            )
            self._unreadable += max(0, lost - _FOOTER_ROWS) * len(self._plan.counts)
            sound &= ~fault
        sound &= dated
        if (bad := sound & (keys == BAD_ID)).any():
            raise ValueError(
                f"an id is blank, holds a NUL or is longer than {MAX_ID_LENGTH} characters, "
                f"on {chunk.show(int(bad.argmax()))}"
            )
        return np.flatnonzero(sound)

    def _show(self, chunk: Chunk, row: int) -> str:
        return f"{PurePath(self._name).name} {chunk.show(int(row))}"

    def _zone(self, chunk: Chunk, row: int) -> ZoneInfo | None:
        if self._plan.in_utc:
            self._facts["Zone"] = "UTC, as the file says"
            return None
        if not self._options.timezone:
            raise ValueError(
                f"its times have no UTC offset ({chunk.show(int(row))}): give --timezone"
            )
        self._facts["Zone"] = self._options.timezone
        return time_zone(self._options.timezone)

    def _take_repeated_hours(self) -> None:
        series, early, late, counts, lines = map(
            np.concatenate, zip(*self._repeated_hours, strict=True)
        )
        placed, second = place_repeated_hours(series, early, counts)
        self._report.drop(
            "counts at a local time that happens twice",
            ~placed & ~np.isnan(counts),
            lambda row: f"{PurePath(self._name).name} line {lines[row]}",
        )
        self._add_run(series[placed], np.where(second, late, early)[placed], counts[placed])

    def _add_run(self, series: Ints, stamps: Ints, counts: Floats) -> None:
        known = len(self._series)
        self._phases.add(series, stamps, known)
        growth = (0, known - len(self._first))
        self._first = np.pad(self._first, growth, constant_values=LATEST)
        self._last = np.pad(self._last, growth)
        if not len(stamps):
            return
        np.minimum.at(self._first, series, stamps)
        np.maximum.at(self._last, series, stamps)
        self._runs.append(Run(self._scratch, series, stamps, counts))
