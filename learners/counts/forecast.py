"""The next eight intervals from the network, and the rest of the day from the profile."""

from dataclasses import dataclass, fields, replace

import numpy as np
import torch

from learners.arrays import Floats
from learners.counts.calibration import size_class
from learners.counts.features import inputs_at
from learners.counts.network import Encoded, run_head, run_trunk
from learners.counts.observations import LOOKBACK, Observations, counts_of, roots_of
from learners.counts.profiles import Day, Past
from learners.counts.shared import Shared
from learners.timeline import SLOTS_PER_DAY, STEPS

_ROWS_AT_ONCE = 256
_FADE_HALF_LIFE = 10
_LASTING_SHARE = 0.3
"""How much of the departure from the profile is still expected a day later."""
_FAR_WIDENING = 1.12


@dataclass(frozen=True)
class Forecast:
    """Vehicles by segment, origin and step, with a 90% interval."""

    count: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def around(cls, roots: Floats, reach: Floats) -> "Forecast":
        count = counts_of(roots)
        # The best guess at a whole number is whole, which matters on quiet roads. Unlike rounding,
        # this pull is continuous, so the last bits of a sum cannot move a forecast by a vehicle.
        count = np.maximum(count - np.sin(2 * np.pi * count) / (2 * np.pi), 0)
        lower, upper = counts_of(roots - reach[..., 0, :]), counts_of(roots + reach[..., 1, :])
        return cls(count, np.minimum(lower, count), np.maximum(upper, count))


def encode(shared: Shared, observations: Observations, origins: range) -> Encoded:
    """Does the part of forecasting that a segment's own weights cannot change."""
    today = range(
        observations.columns_of(observations.last_day).start, observations.counts.shape[1]
    )
    if not origins or origins.step < 0 or origins[0] not in today or origins[-1] not in today:
        raise ValueError(f"origins must ascend within the last day of counts, {today}: {origins}")
    parts = [
        run_trunk(shared.network, inputs_at(shared.shapes, block, np.array(origins)))
        for block in observations.blocks(_ROWS_AT_ONCE)
    ]
    encoded = Encoded(
        *(torch.cat([getattr(part, field.name) for part in parts]) for field in fields(Encoded))
    )
    widths = torch.from_numpy(shared.widths[size_class(encoded.level.numpy())])
    return replace(encoded, reach=encoded.reach * widths[..., None, :])


def predict(shared: Shared, encoded: Encoded, own: Floats | None = None) -> Forecast:
    """`own` holds each segment's offset from the shared weights."""
    offsets = None if own is None else torch.tensor(own, dtype=torch.float32)
    roots = run_head(shared.network.starts, encoded, offsets)
    with np.errstate(over="ignore", invalid="ignore"):  # Broken offsets are the monitor's to find.
        return Forecast.around(roots.numpy(), encoded.reach.numpy())


def outlook(
    shared: Shared, observations: Observations, origin: int, own: Floats | None, steps: int
) -> Forecast:
    """Up to a day ahead of one origin. Past the network's steps it fades into the profile."""
    if not 1 <= steps <= SLOTS_PER_DAY:
        raise ValueError(f"steps must be from 1 to {SLOTS_PER_DAY}, not {steps}")
    if not 0 <= origin < observations.counts.shape[1]:
        raise ValueError(f"origin {origin} is outside the counts")
    known = observations.until(origin + 1)
    encoded = encode(shared, known, range(origin, origin + 1))
    near = predict(shared, encoded, own)
    if steps <= STEPS:
        return Forecast(*(array[..., :steps] for array in vars(near).values()))

    pulse = known.pulse.copy()
    pulse[origin] = np.nan, 0
    known = replace(known, pulse=pulse)
    today = known.last_day
    days = (Day.of(day, shared.shapes, known, known_before=today + 1) for day in (today, today + 1))
    first, second = (day.profile.base[:, LOOKBACK:] for day in days)
    cells = known.cells[origin + 1 : origin + 1 + steps] - today * SLOTS_PER_DAY
    profile = np.hstack([first[:, :SLOTS_PER_DAY], second])[:, None, cells]

    handover = slice(STEPS // 2, STEPS)
    expected = profile[..., handover].mean(-1, keepdims=True)
    departure = roots_of(near.count[..., handover]).mean(-1, keepdims=True) - expected
    scatter = encoded.scatter.numpy()[..., None]
    far = profile[..., STEPS:]
    fade = 0.5 ** (np.arange(1, steps - STEPS + 1, dtype=np.float32) / _FADE_HALF_LIFE)
    # A departure seen in the small hours says little about the day's traffic, in proportion.
    carried = (0.5 + 0.5 * far / np.maximum(expected, encoded.level.numpy()[..., None])) * departure
    roots = far + carried * (_LASTING_SHARE + (1 - _LASTING_SHARE) * fade)
    settled = (
        _FAR_WIDENING * 1.645 * scatter * (0.75 + 0.25 * far / encoded.level.numpy()[..., None])
    )
    settled = np.hypot(settled, 0.7 * carried)[:, :, None]
    reach = fade * encoded.reach.numpy()[..., -1:] + (1 - fade) * settled
    rest = Forecast.around(roots, reach)
    pairs = zip(vars(near).values(), vars(rest).values(), strict=True)
    return Forecast(*(np.concatenate(pair, axis=-1) for pair in pairs))


def usual(shared: Shared, observations: Observations) -> Floats:
    """The profile for every column of the last day, as it stood when that day began."""
    today = observations.last_day
    slots = observations.timeline.slot[observations.columns_of(today)]
    bases = [
        Day.of(today, shared.shapes, block).profile.base
        for block in observations.blocks(_ROWS_AT_ONCE)
    ]
    return counts_of(np.concatenate(bases)[:, LOOKBACK + slots])


def community_shares(shared: Shared, observations: Observations) -> Floats:
    """From each segment's hint, and from how well each community's shape explains its counts."""
    shares = [
        Past.before(observations.last_day + 1, shared.shapes, block).fit.shares[:, 0]
        for block in observations.blocks(_ROWS_AT_ONCE)
    ]
    return np.concatenate(shares)
