"""Makes past days comparable: one level throughout, outliers clipped and odd days discounted."""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Bools, Floats, Ints
from learners.counts.kernel import F, kernel
from learners.counts.observations import CONTEXT_DAYS, HOLIDAY, KINDS, ZERO
from learners.counts.rhythm import usual_beats
from learners.counts.shapes import Shapes
from learners.timeline import SLOTS_PER_DAY

AGES = np.arange(CONTEXT_DAYS, 0, -1, dtype=np.float32)
RECENCY = 0.5 ** (AGES / 16)
TRAITS = 11
_BEAT_DAYS = 12
_CLIP = 3.5
"""Counts further than this many deviations from the routine are pulled in."""
_DEAD = 0.4
"""A day below this share of the routine, in roots, does not set the level."""


@dataclass(frozen=True)
class History:
    roots: Floats
    """By segment, day and slot, at the road's present level. Missing counts are 0."""
    filled: Floats
    """By segment and day, the share of slots that have a count."""
    trust: Floats
    """By segment and day, from 0 to 1."""
    scatter: Floats
    """The deviation of a root from the routine."""
    evidence: Floats
    """How many counts the scatter rests on."""
    traits: Floats
    """How the road behaves, as inputs for the network."""
    beats: Floats
    change: Floats
    """The present level over the longer run's."""


def clean(shapes: Shapes, roots: Floats, kinds: Ints) -> History:
    """The roots are rescaled in place."""
    typical = np.repeat(shapes.basis[:1], len(roots), axis=0)
    seen, sums, expected = _totals(roots, kinds, typical)
    level = (sums.sum(1) + 1e-3) / (expected.sum(1) + 1e-3)
    kinship = shapes.likeness.mean(-1)[kinds[:, None], kinds]
    agreed = _consensus((sums / level[:, None] + 2) / (expected + 2), seen, kinship + F(0.05))

    typical *= level[:, None, None]
    totals, weights = by_kind(roots, kinds, agreed * RECENCY)
    departure, support = pool(totals, weights, typical, shapes.likeness)
    routine = np.maximum(typical + departure / (support + 0.02), ZERO)
    _, _, expected = _totals(roots, kinds, routine)
    ratio = (sums + 4 * level[:, None]) / (expected + 4 * level[:, None])
    error, jitter, hourly, zeros = _errors(roots, kinds, routine, ratio)

    # A day is part of its own routine, and so looks closer to it than a new day will.
    freedom = (1 - agreed * RECENCY / (support.max(-1)[:, kinds] + 0.02)).clip(0.02) * seen
    weight = agreed * RECENCY
    evidence = (weight * freedom).sum(1)
    mean_error = ((weight * error).sum(1) + 1) / (evidence + 2)
    scatter = 1.25 * mean_error * np.sqrt((evidence + 2) / ((weight * seen).sum(1) + 2))
    scatter = np.maximum(scatter, 0.15)
    oddness = (error + 8 * mean_error[:, None]) / (
        (np.sqrt(freedom * seen) + 8) * scatter[:, None] / 1.25
    )

    tolerance = (0.025 + 0.3 * scatter / level)[:, None]
    latest = _latest(ratio, (seen >= 24) & (kinds != HOLIDAY) & (ratio > _DEAD))
    now = _beyond(np.median(latest, axis=1, keepdims=True), tolerance)
    shift = ratio / now
    trust = 1 / (1 + np.square(np.log(shift) / (4 * tolerance)))
    trust /= 1 + np.square(2.5 * np.maximum(oddness - 1.2, 0))
    errors = _rescale(roots, kinds, routine, ratio, 1 / _beyond(shift, tolerance), scatter)
    beats = usual_beats(errors)

    unit = (level / scatter)[:, None]
    total_error = (weight * error).sum(1) + 8
    counted = (weight * seen).sum(1) + 8
    traits = np.column_stack(
        [
            ((weight * jitter).sum(1) + 10) / total_error * 4 - 5,
            ((weight * hourly).sum(1) + 11) / total_error * 4 - 5.5,
            3 * (weight * zeros).sum(1) / counted,
            np.arcsinh((weight * seen * np.abs(shift - 1) * unit).sum(1) / counted * 3),
            np.arcsinh(2 * np.hstack([latest / now - 1, now - 1]) * unit),
            2 * np.log(oddness[:, -1]),
            4 * beats.std(1) - 1,
            seen[:, -1] / SLOTS_PER_DAY,
        ]
    )
    return History(roots, seen / SLOTS_PER_DAY, trust, scatter, evidence, traits, beats, now[:, 0])


def _beyond(ratio: Floats, tolerance: Floats) -> Floats:
    """The part of a ratio that is too far from 1 to be ordinary variation."""
    change = np.log(ratio)
    return np.asarray(np.exp(change * change**2 / (change**2 + tolerance**2)))


def _latest(ratio: Floats, usable: Bools) -> Floats:
    """The last three usable ratios of each row, newest first, or 1 where there are fewer."""
    rank = np.cumsum(usable[:, ::-1], axis=1)[:, ::-1] * usable
    return np.column_stack([1 + ((ratio - 1) * (rank == nth)).sum(1) for nth in (1, 2, 3)])


