"""Counts. Ingest appends them to a log; the leader later folds the log into one array per day.

Appending is quick whatever the order of arrival, followers read the log in commit order, and a
whole day of the fleet loads in milliseconds.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import ColumnElement, Connection, func, select

from learners.arrays import Bools, Floats, Ints
from learners.timeline import SLOTS_PER_DAY
from service.engine.history import with_rows
from service.engine.tables import BLOCK, groups_of
from service.store.arrays import pack, unpack
from service.store.database import Transaction, read_head
from service.store.schema import count_days, count_log, head, upsert

READ_AT_ONCE = 2_000_000
"""Counts of the log that a reader takes in one go, which bounds its memory."""
_WITHDRAWN = -1
"""In a day array, a count that was later corrected to missing. An import leaves it so."""
_EMPTY_DAY = np.empty((0, SLOTS_PER_DAY), np.float32)


@dataclass(frozen=True)
class LogEntry:
    revision: int
    written_at: float
    rows: Ints
    intervals: Ints
    counts: Floats
    imported: bool

    @property
    def heard_at(self) -> float | None:
        """When the feed delivered these counts. None for imported history."""
        return None if self.imported else self.written_at


def append_counts(
    transaction: Transaction,
    rows: Ints,
    intervals: Ints,
    counts: Floats,
    now: float,
    imported: bool = False,
) -> None:
    """At most once in a transaction. Of repeats, the last wins."""
    if not len(rows):
        return
    cells = intervals.astype(np.int64) << 32 | rows
    _, from_end = np.unique(cells[::-1], return_index=True)
    kept = np.sort(len(cells) - 1 - from_end)
    columns = {
        "rows": rows[kept].astype(np.int32),
        "intervals": intervals[kept].astype(np.int32),
        "counts": counts[kept].astype(np.float32),
        "imported": np.array(imported),
    }
    transaction.connection.execute(
        count_log.insert(),
        {
            "revision": transaction.revision,
            "first_day": int(intervals.min()) // SLOTS_PER_DAY,
            "last_day": int(intervals.max()) // SLOTS_PER_DAY,
            "size": len(kept),
            "written_at": now,
            "payload": pack(columns),
        },
    )


def read_log(connection: Connection, after: int, through: int) -> tuple[list[LogEntry], int]:
    """The next entries, and the revision up to which they are complete."""
    wanted = count_log.c.revision.between(after + 1, through)
    sizes = select(count_log.c.revision, count_log.c.size).where(wanted).order_by("revision")
    total = 0
    for revision, size in connection.execute(sizes).all():
        total += size
        if total >= READ_AT_ONCE:
            through = revision
            break
    return list(_entries(connection, count_log.c.revision.between(after + 1, through))), through


def read_days(connection: Connection, days: range, rows: Ints | None = None) -> Floats:
    """[rows, intervals of these UTC days], exactly as stored. By default, every row with counts."""
    counts = _read_cells(connection, days, rows)
    counts[counts == _WITHDRAWN] = np.nan
    return counts


def are_vacant(connection: Connection, rows: Ints, intervals: Ints) -> Bools:
    """For each row and interval, whether it has never had a count."""
    vacant = np.empty(len(rows), bool)
    for day, at in groups_of(intervals // SLOTS_PER_DAY):
        present, index = np.unique(rows[at], return_inverse=True)
        cells = _read_cells(connection, range(day, day + 1), present)
        vacant[at] = np.isnan(cells[index, intervals[at] % SLOTS_PER_DAY])
    return vacant


def _read_cells(connection: Connection, days: range, rows: Ints | None) -> Floats:
    in_range: ColumnElement[bool] = count_days.c.day.between(days.start, days.stop - 1)
    if rows is not None:
        in_range &= count_days.c.block.in_(np.unique(rows // BLOCK).tolist())
    grids = _grids(connection, in_range)
    pending = _entries(
        connection,
        count_log.c.revision > select(head.c.compacted_through).scalar_subquery(),
        count_log.c.first_day < days.stop,
        count_log.c.last_day >= days.start,
    )
    for entry in pending:
        for (day, block), piece in _pieces([entry]):
            if day in days:
                grids[day, block] = _folded(grids.get((day, block), _EMPTY_DAY), *piece)
    if rows is None:
        rows = np.arange(max((b * BLOCK + len(grid) for (_, b), grid in grids.items()), default=0))
    counts = np.full((len(rows), len(days), SLOTS_PER_DAY), np.nan, np.float32)
    blocks = dict(groups_of(rows // BLOCK))
    for (day, block), grid in grids.items():
        if (at := blocks.get(block)) is not None:
            at = at[rows[at] % BLOCK < len(grid)]
            counts[at, day - days.start] = grid[rows[at] % BLOCK]
    return counts.reshape(len(rows), len(days) * SLOTS_PER_DAY)


def read_counts(connection: Connection, rows: Ints, first: int, stop: int) -> Floats:
    days = range(first // SLOTS_PER_DAY, (stop - 1) // SLOTS_PER_DAY + 1)
    start = first % SLOTS_PER_DAY
    return read_days(connection, days, rows)[:, start : start + stop - first]


def compacted_days(connection: Connection) -> set[int]:
    return set(connection.scalars(select(count_days.c.day).distinct()))


def compact(transaction: Transaction, entries: Sequence[LogEntry], through: int) -> None:
    """Fold the log up to revision `through` into the day arrays."""
    for (day, block), piece in _pieces(entries):
        same = (count_days.c.day == day) & (count_days.c.block == block)
        grid = _grids(transaction.connection, same).get((day, block), _EMPTY_DAY)
        _save_grid(transaction.connection, day, block, _folded(grid, *piece))
    transaction.set_head(compacted_through=through)


def trim_log(transaction: Transaction, written_before: float) -> None:
    """Drop compacted entries that every healthy follower has long since read."""
    state = read_head(transaction.connection)
    through = transaction.connection.scalar(
        select(func.max(count_log.c.revision)).where(
            count_log.c.revision <= state.compacted_through, count_log.c.written_at < written_before
        )
    )
    if through:
        transaction.connection.execute(count_log.delete().where(count_log.c.revision <= through))
        transaction.set_head(trimmed_through=through)


def erase_logged(transaction: Transaction, row: int) -> set[int]:
    """Blank a row's counts in the log. Returns the days that they belong to."""
    connection, days = transaction.connection, set()
    for revision in connection.scalars(select(count_log.c.revision)).all():
        same = count_log.c.revision == revision
        columns = unpack(connection.execute(select(count_log.c.payload).where(same)).scalar_one())
        if (erased := columns["rows"] == row).any():
            columns["counts"][erased] = np.nan
            connection.execute(count_log.update().where(same).values(payload=pack(columns)))
            days.update((columns["intervals"][erased] // SLOTS_PER_DAY).tolist())
    return days


def erase_days(transaction: Transaction, row: int, days: Collection[int]) -> None:
    block, place = divmod(row, BLOCK)
    wanted = count_days.c.day.in_(days) & (count_days.c.block == block)
    for (day, _), grid in _grids(transaction.connection, wanted).items():
        if not np.isnan(grid[place : place + 1]).all():
            grid[place] = np.nan
            _save_grid(transaction.connection, day, block, grid)


def _entries(connection: Connection, *where: ColumnElement[bool]) -> Iterator[LogEntry]:
    query = select(count_log.c.revision, count_log.c.written_at, count_log.c.payload).where(*where)
    for revision, written_at, payload in connection.execute(query.order_by("revision")):
        columns = unpack(payload)
        imported = bool(columns.pop("imported"))
        yield LogEntry(revision, written_at, imported=imported, **columns)


def _grids(connection: Connection, where: ColumnElement[bool]) -> dict[tuple[int, int], Floats]:
    found = connection.execute(select(count_days).where(where))
    return {(day, block): unpack(payload)["counts"] for day, block, payload in found}


def _save_grid(connection: Connection, day: int, block: int, grid: Floats) -> None:
    payload = pack({"counts": grid})
    upsert(connection, count_days, [{"day": day, "block": block, "payload": payload}])


def _pieces(
    entries: Sequence[LogEntry],
) -> Iterator[tuple[tuple[int, int], tuple[Ints, Ints, Floats]]]:
    """For each day array that the entries touch: the rows, columns and counts to put in it."""
    if not entries:
        return
    days, columns = np.divmod(np.concatenate([e.intervals for e in entries]), SLOTS_PER_DAY)
    blocks, rows = np.divmod(np.concatenate([e.rows for e in entries]), BLOCK)
    counts = np.concatenate([e.counts for e in entries])
    for key, at in groups_of(days.astype(np.int64) << 32 | blocks):
        yield divmod(key, 1 << 32), (rows[at], columns[at], counts[at])


def _folded(grid: Floats, rows: Ints, columns: Ints, counts: Floats) -> Floats:
    grid = with_rows(grid, int(rows.max()) + 1)
    missing = np.isnan(counts)
    # NumPy assigns in order, so a later count replaces an earlier one.
    if missing.any():
        grid[rows[~missing], columns[~missing]] = _WITHDRAWN
        counts = np.where(missing & ~np.isnan(grid[rows, columns]), _WITHDRAWN, counts)
    grid[rows, columns] = counts
    return grid
