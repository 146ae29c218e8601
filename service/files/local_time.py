"""From the local clock to UTC, across both clock changes."""

from bisect import bisect_left
from datetime import datetime
from functools import cache
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from learners.arrays import Bools, Floats, Ints
from service.stamps import EARLIEST, LATEST

_WEEK = 7 * 86_400


def to_utc(clock: Ints, zone: ZoneInfo) -> tuple[Ints, Ints]:
    """Local seconds read with the offset from before a change, and with the one from after it.

    The two are equal at most times. The first is earlier in an hour that happens twice, and later
    in one that is skipped.
    """
    edges, before, after = _offsets(zone)
    stretch = np.searchsorted(edges, clock, "right")
    return clock - before[stretch], clock - after[stretch]


@cache
def _offsets(zone: ZoneInfo) -> tuple[Ints, Ints, Ints]:
    """Cuts the local clock into stretches: ordinary ones, and the changes between them."""

    def offset_at(moment: int) -> int:
        offset = datetime.fromtimestamp(moment, zone).utcoffset()
        return int(offset.total_seconds()) if offset else 0

    edges: list[int] = []
    before, after = [offset_at(EARLIEST)], [offset_at(EARLIEST)]
    for start, stop in pairwise(range(EARLIEST, LATEST + _WEEK, _WEEK)):
        old, new = after[-1], offset_at(stop)
        if new != old:
            week = range(start, stop + 1)
            change = week[bisect_left(week, True, key=lambda at: offset_at(at) != after[-1])]
            edges += sorted((change + old, change + new))
            before += [old, new]
            after += [new, new]
    return np.array(edges, np.int64), np.array(before), np.array(after)


def place_repeated_hours(series: Ints, early: Ints, counts: Floats) -> tuple[Bools, Bools]:
    """Which rows of a repeated hour can be placed, and which of those are its second pass.

    The rows come in the file's order. They can be placed where a series runs through the same
    times twice, forwards or backwards, with different counts.
    """
    placed, second = np.zeros((2, len(series)), bool)
    nights = _nights(early)
    order = np.lexsort((nights, series))
    keys = np.stack([series[order], nights[order]])
    in_step = 0
    groups = np.split(order, np.flatnonzero((keys[:, 1:] != keys[:, :-1]).any(axis=0)) + 1)
    for rows in groups:
        one, two = np.array_split(rows, 2)
        steps = np.sign(np.diff(early[one]))
        if (
            len(one) >= 4
            and np.array_equal(early[one], early[two])
            and abs(steps.sum()) == len(steps)
        ):
            in_step += 1
            if not np.array_equal(counts[one], counts[two], equal_nan=True):
                placed[rows] = True
                second[two if steps[0] > 0 else one] = True
    # In a shuffled file, a few series fall into that pattern by chance.
    return placed & (2 * in_step > len(groups)), second


def _nights(moments: Ints) -> Ints:
    """Numbers the clock changes that these moments belong to."""
    distinct = np.unique(moments)
    return np.searchsorted(distinct[1:][np.diff(distinct) > _WEEK], moments, "right")
