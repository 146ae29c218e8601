"""The one reader behind every command. It makes two passes, and holds only a window in memory."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from learners.arrays import Ints
from service.calendar import time_zone
from service.counts import INTERVAL_SECONDS, CountBatch
from service.files.formats import open_sheets
from service.files.header import Table, find_table, listed
from service.files.merge import CONFLICTS, Merger, utc_text
from service.files.opening import Source, find_sources
from service.files.options import ReadOptions
from service.files.plan import Plan, make_plan
from service.files.report import Report
from service.files.scan import Scanned, Scanner, day_first_in
from service.files.scratch import Parked, Scratch
from service.files.series import BAD_ID_FAULT, is_valid_id


@dataclass(frozen=True)
class Reading:
    summary: str
    """What was understood, and what was dropped."""
    segment_ids: Sequence[str]
    """Sorted. Each has at least one count."""
    size: int
    first: int
    last: int
    _parked: Sequence[Parked]
    _renumbered: Ints

    def batches(self) -> Iterator[CountBatch]:
        """In order of time, then id, with no repeats and no missing counts."""
        for parked in self._parked:
            segments, intervals, counts = parked.load()
            yield CountBatch(self.segment_ids, self._renumbered[segments], intervals, counts)


@contextmanager
def blaming(source: Source) -> Iterator[None]:
    """Puts the file's name in front of any complaint about it."""
    try:
        yield
    except (ValueError, pl.exceptions.PolarsError) as fault:
        raise ValueError(f"{source.name}: {str(fault).splitlines()[0]}") from fault


def read_counts(paths: Iterable[Path | str], options: ReadOptions) -> Reading:
    if options.timezone:
        time_zone(options.timezone)
    sources, skipped = find_sources(map(Path, paths))
    report = Report()
    if skipped:
        report.notes.append(f"Passed over, as not tables: {listed(skipped)}")
    files = _scan(sources, options, report)
    if not any(file.runs for file in files):
        raise _no_counts(sources, report)
    if empty := [file.name for file in files if not file.runs]:
        report.notes.append(f"No counts in: {listed(empty)}")

    merger = Merger(files, report)
    scratch = Scratch()
    parked: list[Parked] = []
    ends: list[int] = []
    has_counts = np.zeros(len(merger.segment_ids), bool)
    vehicles = 0.0
    for batch in filter(len, merger.batches()):
        parked.append(scratch.park(batch.segments, batch.intervals, batch.counts))
        ends += batch.intervals[[0, -1]].tolist()
        has_counts[batch.segments] = True
        vehicles += float(batch.counts.sum(dtype=float))

    size = sum(piece.length for piece in parked)
    if report.dropped[CONFLICTS] > size / 4 + 1:
        raise ValueError(
            f"there are {report.dropped[CONFLICTS]:,} {CONFLICTS}, "
            f"such as {report.examples[CONFLICTS]}: "
            "name the column that tells them apart with --segment-column or --lane-column"
        )
    if not size:
        raise _no_counts(sources, report)
    ids = [merger.segment_ids[number] for number in np.flatnonzero(has_counts)]
    if bad := [name for name in ids if not is_valid_id(name)]:
        raise ValueError(f"the id {bad[0][:40]!r} {BAD_ID_FAULT}")
    first, last = (utc_text(ends[end] * INTERVAL_SECONDS) for end in (0, -1))
    summary = report.render(
        f"Counts: {size:,} ({vehicles:,.0f} vehicles), from {first} to {last}\n"
        f"Segments: {listed(list(map(repr, ids)))}"
    )
    return Reading(summary, ids, size, ends[0], ends[-1], parked, np.cumsum(has_counts) - 1)


def _scan(sources: Sequence[Source], options: ReadOptions, report: Report) -> list[Scanned]:
    @cache
    def day_first_elsewhere() -> bool | None:
        """A folder of daily files settles what no single one does."""
        verdicts = {
            day_first_in(table, plan.time)
            for source in (sources if len(sources) > 1 or len(options.sheets) > 1 else ())
            for table, plan in _tables(source, options)
        } - {None}
        return verdicts.pop() if len(verdicts) == 1 else None

    scratch = Scratch()
    files = []
    for source in sources:
        with blaming(source):
            for table, plan in _tables(source, options):
                scanner = Scanner(
                    source.name, table, plan, options, day_first_elsewhere, scratch, report
                )
                files.append(scanner.scan())
    return files


def _tables(source: Source, options: ReadOptions) -> list[tuple[Table, Plan]]:
    sheets = [sheet for sheet in open_sheets(source, options) if any(map(any, sheet.head))]
    tables = [table for table in map(find_table, sheets) if table]
    if len(tables) > 1 and not options.sheets:
        tables = (
            [table for table in tables if table.layout]
            or [
                table
                for table in tables
                if any(c.holds_dates and len(c.sample) > 2 for c in table.columns)
            ]
            or tables
        )
        if len(tables) > 1:
            raise ValueError(
                f"counts could be on {listed([table.sheet.form for table in tables])}: "
                "give --sheet for each one to read"
            )
    if sheets and len(tables) < max(1, len(options.sheets) * (len(sheets) > 1)):
        raise ValueError("no table with a column of dates was found in it")
    return [(table, make_plan(table, options, source.stem)) for table in tables]


def _no_counts(sources: Sequence[Source], report: Report) -> ValueError:
    losses = f": dropped {'; '.join(report.losses()[:3])}" if report.dropped else ""
    return ValueError(f"no counts in {listed([source.name for source in sources], 3)}{losses}")
