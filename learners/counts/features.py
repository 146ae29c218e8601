"""The network's inputs at chosen origins of one day, in units of each road's own scatter."""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Floats, Ints
from learners.counts import history
from learners.counts.analogues import attend
from learners.counts.kernel import F, kernel
from learners.counts.observations import CONTEXT_DAYS, HOLIDAY, LOOKBACK, SPAN, ZERO, Observations
from learners.counts.profiles import Day, Variant
from learners.counts.rhythm import continuations
from learners.counts.shapes import BASIS, Shapes
from learners.timeline import SLOTS_PER_DAY, STEPS

_VARIANTS = len(Variant)
_PLAIN = _VARIANTS + 5
SIGNALS = _PLAIN + 2
"""The variants, then the analogues, the profile's slope, a short and a long carry-over of the
residual, the last count, and two continuations of any beat."""
_LAGS = 12
_HALF_LIVES = np.array([1.5, 4, 10, 40])
_DECAYS = (0.5 ** (np.arange(SPAN + 4)[::-1] / _HALF_LIVES[:, None])).astype(F)
_RECENT = _LAGS + 4 + 4 * len(_HALF_LIVES) + 2 * (_VARIANTS + 1) + 3 * _PLAIN + STEPS + 3 + 2
"""Features of the last hours and of the signals. Those of the calendar, fleet and road follow."""
FEATURES = _RECENT + history.TRAITS + _VARIANTS + 26


@dataclass(frozen=True)
class Inputs:
    """Every array is by segment and origin. A forecast root is `base + scatter * correction`."""

    features: Floats
    signals: Floats
    """Candidate corrections at each step."""
    shares: Floats
    base: Floats
    scatter: Floats
    level: Floats


