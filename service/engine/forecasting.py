"""From a window to the forecast that users see."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from learners.arrays import Bools, Floats, Ints
from learners.counts import Forecast, encode, outlook, predict
from learners.timeline import STEPS
from service.engine.fleet import Fleet
from service.engine.network import diverted
from service.engine.periods import covered, overlapping
from service.engine.window import Window

DIVERSION_DOUBT = 0.5
"""The interval widens on each side by this share of the diverted traffic."""


def forecast_from(
    fleet: Fleet, rows: Ints, window: Window, own: Floats, origin: int, steps: int = STEPS
) -> Forecast:
    """The forecast made at one origin, with shape [rows, 1, steps]."""
    shared, observations, column = fleet.models.shared, window.observations, origin - window.first
    if steps > STEPS:
        forecast = outlook(shared, observations, column, own, steps)
    else:
        forecast = predict(shared, encode(shared, observations, range(column, column + 1)), own)
    if not _is_finite(forecast).all():
        fallback = outlook(shared, observations, column, None, max(steps, STEPS))
        forecast = finite_or(forecast, fallback)
    shortened = Forecast(*(part[..., :steps] for part in _parts(forecast)))
    return with_closures(fleet, rows, range(origin, origin + 1), shortened)


def finite_or(forecast: Forecast, fallback: Forecast) -> Forecast:
    """Broken weights must not reach a reply in the moments before the monitor sees them."""
    finite = _is_finite(forecast)
    pairs = zip(_parts(forecast), _parts(fallback), strict=True)
    return Forecast(*(np.where(finite, part, other) for part, other in pairs))


def with_closures(fleet: Fleet, rows: Ints, origins: range, forecast: Forecast) -> Forecast:
    """Zero on roads that are planned to be shut, and their traffic added where it will go."""
    steps = forecast.count.shape[-1]
    first, stop = origins.start + 1, origins.stop + steps
    closures = [p for p in overlapping(fleet.periods.values(), first, stop) if p.closed]
    if not closures:
        return forecast
    count, lower, upper = _parts(forecast)
    if (extra := diverted(fleet, rows, first, stop)) is not None:
        extra = sliding_window_view(extra, steps, axis=1)
        doubt = DIVERSION_DOUBT * np.abs(extra)
        count, lower, upper = count + extra, lower + extra - doubt, upper + extra + doubt
    shut = sliding_window_view(covered(closures, rows, first, stop), steps, axis=1)
    return Forecast(*(np.where(shut, 0, np.maximum(part, 0)) for part in (count, lower, upper)))


def _parts(forecast: Forecast) -> tuple[Floats, Floats, Floats]:
    return forecast.count, forecast.lower, forecast.upper


def _is_finite(forecast: Forecast) -> Bools:
    return np.asarray(np.isfinite(sum(_parts(forecast))).all(-1, keepdims=True))
