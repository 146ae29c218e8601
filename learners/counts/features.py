"""The network's inputs at chosen origins of one day, in units of each road's own scatter.

The small constants bring each feature to about unit size. The shipped prior was trained on these
features in this order, so any change here means building it again.
"""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Floats, Ints
from learners.counts import history, recent
from learners.counts.analogues import attend
from learners.counts.borrowing import Fit
from learners.counts.kernel import F
from learners.counts.observations import CONTEXT_DAYS, HOLIDAY, LOOKBACK, SPAN, Observations
from learners.counts.profiles import Day, Past
from learners.counts.rhythm import CONTINUATIONS, continuations
from learners.counts.shapes import Shapes
from learners.counts.span import Span
from learners.timeline import SLOTS_PER_DAY, STEPS

SIGNALS = recent.SIGNALS + CONTINUATIONS
_CALENDAR, _FLEET, _STANDING, _DOUBT = 10, 7, 6, 1
FEATURES = (
    recent.FEATURES
    + _CALENDAR
    + _FLEET
    + history.TRAITS
    + _STANDING
    + CONTINUATIONS
    + _DOUBT
    + recent.VARIANTS
)
_ASSUMED_COUNTS = 30
"""A road's scatter starts from what is usual at its level, as if from this many counts."""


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
    known = Day.of(day, shapes, observations)
    span, past = Span.of(day, known, observations), known.past
    now = origins - span.first
    today, design = np.array(span.roots[:, LOOKBACK:]), span.design.T[LOOKBACK:].copy()
    fit = past.borrower.fit(today, design, now - LOOKBACK + 1)
    scatter = _scatter(past, fit)

    features = np.empty((*scatter.shape, FEATURES), F)
    signals = np.empty((*scatter.shape, SIGNALS, STEPS), F)
    stiffness = past.stiffness[:, None]
    base, residuals = recent.describe(
        span.roots,
        span.base,
        span.variants,
        stiffness / (span.support[:, 0] + stiffness),
        span.design,
        fit.loadings - past.fit.loadings,
        _analogues(known, span, now),
        scatter,
        now,
        features,
        signals,
    )
    signals[:, :, recent.SIGNALS :], beats = continuations(residuals, past.history.beats)
    filled = recent.FEATURES
    for part in (
        _calendar(shapes, observations, day, origins),
        _fleet_departures(span, now, known.fleet_weight * base[..., 0] / scatter),
        np.array([known.fleet_weight]),
        past.history.traits[:, None],
        _standing(span, now, fit, base, scatter),
        beats,
        _doubt(past, fit),
        _variant_sizes(known, scatter),
    ):
        features[..., filled : filled + part.shape[-1]] = part
        filled += part.shape[-1]
    return Inputs(features, signals, fit.shares, base, scatter, fit.level)


def _scatter(past: Past, fit: Fit) -> Floats:
    evidence, own = past.history.evidence[:, None], past.history.scatter[:, None]
    usual_variance = 0.4 + (0.06 * fit.level) ** 2
    total = evidence * own**2 + _ASSUMED_COUNTS * usual_variance
    return np.asarray(np.sqrt(total / (evidence + _ASSUMED_COUNTS)))


def _analogues(known: Day, span: Span, now: Ints) -> Floats:
    days = known.past.history
    roots = days.roots.reshape(len(span.roots), CONTEXT_DAYS * SLOTS_PER_DAY)
    prior = (known.profile.relevance + F(0.02)) * history.RECENCY * days.filled
    return attend(roots, prior, span.roots, span.base, span.places, now)


def _calendar(shapes: Shapes, observations: Observations, day: int, origins: Ints) -> Floats:
    """The time of day, and what kind of day yesterday, today and tomorrow are."""
    kinds = observations.kinds_of(day + np.arange(-1, 2))
    angles = observations.timeline.slot[origins, None] * (2 * np.pi / SLOTS_PER_DAY) * [1, 2]
    days = np.concatenate([shapes.restfulness[kinds], kinds == HOLIDAY])
    return np.hstack([np.sin(angles), np.cos(angles), np.tile(days, (len(origins), 1))], dtype=F)


def _fleet_departures(span: Span, now: Ints, exposure: Floats) -> Floats:
    """The fleet's relative departures from its profile, strictly before each origin, and scaled by
    how much such a departure would move each road.
    """
    roots, base = span.fleet_roots, span.fleet_base
    departure = np.where(roots > 0, (roots / base - 1).clip(-1, 1), 0)
    age = now[:, None] - 1 - np.arange(len(roots))
    decay = np.exp2(-age.clip(0).astype(F) / recent.HALF_LIVES.astype(F)[:, None, None])
    weights = (age >= 0) * (roots > 0) * base * decay
    means = weights @ departure / (weights.sum(-1) + 0.1 * base[now])
    unusual = np.column_stack([departure[now - 1], departure[now - 2], *means])
    return np.asarray(np.arcsinh(2 * exposure[..., None] * unusual))


def _standing(span: Span, now: Ints, fit: Fit, base: Floats, scatter: Floats) -> Floats:
    """How much history stands behind the profile, and how busy and noisy the road is."""
    alike, same = span.support[:, :, now + STEPS // 2].swapaxes(0, 1)
    parts = [
        np.log(alike + 0.1) / 2,
        np.log(same + 0.3),
        np.log1p(fit.evidence) / 2 - 2.5,
        2 * np.log(scatter),
        np.log(fit.level) - 2,
        np.log(base[..., STEPS // 2] / scatter) - 2,
    ]
    return np.stack(parts, axis=-1)


def _doubt(past: Past, fit: Fit) -> Floats:
    """How far off the level may be, until the road has counts of its own."""
    mean, deviation = past.borrower.level[:, :1], past.borrower.level[:, 1:]
    return np.asarray(4 * deviation / mean / (1 + 4 * fit.evidence))[..., None]


def _variant_sizes(known: Day, scatter: Floats) -> Floats:
    """A variant that is larger all day than noise alone would make it is more likely to be real."""
    variants = known.profile.variants
    size = np.sqrt(np.einsum("svp,svp->sv", variants, variants) / SPAN)
    return np.asarray(np.log(size[:, None] / scatter[..., None] + 0.05) * 1.5 + 2.2)
