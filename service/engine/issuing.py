"""The forecast for each segment as of now, with what a reader needs in order to trust it."""

import numpy as np

from learners.arrays import Ints, Records
from learners.timeline import STEPS
from monitoring.sensors import SENSOR_STATES, sensor_states
from service.engine.clock import NEVER
from service.engine.fleet import Fleet
from service.engine.forecasting import forecast_from
from service.engine.periods import covered
from service.engine.tables import groups_of
from service.engine.window import Window, cut_window
from service.engine.workers import map_blocks

STALE_AFTER_INTERVALS = 2


def issued_dtype(steps: int = STEPS) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("origin", "i4"),
            ("issued_at", "i8"),
            ("last_count_at", "i4"),
            ("sensor", "u1"),
            ("source", "u1"),
            ("version", "i4"),
            ("trained_through", "i4"),
            ("tenths", "u4", (3, steps)),  # count, lower and upper, in tenths of a vehicle
        ]
    )


def issue(fleet: Fleet, rows: Ints, now: float, steps: int = STEPS) -> Records:
    issued = np.zeros(len(rows), issued_dtype(steps))
    issued["origin"], issued["issued_at"] = fleet.clock.origins(rows, now), now
    for name in ("source", "version", "trained_through"):
        issued[name] = fleet.models.table.records[name][fleet.model_rows(rows)]

    def fill(at: Ints) -> None:
        block, origin = rows[at], int(issued["origin"][at[0]])
        window = cut_window(fleet, block, origin)
        forecast = forecast_from(fleet, block, window, fleet.own_weights(block), origin, steps)
        parts = np.concatenate([forecast.count, forecast.lower, forecast.upper], axis=1)
        issued["tenths"][at] = np.rint(np.minimum(parts, 1e6) * 10)
        issued["last_count_at"][at] = _last_count_at(fleet, block, window)
        issued["sensor"][at] = _sensor_states(fleet, block, window, origin)

    for _, same_origin in groups_of(issued["origin"]):
        map_blocks(fill, same_origin)
    return issued


def _last_count_at(fleet: Fleet, rows: Ints, window: Window) -> Ints:
    """A count reported as missing does not make a forecast any fresher."""
    present = ~np.isnan(window.counts[:, ::-1])
    in_window = window.first + present.shape[1] - 1 - present.argmax(1)
    newest = fleet.clock.newest(rows)
    return np.where(present.any(1), in_window, np.where(newest < window.first, newest, NEVER))


def _sensor_states(fleet: Fleet, rows: Ints, window: Window, origin: int) -> Ints:
    states = sensor_states(window.counts, window.flags, origin - window.first)
    set_aside = covered(fleet.periods.values(), rows, origin, origin + 1)[:, 0]
    return np.where(set_aside, SENSOR_STATES.index("ok"), states)
