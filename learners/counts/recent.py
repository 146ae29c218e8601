"""How a road's last hours ran against its profile, and the corrections that they suggest.

Each step of `describe` fills the features from `at` on, and returns where the next one starts.
"""

import numpy as np

from learners.arrays import Floats, Ints
from learners.counts.kernel import F, inlined, kernel
from learners.counts.observations import LOOKBACK, SPAN, ZERO
from learners.counts.profiles import Variant
from learners.counts.shapes import BASIS
from learners.timeline import STEPS

VARIANTS = len(Variant)
# The signals are the profile's variants, and then these.
_ANALOGUES, _SLOPE, _SHORT_CARRY, _LONG_CARRY, _LAST_COUNT = range(VARIANTS, VARIANTS + 5)
SIGNALS = _LAST_COUNT + 1

HALF_LIVES = np.array([1.5, 4, 10, 40])
_SHORT, _LONG = 0, 2
_DECAYS = (0.5 ** (np.arange(SPAN + 4)[::-1] / HALF_LIVES[:, None])).astype(F)
"""By half-life, weights that rise to 1 at the end."""
_LAGS = 12
_GAP_LAGS = 4
_PROFILE_LAGS = (2, 4, 8)
FEATURES = (
    (_LAGS + _GAP_LAGS)
    + 4 * len(HALF_LIVES)
    + 2 * (VARIANTS + 1)
    + (STEPS + len(_PROFILE_LAGS))
    + 2
    + 3 * SIGNALS
)


@kernel
def describe(
    roots: Floats,
    bases: Floats,
    variants: Floats,
    borrowed_share: Floats,
    design: Floats,
    refit: Floats,
    analogues: Floats,
    scatter: Floats,
    origins: Ints,
    features: Floats,
    signals: Floats,
) -> tuple[Floats, Floats]:
    """Fills the first FEATURES and SIGNALS of each segment and origin, in units of its scatter.

    Returns the profile at each step, and the last LOOKBACK residuals.
    """
    rows, columns = roots.shape
    ahead = np.empty((rows, len(origins), STEPS), F)
    residuals = np.empty((rows, len(origins), LOOKBACK), F)
    base, residual, seen = np.empty(columns, F), np.empty(columns, F), np.empty(columns, F)
    carried = np.empty(len(HALF_LIVES), F)
    for s in range(rows):
        for o, now in enumerate(origins):
            unit, out, signal = F(1) / scatter[s, o], features[s, o], signals[s, o]
            _refit_profile(base, bases[s], borrowed_share[s], design, refit[s, o])
            for c in range(columns):
                seen[c] = F(roots[s, c] > 0)
                residual[c] = seen[c] * (roots[s, c] - base[c]) * unit
            for step in range(STEPS):
                ahead[s, o, step] = base[now + 1 + step]
            for lag in range(LOOKBACK):
                residuals[s, o, LOOKBACK - 1 - lag] = residual[now - lag]

            at = _lags(out, 0, residual, seen, now)
            at = _running_means(out, at, residual, seen, base, now, carried)
            at = _hindsight(out, at, residual, seen, base, variants[s], now, unit)
            at = _profile_shape(out, at, base, now, unit)
            out[at] = F(2) * analogues[s, o, STEPS] * unit
            out[at + 1] = analogues[s, o, STEPS + 1]
            last = roots[s, now] if seen[now] else base[now]
            _fill_signals(signal, base, variants[s], analogues[s, o], carried, last, now, unit)
            _signal_sums(out, at + 2, signal)
            for f in range(FEATURES):  # Squashed, so that an incident is no shock to the network.
                out[f] /= np.sqrt(F(1) + F(0.3) * abs(out[f]))
    return ahead, residuals


@inlined
def _refit_profile(
    base: Floats, at_midnight: Floats, borrowed_share: Floats, design: Floats, refit: Floats
) -> None:
    """Today's counts move the borrowed shapes, which matters where little else is known."""
    for c in range(len(base)):
        base[c] = 0
    for k in range(BASIS):
        change = refit[k]
        for c in range(len(base)):
            base[c] += change * design[k, c]
    for c in range(len(base)):
        base[c] = max(at_midnight[c] + borrowed_share[c] * base[c], F(ZERO))