def inputs_at(shapes: Shapes, observations: Observations, origins: Ints) -> Inputs:
    """`origins` are ascending columns of one day."""
    day = int(observations.cells[origins[0]] // SLOTS_PER_DAY)
    columns = observations.columns_of(day)
    spanned = np.arange(columns.start - LOOKBACK, columns.stop + STEPS)
    cells = np.where(spanned < 0, spanned, observations.cells[spanned.clip(0)])
    places = (cells - day * SLOTS_PER_DAY + LOOKBACK).clip(0, SPAN - 1)
    positions = origins - spanned[0]
    regular = np.array_equal(places, np.arange(SPAN))

    known = Day.of(day, shapes, observations)
    past, profile = known.past, known.profile
    roots = observations.roots_at(spanned)
    base, variants, support, design = (
        array if regular else array.take(places, axis=-1)
        for array in (profile.base, profile.variants, profile.support, profile.design)
    )
    fit = past.borrower.fit(
        np.array(roots[:, LOOKBACK:]), design.T[LOOKBACK:].copy(), positions - LOOKBACK + 1
    )
    evidence = past.history.evidence[:, None]
    variance = evidence * past.history.scatter[:, None] ** 2 + 30 * (0.4 + (0.06 * fit.level) ** 2)
    scatter = np.sqrt(variance / (evidence + 30))
    analogues = attend(
        past.history.roots.reshape(len(roots), CONTEXT_DAYS * SLOTS_PER_DAY),
        (profile.relevance + F(0.02)) * history.RECENCY * past.history.filled,
        roots,
        base,
        places,
        positions,
    )

    features = np.empty((*scatter.shape, FEATURES), F)
    stiffness = past.stiffness[:, None]
    ahead, signals, residuals = _describe(
        roots,
        base,
        variants,
        stiffness / (support[:, 0] + stiffness),
        design,
        fit.loadings - past.fit.loadings,
        analogues,
        scatter,
        positions,
        features,
    )
    signals[:, :, _PLAIN:], beats = continuations(residuals, past.history.beats)
    fleet_roots = observations.fleet.roots_at(spanned)[0]
    unusual = _fleet_departures(fleet_roots, known.fleet.base[0, places], positions)
    middle = support[:, :, positions + STEPS // 2]
    standing = [
        np.log(middle[:, 0] + 0.1) / 2,
        np.log(middle[:, 1] + 0.3),
        np.log1p(fit.evidence) / 2 - 2.5,
        2 * np.log(scatter),
        np.log(fit.level) - 2,
        np.log(ahead[..., STEPS // 2] / scatter) - 2,
    ]
    doubt = past.borrower.level[:, 1:] / past.borrower.level[:, :1]
    # A variant that is larger all day than noise alone would make it is more likely to be real.
    spread = np.sqrt(np.einsum("svp,svp->sv", profile.variants, profile.variants) / SPAN)
    context = [
        _calendar(shapes, observations, day, origins),
        np.arcsinh((2 * known.fleet_weight * ahead[..., 0] / scatter)[..., None] * unusual),
        np.array([known.fleet_weight]),
        past.history.traits[:, None],
        np.stack(standing, axis=-1),
        beats,
        (4 * doubt / (1 + 4 * fit.evidence))[..., None],
        np.log(spread[:, None] / scatter[..., None] + 0.05) * 1.5 + 2.2,
    ]
    context = [np.broadcast_to(part, (*scatter.shape, part.shape[-1])) for part in context]
    np.concatenate(context, axis=-1, out=features[..., _RECENT:])
    return Inputs(features, signals, fit.shares, ahead, scatter, fit.level)


def _calendar(shapes: Shapes, observations: Observations, day: int, origins: Ints) -> Floats:
    kinds = observations.kinds_of(day + np.arange(-1, 2))
    angles = observations.timeline.slot[origins, None] * (2 * np.pi / SLOTS_PER_DAY) * [1, 2]
    days = np.concatenate([shapes.restfulness[kinds], kinds == HOLIDAY])
    return np.hstack([np.sin(angles), np.cos(angles), np.tile(days, (len(origins), 1))], dtype=F)


def _fleet_departures(roots: Floats, base: Floats, positions: Ints) -> Floats:
    """The fleet's relative departures from its profile, strictly before each origin."""
    departure = np.where(roots > 0, (roots / base - 1).clip(-1, 1), 0)
    age = positions[:, None] - 1 - np.arange(len(roots))
    weights = (age >= 0) * (roots > 0) * base * 0.5 ** (age.clip(0) / _HALF_LIVES[:, None, None])
    means = weights @ departure / (weights.sum(-1) + 0.1 * base[positions])
    return np.column_stack([departure[positions - 1], departure[positions - 2], *means]).astype(F)


@kernel
def _describe(
    roots: Floats,
    bases: Floats,
    variants: Floats,
    borrowed_share: Floats,
    design: Floats,
    refit: Floats,
    analogues: Floats,
    scatter: Floats,
    positions: Ints,
    features: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Fills the first _RECENT features, and returns the base, the signals and the residuals."""
    rows, origins = scatter.shape
    columns = roots.shape[1]
    ahead = np.empty((rows, origins, STEPS), F)
    signals = np.empty((rows, origins, SIGNALS, STEPS), F)
    base, residual, seen = np.empty(columns, F), np.empty(columns, F), np.empty(columns, F)
    residuals = np.empty((rows, origins, LOOKBACK), F)
    carried = np.empty(len(_DECAYS), F)
    for s in range(rows):
        for o in range(origins):
            now, unit = positions[o], F(1) / scatter[s, o]
            out, signal = features[s, o], signals[s, o]
            # Today's counts move the borrowed shapes, which matters where little else is known.
            for c in range(columns):
                base[c] = 0
            for k in range(BASIS):
                change = refit[s, o, k]
                for c in range(columns):
                    base[c] += change * design[k, c]
            for c in range(columns):
                base[c] = max(bases[s, c] + borrowed_share[s, c] * base[c], F(ZERO))
                seen[c] = F(roots[s, c] > 0)
                residual[c] = seen[c] * (roots[s, c] - base[c]) * unit
            next_base = base[now + 1 :]

            for lag in range(_LAGS):
                out[lag] = residual[now - lag]
            for lag in range(4):
                out[_LAGS + lag] = F(1) - seen[now - lag]
            n = _LAGS + 4
            for d in range(len(_DECAYS)):
                decay = _DECAYS[d, _DECAYS.shape[1] - 1 - now :]
                count = total = size = expected = whole = F(0)
                for c in range(now + 1):
                    whole += decay[c]
                    count += decay[c] * seen[c]
                    total += decay[c] * residual[c]
                    size += decay[c] * abs(residual[c])
                    expected += decay[c] * seen[c] * base[c]
                carried[d] = total / (expected + F(0.05) * base[now])
                out[n] = F(2) * total / (count + F(0.3))
                out[n + 1] = F(2) * carried[d] * next_base[3]
                out[n + 2] = F(2) * ((size + F(0.4)) / (count + F(0.5)) - F(0.8))
                out[n + 3] = F(1) - count / whole
                n += 4

            # How well each variant, and the slope, would have explained the last hours.
            first = now + 1 - LOOKBACK
            decay, recent, present = _DECAYS[2, -LOOKBACK:], residual[first:], seen[first:]
            for c in range(LOOKBACK):
                residuals[s, o, c] = recent[c]
            for v in range(_VARIANTS + 1):
                series = variants[s, v, first:] if v < _VARIANTS else base[first + 1 :]
                before, slope = base[first - 1 :], F(v == _VARIANTS)
                agreement = power = total = F(0)
                for c in range(LOOKBACK):
                    value = (series[c] - slope * before[c]) * unit * present[c]
                    agreement += decay[c] * value * recent[c]
                    power += decay[c] * value * value
                    total += decay[c] * decay[c] * value
                out[n], out[n + 1] = agreement / (power + F(1)), F(0.5) * total
                n += 2

            last = roots[s, now] if seen[now] else base[now]
            for step in range(STEPS):
                at = now + 1 + step
                ahead[s, o, step] = base[at]
                for v in range(_VARIANTS):
                    signal[v, step] = variants[s, v, at] * unit
                signal[_VARIANTS, step] = analogues[s, o, step] * unit
                signal[_VARIANTS + 1, step] = (
                    F(0.25) * (base[min(at + 1, columns - 1)] - base[at - 1]) * unit
                )
                signal[_VARIANTS + 2, step] = carried[0] * base[at] * _DECAYS[2, -1 - step]
                signal[_VARIANTS + 3, step] = carried[2] * base[at]
                signal[_VARIANTS + 4, step] = F(0.1) * (last - base[at]) * unit
                out[n + step] = F(0.5) * (base[at] - base[now]) * unit
            n += STEPS
            for lag in range(3):
                out[n + lag] = F(0.5) * (base[now - (1 << lag + 1)] - base[now]) * unit
            out[n + 3], out[n + 4] = (
                F(2) * analogues[s, o, STEPS] * unit,
                analogues[s, o, STEPS + 1],
            )
            n += 5
            for g in range(_PLAIN):
                out[n] = signal[g, 0] + signal[g, 1]
                out[n + 1] = F(0.7) * (signal[g, 2] + signal[g, 3] + signal[g, 4])
                out[n + 2] = F(0.7) * (signal[g, 5] + signal[g, 6] + signal[g, 7])
                n += 3
            for f in range(_RECENT):
                out[f] /= np.sqrt(F(1) + F(0.3) * abs(out[f]))
    return ahead, signals, residuals
