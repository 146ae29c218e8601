"""Finding the table in a sheet: past the titles, with or without a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from service.files import layouts
from service.files.dates import DAY, is_date, parse_clock, parse_moment
from service.files.layouts import Layout, plain
from service.files.numbers import parse_number
from service.files.sheets import Sheet

_MAX_TITLE_ROWS = 100
_SAMPLE_ROWS = 60


@dataclass(frozen=True)
class Column:
    """A column, as its name and first cells show it."""

    number: int
    """From 0."""
    name: str
    sample: Sequence[str]
    """Cells that are not blank."""

    def __str__(self) -> str:
        return repr(self.name) if self.name else f"column {self.number + 1}"

    @cached_property
    def key(self) -> str:
        return plain(self.name)

    def is_called(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.fullmatch(self.key))

    @property
    def is_no_count(self) -> bool:
        return self.is_called(layouts.NOT_A_COUNT) or bool(layouts.MEASURE.search(self.name))

    @cached_property
    def holds_numbers(self) -> bool:
        """True of an empty column too: a detector may be silent at the top of the file."""
        numbers = sum(parse_number(cell, lambda: ".") is not None for cell in self.sample)
        return 2 * numbers >= len(self.sample)

    @cached_property
    def holds_dates(self) -> bool:
        named = self.is_called(layouts.TIME)
        return 2 * sum(is_date(cell, named) for cell in self.sample) > len(self.sample)

    @cached_property
    def holds_only_days(self) -> bool:
        moments = (parse_moment(cell, lambda: True) for cell in self.sample)
        return not any(
            moment and (moment.seconds % DAY or not moment.is_local) for moment in moments
        )

    @cached_property
    def holds_clocks(self) -> bool:
        cells = [cell for cell in self.sample if ":" in cell or self.is_called(layouts.TIME)]
        clocks = sum(parse_clock(cell) is not None for cell in cells)
        return 2 * clocks > len(self.sample) and not self.holds_dates


@dataclass(frozen=True)
class Table:
    sheet: Sheet
    columns: Sequence[Column]
    skip: int
    """Rows above the data."""
    is_named: bool
    layout: Layout | None

    @property
    def titles(self) -> str:
        above = self.sheet.head[: self.skip]
        return "\n".join([*("\t".join(row) for row in above), self.sheet.notes])

    def find(self, reference: str) -> list[Column]:
        """The columns meant by a name, a number from 1, or a range of numbers."""
        # A number is never matched loosely, or the range 4-9 would find a column called 49.
        span = _span_of(reference)
        key = None if span else plain(reference) or None
        for found in (
            [column for column in self.columns if column.name == reference],
            [column for column in self.columns if column.name.lower() == reference.lower()],
            [column for column in self.columns if column.key == key],
        ):
            if len(found) > 1:
                raise ValueError(f"several columns are called {reference!r}: give its number")
            if found:
                return found
        if span and 1 <= span[0] <= span[1] <= len(self.columns):
            return list(self.columns[span[0] - 1 : span[1]])
        raise ValueError(f"it has no column {reference!r}, only {listed(self.columns, 12)}")


def _span_of(reference: str) -> tuple[int, int] | None:
    found = re.fullmatch(r"(\d+)(?:-(\d+))?", reference)
    return (int(found[1]), int(found[2] or found[1])) if found else None


def listed(things: Sequence[object], most: int = 5) -> str:
    if len(things) > most:
        return f"{', '.join(map(str, things[: most - 2]))}, ... {things[-1]} ({len(things)} in all)"
    return ", ".join(map(str, things))


def find_table(sheet: Sheet) -> Table | None:
    """None if the sheet has no rows with a date."""
    rows = sheet.head
    for number, row in enumerate(rows[: 1 if sheet.is_typed else _MAX_TITLE_ROWS]):
        keys = set(map(plain, row))
        for layout in layouts.LAYOUTS:
            if keys.issuperset(map(plain, layout.columns)):
                return _table(sheet, number, layout)
    if sheet.is_typed:
        return _table(sheet, 0)

    widths = [_width(row) for row in rows]
    dated = [number for number, row in enumerate(rows[:_MAX_TITLE_ROWS]) if _has_date(row)]
    usual = Counter(widths[number] for number in dated).most_common(1)[0][0] if dated else 0
    # A title may hold a date too, but it is narrower than the data or is followed by the header.
    data = [number for number in dated if widths[number] >= usual][:3] or [_MAX_TITLE_ROWS]
    scores = {
        number: _header_score(row, number - data[0])
        for number, row in enumerate(rows[: data[-1]])
        if _is_header(row, number in dated, usual) and (number < data[0] or _roles(row))
    }
    if scores:
        return _table(sheet, max(scores, key=scores.__getitem__))
    if not dated:
        named = (number for number, row in enumerate(rows) if widths[number] > 1 and _roles(row))
        return next((_table(sheet, number) for number in named), None)
    # With no header to say where the data starts, every row is read, and titles are reported.
    return Table(sheet, _columns([""] * max(map(len, rows)), rows), 0, False, None)


def _table(sheet: Sheet, header: int, layout: Layout | None = None) -> Table:
    columns = _columns(sheet.head[header], sheet.head[header + 1 :])
    return Table(sheet, columns, header + 1, True, layout)


def _columns(names: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Column]:
    filled = [row for row in rows if any(row)]
    # Footers and second header rows would outvote the data in a short table.
    rows = [row for row in filled[:_SAMPLE_ROWS] if _has_date(row)] or filled[:_SAMPLE_ROWS]
    return [
        Column(number, name, [row[number] for row in rows if number < len(row) and row[number]])
        for number, name in enumerate(names)
    ]


def _is_header(row: Sequence[str], has_date: bool, usual_width: int) -> bool:
    # Segment ids in a header can look like epoch seconds.
    if has_date and (any(map(is_date, row)) or not layouts.TIME.fullmatch(plain(row[0]))):
        return False
    return _width(row) > 1 and (_roles(row) >= 2 or 0 < usual_width <= _width(row))


def _header_score(row: Sequence[str], rows_into_data: int) -> tuple[int, ...]:
    """A row of units repeats itself, and a title is farther from the data than the header is."""
    names = [cell for cell in row if cell]
    is_varied = len(set(names)) > 0.7 * len(names)
    return is_varied, _roles(row), len(names), rows_into_data < 0, -abs(rows_into_data)


def _roles(row: Sequence[str]) -> int:
    """How many of time, segment and count a row has a name for."""
    keys = set(map(plain, row))
    roles = ((layouts.TIME,), layouts.SEGMENT, (layouts.COUNT,))
    return sum(any(name.fullmatch(key) for name in names for key in keys) for names in roles)


def _width(row: Sequence[str]) -> int:
    return max((number for number, cell in enumerate(row, 1) if cell), default=0)


def _has_date(row: Sequence[str]) -> bool:
    return any(is_date(cell, may_be_number=len(cell) >= 8) for cell in row[:40])
