"""Deciding what each column means: from the options, then a known layout, then names and cells.

Where more than one reading is possible, it stops and names the option that settles it.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from service.files import layouts
from service.files.dates import DAY, parse_clock
from service.files.header import Column, Table, listed
from service.files.layouts import Layout
from service.files.options import ReadOptions, Stamp
from service.parts import is_total

_SLOTS_IN_A_DAY = (24, 48, 96, 144, 288, 480, 1440)


@dataclass(frozen=True)
class Plan:
    time: Sequence[Column]
    segment: Sequence[Column]
    segment_id: str | None
    """For a file of one segment."""
    lane: Sequence[Column]
    counts: Sequence[Column]
    slots: Sequence[int] | None
    """With a row for each day, the seconds after midnight of each count column."""
    day_first: bool | None
    """What the layout or the header suggests. The dates themselves overrule it."""
    in_utc: bool
    stamp: Stamp
    per_hour: bool

    @property
    def is_wide(self) -> bool:
        """Whether each count column is a segment."""
        return not self.segment and self.segment_id is None

    @property
    def column_numbers(self) -> list[int]:
        used = (*self.segment, *self.lane, *self.time, *self.counts)
        return sorted({column.number for column in used})

    def describe(self) -> dict[str, str]:
        segment = listed(self.segment) if self.segment_id is None else f"all {self.segment_id!r}"
        counts = listed(self.counts)
        if self.slots:
            counts += ", a row for each day"
        elif len(self.counts) > 1 and not self.is_wide:
            counts += ", summed"
        return {
            "Segment": "one for each count column" if self.is_wide else segment,
            **({"Lane": f"{listed(self.lane)}, summed"} if self.lane else {}),
            "Time": listed(self.time),
            "Count": counts + (", in vehicles per hour" if self.per_hour else ""),
        }


def make_plan(table: Table, options: ReadOptions, file_stem: str) -> Plan:
    layout = table.layout or Layout("")

    def given(references: Sequence[str]) -> list[Column]:
        return list({c.number: c for name in references for c in table.find(name)}.values())

    segment = given(options.segment_columns)
    lane = given([options.lane_column] if options.lane_column else [])
    counts = given(options.count_columns) or given(layout.count)
    time = given(options.time_columns) or given(layout.time)
    if segment and options.segment_id is not None:
        raise ValueError("give --segment-column or --segment-id, not both")

    def free() -> list[Column]:
        taken = {column.number for column in (*segment, *lane, *time, *counts)}
        return [column for column in table.columns if column.number not in taken]

    time = time or _time_columns(free())
    if len(time) not in (1, 2, 3, 5):
        raise ValueError("--time-column takes a timestamp; a date and a time; or their parts")
    if table.layout:
        segment = segment or given(layout.segment)
        lane = lane or [column for column in given(layout.lane) if column not in segment]
    else:
        # Beside chosen count columns, text after the time is a remark unless its name says more.
        choices = [c for c in free() if len(counts) < 2 or c.number < time[0].number or _is_id(c)]
        segment = segment or _segment_column(choices, guess=options.segment_id is None)
        lane = lane or _only(
            [column for column in free() if column.is_called(layouts.LANE)], "lane"
        )
    segment_id = options.segment_id
    if lane and not segment and segment_id is None:
        segment, lane = lane, []

    slotted = _slots(counts or free()) if len(time) == 1 and time[0].holds_only_days else []
    if slotted:
        counts = [column for column, _ in slotted]
    if not table.is_named and not (counts and (segment or segment_id or len(counts) > 1)):
        raise ValueError(
            "it has no header: give --segment-column (or --segment-id), --time-column and "
            "--count-column, by number from 1"
        )
    if not counts:
        may_be_wide = not segment and segment_id is None
        counts = _count_columns(free(), may_be_wide)
        if not options.segment_columns:
            _check_shape(time[0], segment, counts, may_be_wide)
    if not segment and segment_id is None and (slotted or layout.count or _is_one_segment(counts)):
        found = layout.id_pattern and re.search(layout.id_pattern, table.titles)
        segment_id = found[1] if found else file_stem

    slots = [seconds for _, seconds in slotted] if slotted else None
    ends = slots[-1] == DAY if slots else time[-1].is_called(layouts.END)
    hourly = [bool(layouts.PER_HOUR.search(column.name)) for column in counts]
    return Plan(
        time,
        segment,
        segment_id,
        lane,
        counts,
        slots,
        _order_in_header(time[0].name, layout.day_first),
        _says_utc(time, free()),
        options.stamp or layout.stamp or ("end" if ends else "start"),
        options.per_hour or layout.per_hour or all(hourly),
    )


def _only(columns: Sequence[Column], role: str) -> list[Column]:
    if len(columns) > 1:
        raise ValueError(f"any of {listed(columns)} could be the {role}: give --{role}-column")
    return list(columns)


def _time_columns(columns: Sequence[Column]) -> list[Column]:
    dates = [column for column in columns if column.holds_dates]
    clocks = [column for column in columns if column.holds_clocks]
    by_key = {column.key: column for column in columns}
    if dates and not (dates := _best_time(dates))[0].holds_only_days:
        return dates
    if dates and clocks:
        return dates + _best_time(clocks)
    parts = layouts.DATE_PARTS[3:] if dates else layouts.DATE_PARTS
    if all(part in by_key for part in parts):
        return dates + [by_key[part] for part in parts]
    named = [column for column in columns if column.is_called(layouts.TIME)]
    if not dates and not named:
        raise ValueError("no column holds dates: give --time-column")
    return _best_time(dates or named)


def _best_time(columns: Sequence[Column]) -> list[Column]:
    """Narrows by name: `timestamp`, else a usual name, a start before an end, UTC before local."""
    for prefers in (
        lambda column: column.key == "timestamp",
        lambda column: column.is_called(layouts.TIME),
        lambda column: not column.is_called(layouts.END),
        lambda column: layouts.IN_UTC.search(column.name),
        lambda column: not column.holds_only_days,
        lambda column: column.key != "date",
    ):
        columns = list(filter(prefers, columns)) or columns
    return _only(columns, "time")


def _is_id(column: Column) -> bool:
    return any(map(column.is_called, layouts.SEGMENT[:-1]))


def _segment_column(columns: Sequence[Column], guess: bool) -> list[Column]:
    for pattern in layouts.SEGMENT if guess else layouts.SEGMENT[:-1]:
        if named := [column for column in columns if column.is_called(pattern)]:
            return _only([c for c in named if not c.key.endswith("name")] or named, "segment")
    texts = [
        column
        for column in columns
        if not (column.holds_numbers or column.holds_dates or column.holds_clocks)
        and not (column.is_no_count or column.is_called(layouts.LANE))
    ]
    # Beside many columns of numbers, a column of text is as likely a remark or a dead detector.
    if guess and texts and not any(column.is_called(layouts.COUNT) for column in columns):
        numbers = [column for column in columns if column.holds_numbers and column.name]
        if len(numbers) > 1 and not _slots(columns):
            raise ValueError(
                f"{listed(texts)} may name the segments, or each column may be one: "
                "give --segment-column or --count-column"
            )
    return _only(texts, "segment") if guess else []


def _count_columns(columns: Sequence[Column], may_be_wide: bool) -> list[Column]:
    named = [column for column in columns if column.is_called(layouts.COUNT)]
    numbers = [
        column
        for column in columns
        if column.holds_numbers
        and (column.sample or may_be_wide)
        and not (column.holds_dates or column.holds_clocks or column.is_no_count)
    ]
    lanes = [column for column in numbers if column.is_called(layouts.ONE_LANE)]
    others = [column for column in numbers if column not in named and column not in lanes]
    if len(named) == 1 and not (may_be_wide and others):
        return named
    details = [column for column in numbers if not is_total(column.key)]
    # Numbers beside a column called "value" are more likely ids than segments.
    may_be_wide &= len(details) == 1 or all(column.key != "value" for column in details)
    if not named and details and (may_be_wide or details == lanes):
        return details
    if not named and not numbers:
        raise ValueError("no column holds counts: give --count-column")
    return _only(numbers if may_be_wide or not named else named, "count")


def _check_shape(
    time: Column, segment: Sequence[Column], counts: Sequence[Column], is_wide: bool
) -> None:
    """Stops where a column could name the segments of a long table, or be one in a wide table."""
    if is_wide:
        suspects, is_odd = counts, counts[0].number < time.number < counts[-1].number
    else:
        follows_time = bool(segment) and segment[0].number > time.number
        suspects = segment
        is_odd = follows_time and not _is_id(segment[0]) and not _is_one_segment(counts)
    if is_odd:
        raise ValueError(
            f"{suspects[0]} may name the segments, or be one: "
            "give --segment-column or --count-column"
        )


def _is_one_segment(counts: Sequence[Column]) -> bool:
    if len(counts) == 1:
        column = counts[0]
        return not column.name or any(map(column.is_called, (layouts.COUNT, layouts.VALUE)))
    return all(column.is_called(layouts.ONE_LANE) for column in counts)


def _slots(columns: Sequence[Column]) -> list[tuple[Column, int]]:
    """The columns of a table with a row for each day, and their seconds after midnight."""
    clocks = [(column, parse_clock(column.name)) for column in columns if ":" in column.name]
    timed = [(column, int(clock.seconds)) for column, clock in clocks if clock]
    if len(timed) >= 4:
        # Columns that follow midnight, such as a closing 00:00, belong to the next day.
        wraps = sum(a > b for (_, a), (_, b) in pairwise(timed)) == 1
        return [(column, at + DAY * (wraps and at < timed[0][1])) for column, at in timed]
    families: defaultdict[str, list[tuple[Column, int]]] = defaultdict(list)
    for column in columns:
        if found := re.fullmatch(r"([a-z]{0,8})(\d{1,4})", column.key):
            families[found[1]].append((column, int(found[2])))
    numbered = max(families.values(), key=len, default=[])
    if not any(column.name for column in columns):
        numbered = [(column, place) for place, column in enumerate(columns)]
    numbers = sorted(number for _, number in numbered)
    if len(numbers) not in _SLOTS_IN_A_DAY or numbers[-1] - numbers[0] != len(numbers) - 1:
        return []
    step = DAY // len(numbers)
    return [(column, (number - numbers[0]) * step) for column, number in numbered]


def _says_utc(time: Sequence[Column], others: Sequence[Column]) -> bool:
    zones = {cell for column in others if column.is_called(layouts.ZONE) for cell in column.sample}
    return zones == {"UTC"} or any(layouts.IN_UTC.search(column.name) for column in time)


def _order_in_header(name: str, otherwise: bool | None) -> bool | None:
    if layouts.DAY_FIRST.search(name):
        return True
    return False if layouts.MONTH_FIRST.search(name) else otherwise