@inlined
def _lags(out: Floats, at: int, residual: Floats, seen: Floats, now: int) -> int:
    """The last residuals, and which of the very last counts are missing."""
    for lag in range(_LAGS):
        out[at + lag] = residual[now - lag]
    for lag in range(_GAP_LAGS):
        out[at + _LAGS + lag] = F(1) - seen[now - lag]
    return at + _LAGS + _GAP_LAGS


@inlined
def _running_means(
    out: Floats, at: int, residual: Floats, seen: Floats, base: Floats, now: int, carried: Floats
) -> int:
    """For each half-life: the mean residual, what it would be in an hour if it kept its proportion
    to the profile, its size, and the share of counts missing. `carried` gets the proportions.
    """
    for life in range(len(HALF_LIVES)):
        decay = _DECAYS[life, _DECAYS.shape[1] - 1 - now :]
        count = total = size = expected = whole = F(0)
        for c in range(now + 1):
            whole += decay[c]
            count += decay[c] * seen[c]
            total += decay[c] * residual[c]
            size += decay[c] * abs(residual[c])
            expected += decay[c] * seen[c] * base[c]
        carried[life] = total / (expected + F(0.05) * base[now])
        out[at] = F(2) * total / (count + F(0.3))
        out[at + 1] = F(2) * carried[life] * base[now + 4]
        out[at + 2] = F(2) * ((size + F(0.4)) / (count + F(0.5)) - F(0.8))
        out[at + 3] = F(1) - count / whole
        at += 4
    return at


@inlined
def _hindsight(
    out: Floats,
    at: int,
    residual: Floats,
    seen: Floats,
    base: Floats,
    variants: Floats,
    now: int,
    unit: float,
) -> int:
    """How well each variant, and then the profile's slope, would have explained the last hours."""
    first = now + 1 - LOOKBACK
    decay, recent, present = _DECAYS[_LONG, -LOOKBACK:], residual[first:], seen[first:]
    for v in range(VARIANTS + 1):
        series = variants[v, first:] if v < VARIANTS else base[first + 1 :]
        before, is_slope = base[first - 1 :], F(v == VARIANTS)
        agreement = power = total = F(0)
        for c in range(LOOKBACK):
            value = (series[c] - is_slope * before[c]) * unit * present[c]
            agreement += decay[c] * value * recent[c]
            power += decay[c] * value * value
            total += decay[c] * decay[c] * value
        out[at], out[at + 1] = agreement / (power + F(1)), F(0.5) * total
        at += 2
    return at


@inlined
def _profile_shape(out: Floats, at: int, base: Floats, now: int, unit: float) -> int:
    """Where the profile is going, and where it has come from."""
    for step in range(STEPS):
        out[at + step] = F(0.5) * (base[now + 1 + step] - base[now]) * unit
    for n, lag in enumerate(_PROFILE_LAGS):
        out[at + STEPS + n] = F(0.5) * (base[now - lag] - base[now]) * unit
    return at + STEPS + len(_PROFILE_LAGS)


@inlined
def _fill_signals(
    signal: Floats,
    base: Floats,
    variants: Floats,
    analogues: Floats,
    carried: Floats,
    last: float,
    now: int,
    unit: float,
) -> None:
    for step in range(STEPS):
        then = now + 1 + step
        for v in range(VARIANTS):
            signal[v, step] = variants[v, then] * unit
        rise = base[min(then + 1, len(base) - 1)] - base[then - 1]
        signal[_ANALOGUES, step] = analogues[step] * unit
        signal[_SLOPE, step] = F(0.25) * rise * unit
        signal[_SHORT_CARRY, step] = carried[_SHORT] * base[then] * _DECAYS[_LONG, -1 - step]
        signal[_LONG_CARRY, step] = carried[_LONG] * base[then]
        signal[_LAST_COUNT, step] = F(0.1) * (last - base[then]) * unit


@inlined
def _signal_sums(out: Floats, at: int, signal: Floats) -> int:
    """Each signal over the near, middle and far steps."""
    for g in range(SIGNALS):
        out[at] = signal[g, 0] + signal[g, 1]
        out[at + 1] = F(0.7) * (signal[g, 2] + signal[g, 3] + signal[g, 4])
        out[at + 2] = F(0.7) * (signal[g, 5] + signal[g, 6] + signal[g, 7])
        at += 3
    return at
