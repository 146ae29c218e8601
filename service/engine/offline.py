"""The engine without a store: counts in time order go in, and verdicts come out."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from learners.arrays import Ints
from learners.timeline import SLOTS_PER_DAY
from service.counts import CountBatch
from service.engine.caretaker import Caretaker
from service.engine.events import Event
from service.engine.fleet import Fleet
from service.engine.judge import Verdict
from service.engine.policy import Policy
from service.engine.segments import Segment


def walk(
    fleet: Fleet,
    policy: Policy,
    batches: Iterable[CountBatch],
    on_verdict: Callable[[Verdict], None] | None = None,
    links: Sequence[tuple[str, str]] = (),
) -> Iterator[list[Event]]:
    """Yields each step's events: a step judges a day or retrains on one.

    The history is kept a day ahead of the walk, so `on_verdict` can look up what came true.
    """
    caretaker, stop = Caretaker(fleet, policy, on_verdict), 0
    for batch in batches:
        if not len(batch):
            continue
        fleet.add_counts(_rows_of(fleet, batch, links), batch.intervals, batch.counts, now=0)
        stop = int(batch.intervals[-1]) + 1
        horizon = fleet.calendar.start_of(fleet.calendar.day_of(stop - 1 - SLOTS_PER_DAY))
        while (events := caretaker.step(horizon)) is not None:
            yield events
    while fleet.progress.cursor < stop and (events := caretaker.step(stop)) is not None:
        yield events


def _rows_of(fleet: Fleet, batch: CountBatch, links: Sequence[tuple[str, str]]) -> Ints:
    """Segments join in order of their first counts, so later ones cannot disturb earlier ones."""
    rows = fleet.segments.rows
    present, first_seen = np.unique(batch.segments, return_index=True)
    names = [batch.segment_ids[index] for index in present[np.argsort(first_seen)]]
    if new := [name for name in names if name not in rows]:
        fleet.put_segments([Segment(row, name) for row, name in enumerate(new, len(rows))])
        pairs = [(rows[a], rows[b]) for a, b in links if a in rows and b in rows]
        fleet.segments.set_links(np.array(pairs, np.int64).reshape(-1, 2))
    row_of_index = np.zeros(len(batch.segment_ids), np.int64)
    row_of_index[present] = [rows[batch.segment_ids[index]] for index in present]
    return row_of_index[batch.segments]