@kernel
def by_kind(roots: Floats, kinds: Ints, weight: Floats) -> tuple[Floats, Floats]:
    """Weighted sums of the roots for each kind of day, and the sums of the weights."""
    totals = np.zeros((len(roots), KINDS, SLOTS_PER_DAY), F)
    weights = np.zeros((len(roots), KINDS, SLOTS_PER_DAY), F)
    for s in range(len(roots)):
        for day in range(CONTEXT_DAYS):
            kind, share = kinds[day], weight[s, day]
            for slot in range(SLOTS_PER_DAY):
                root = roots[s, day, slot]
                totals[s, kind, slot] += share * root
                weights[s, kind, slot] += share if root > 0 else F(0)
    return totals, weights


@kernel
def pool(
    totals: Floats, weights: Floats, expected: Floats, likeness: Floats
) -> tuple[Floats, Floats]:
    """Sums of departures from `expected` and of weights, each kind of day drawing on its like."""
    pooled, support = np.zeros(totals.shape, F), np.zeros(totals.shape, F)
    for s in range(len(totals)):
        for kind in range(KINDS):
            for other in range(KINDS):
                for slot in range(SLOTS_PER_DAY):
                    alike, weight = likeness[kind, other, slot], weights[s, other, slot]
                    excess = totals[s, other, slot] - weight * expected[s, other, slot]
                    pooled[s, kind, slot] += alike * excess
                    support[s, kind, slot] += alike * weight
    return pooled, support


@kernel
def _totals(roots: Floats, kinds: Ints, routine: Floats) -> Floats:
    """For each day: how many roots there are, their sum, and the routine's sum in their slots."""
    out = np.empty((3, len(roots), CONTEXT_DAYS), F)
    for s in range(len(roots)):
        for day in range(CONTEXT_DAYS):
            kind = kinds[day]
            seen = total = expected = F(0)
            for slot in range(SLOTS_PER_DAY):
                present = F(roots[s, day, slot] > 0)
                seen += present
                total += roots[s, day, slot]
                expected += present * routine[s, kind, slot]
            out[0, s, day], out[1, s, day], out[2, s, day] = seen, total, expected
    return out


@kernel
def _consensus(ratio: Floats, seen: Floats, kinship: Floats) -> Floats:
    """How far similar days agree with each day's level, from 0 to 1."""
    agreed = np.empty(ratio.shape, F)
    for s in range(len(ratio)):
        for day in range(CONTEXT_DAYS):
            votes = voters = F(1e-3)
            for other in range(CONTEXT_DAYS):
                gap = F(14) * (ratio[s, day] - ratio[s, other]) / (ratio[s, day] + ratio[s, other])
                voice = kinship[day, other] * seen[s, other] * RECENCY[other]
                votes += voice / (F(1) + gap * gap)
                voters += voice
            agreed[s, day] = (votes / voters) * (votes / voters)
    return agreed


@kernel
def _errors(roots: Floats, kinds: Ints, routine: Floats, ratio: Floats) -> Floats:
    """For each day: summed absolute errors, their changes over a slot and an hour, and zeros."""
    out = np.empty((4, len(roots), CONTEXT_DAYS), F)
    errors = np.zeros(SLOTS_PER_DAY + 4, F)
    for s in range(len(roots)):
        for day in range(CONTEXT_DAYS):
            kind, scale = kinds[day], ratio[s, day]
            error = jitter = hourly = zeros = F(0)
            for slot in range(SLOTS_PER_DAY):
                root = roots[s, day, slot]
                errors[slot] = F(root > 0) * (root - scale * routine[s, kind, slot])
                zeros += F(root == F(ZERO))
            for slot in range(SLOTS_PER_DAY):
                error += abs(errors[slot])
                jitter += abs(errors[slot] - errors[slot + 1])
                hourly += abs(errors[slot] - errors[slot + 4])
            out[0, s, day], out[1, s, day] = error, jitter
            out[2, s, day], out[3, s, day] = hourly, zeros
    return out


@kernel
def _rescale(
    roots: Floats, kinds: Ints, routine: Floats, ratio: Floats, factor: Floats, scatter: Floats
) -> Floats:
    """Clips and scales the roots in place. Returns the last days' errors, in units of scatter."""
    errors = np.empty((len(roots), _BEAT_DAYS, SLOTS_PER_DAY), F)
    for s in range(len(roots)):
        for day in range(CONTEXT_DAYS):
            kind, scale, gain, limit = (
                kinds[day],
                ratio[s, day],
                factor[s, day],
                F(_CLIP) * scatter[s],
            )
            place, unit = day + _BEAT_DAYS - CONTEXT_DAYS, F(1) / scatter[s]
            if place >= 0:
                for slot in range(SLOTS_PER_DAY):
                    root = roots[s, day, slot]
                    error = (root - scale * routine[s, kind, slot]) * unit
                    errors[s, place, slot] = F(root > 0) * min(max(error, F(-3)), F(3))
            for slot in range(SLOTS_PER_DAY):
                root, expected = roots[s, day, slot], scale * routine[s, kind, slot]
                clipped = min(max(root, expected - limit), expected + limit)
                roots[s, day, slot] = F(root > 0) * gain * clipped
    return errors
