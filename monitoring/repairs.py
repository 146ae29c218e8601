"""When a bad model is retrained, how long to wait between tries, and when to call a person.

Falling back to the shared weights is never delayed. Only the race of new candidates waits.
"""

import numpy as np

from learners.arrays import Bools, Ints, Records

COOL_DOWN_INTERVALS = 8
"""The wait after a repair. It doubles with each failure in a row, up to `MAX_DOUBLINGS` times."""
MAX_DOUBLINGS = 4
PROBATION_INTERVALS = 2 * 96
"""A repair has failed if the model goes bad again within this time. If not, the slate is clean."""
ESCALATE_AFTER_FAILURES = 3

REPAIRS = np.dtype(
    [
        ("waiting", np.bool_),
        ("promoted", np.bool_),
        ("failures", np.int16),
        ("raced_at", np.int32),
    ],
    align=True,
)


def condemn(repairs: Records, rows: Ints | Bools, interval: int) -> None:
    """Note that these models were found bad, and now wait for a race on the shared weights."""
    records = repairs[rows]
    on_probation = _on_probation(records, interval)
    relapsed = records["promoted"] & ~records["waiting"]
    repairs["failures"][rows] = np.where(on_probation, records["failures"] + relapsed, 0)
    repairs["waiting"][rows] = True


def due(repairs: Records, interval: int) -> Bools:
    """The rows to race now."""
    wait = COOL_DOWN_INTERVALS << np.minimum(repairs["failures"], MAX_DOUBLINGS)
    ready: Bools = repairs["waiting"] & (interval - repairs["raced_at"] >= wait)
    return ready


def record_race(repairs: Records, rows: Ints, interval: int, promoted: Bools) -> None:
    """Note each race's outcome. One without a winner is a failure; the shared weights serve on."""
    repairs["waiting"][rows] = False
    repairs["promoted"][rows] = promoted
    repairs["failures"][rows] += ~promoted
    repairs["raced_at"][rows] = interval


def escalated(repairs: Records, interval: int) -> Bools:
    """The rows whose repairs keep failing. This clears by itself once a repair has held."""
    return (repairs["failures"] >= ESCALATE_AFTER_FAILURES) & _on_probation(repairs, interval)


def _on_probation(repairs: Records, interval: int) -> Bools:
    recent: Bools = repairs["waiting"] | (interval - repairs["raced_at"] <= PROBATION_INTERVALS)
    return recent
