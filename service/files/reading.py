"""The one reader behind every command. It makes two passes, and holds only a window in memory."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np
import polars as pl

from learners.arrays import Floats
from service.calendar import time_zone
from service.counts import INTERVAL_SECONDS, CountBatch, id_fault
from service.files.coarse import CoarseSpells
from service.files.formats import open_sheets
from service.files.header import Table, find_table, listed
from service.files.merge import CONFLICTS, Merger
from service.files.opening import Source, find_sources
from service.files.options import ReadOptions
from service.files.plan import Plan, make_plan
from service.files.report import Report, utc_text
from service.files.scan import Scanned, Scanner, day_first_in
from service.files.scratch import ParkedCounts, Scratch

_TOLERABLE_CONFLICTS = 0.25
"""As a share of the counts kept. More mean that the file has a column which tells them apart."""


@dataclass(frozen=True)
class Reading:
    summary: str
    """What was understood, and what was dropped."""
    segment_ids: Sequence[str]
    """Sorted. Each has at least one count."""
    size: int
    first: int
    last: int
    _kept: ParkedCounts

    def batches(self) -> Iterator[CountBatch]:
        """In order of time, then id, with no repeats and no missing counts."""
        renumbered = np.cumsum(self._kept.has_counts) - 1
        for batch in self._kept.batches():
            yield replace(batch, segment_ids=self.segment_ids, segments=renumbered[batch.segments])

    def grid(self, first: int, stop: int) -> Floats:
        """By segment and interval, with NaN where there is no count."""
        grid = np.full((len(self.segment_ids), stop - first), np.nan, np.float32)
        for batch in self.batches():
            within = batch[(first <= batch.intervals) & (batch.intervals < stop)]
            grid[within.segments, within.intervals - first] = within.counts
        return grid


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

    kept = _merge(files, report)
    if report.dropped[CONFLICTS] > kept.size * _TOLERABLE_CONFLICTS + 1:
        raise ValueError(
            f"there are {report.dropped[CONFLICTS]:,} {CONFLICTS}, "
            f"such as {report.examples[CONFLICTS]}: "
            "name the column that tells them apart with --segment-column or --lane-column"
        )
    if not kept.size:
        raise _no_counts(sources, report)
    ids = list(compress(kept.segment_ids, kept.has_counts))
    for name in ids:
        if fault := id_fault(name):
            raise ValueError(f"the id {name[:40]!r} {fault}")
    first, last = (utc_text(end * INTERVAL_SECONDS) for end in (kept.first, kept.last))
    summary = report.render(
        f"Counts: {kept.size:,} ({kept.vehicles:,.0f} vehicles), from {first} to {last}\n"
        f"Segments: {listed(list(map(repr, ids)))}"
    )
    return Reading(summary, ids, kept.size, kept.first, kept.last, kept)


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
    sheets = open_sheets(source, options)
    tables = [table for table in map(find_table, sheets) if table]
    if len(tables) < len(sheets) and (options.sheets or not tables):
        raise ValueError("no table with a column of dates was found in it")
    if len(tables) > 1 and not options.sheets:
        tables = [_likeliest(tables)]
    return [(table, make_plan(table, options, source.stem)) for table in tables]


def _likeliest(tables: Sequence[Table]) -> Table:
    """A workbook's other sheets may describe the counts, and have a date or two."""
    known = [table for table in tables if table.layout]
    dated = [t for t in tables if any(c.holds_dates and len(c.sample) > 2 for c in t.columns)]
    likely = known or dated or tables
    if len(likely) > 1:
        forms = listed([table.sheet.form for table in likely])
        raise ValueError(f"counts could be on {forms}: give --sheet for each one to read")
    return likely[0]


def _merge(files: Sequence[Scanned], report: Report) -> ParkedCounts:
    merger = Merger(files, report)
    spells = CoarseSpells(len(merger.segment_ids))
    merged = ParkedCounts(merger.segment_ids, spells.watch(merger.batches()))
    if not spells:
        return merged
    cause = "counts within a day of hourly or half-hourly ones"
    fine = (report.without(cause, batch, spells.cover(batch)) for batch in merged.batches())
    return ParkedCounts(merger.segment_ids, fine)


def _no_counts(sources: Sequence[Source], report: Report) -> ValueError:
    losses = f": dropped {'; '.join(report.losses()[:3])}" if report.dropped else ""
    return ValueError(f"no counts in {listed([source.name for source in sources], 3)}{losses}")
