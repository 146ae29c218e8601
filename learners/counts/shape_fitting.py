"""Learns a fleet's shapes and communities from its counts."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from learners.arrays import Floats
from learners.counts.history import pool
from learners.counts.observations import COMMUNITIES, HOLIDAY, ZERO, Observations
from learners.counts.profiles import Past
from learners.counts.shapes import BASIS, Shapes

_FALLBACK_ROADS = 3.0
"""The fallback shapes count for up to this many roads, so that a small fleet knows variety."""


def fit_shapes(current: Shapes, fallback: Shapes, observations: Observations) -> Shapes:
    """Whatever the counts do not show, such as a first weekend, is filled in from `current`."""
    past = Past.before(observations.last_day + 1, current, observations)
    level = past.fit.level[:, 0]
    evidence = past.fit.evidence[:, 0]
    clarity = 1 / (1 + np.square(6 * past.history.scatter / level))
    weight = clarity * evidence / (evidence + 48) * (level > 1.5 * ZERO)
    if weight.sum() < 0.05:
        return current

    stiffness = past.stiffness[:, None, None]
    excess = past.totals - past.weights * past.borrowed
    pooled, support = pool(past.totals, past.weights, past.borrowed, current.likeness)
    weeks = (past.borrowed + pooled / (support + 0.5 * stiffness)) / level[:, None, None]
    rest = (excess / level[:, None, None]) - past.weights * (
        weeks - past.borrowed / level[:, None, None]
    )
    # Every road's shape has the same mean over the week, so that the first loading is its level.
    weeks /= np.maximum(weeks[:, :HOLIDAY].mean((1, 2), keepdims=True), 0.1)
    loan = _FALLBACK_ROADS / (1 + weight.sum() / 8)
    total = weight.sum() + loan
    mean = (np.tensordot(weight, weeks, 1) + loan * fallback.basis[0]) / total
    backing = np.tensordot(weight, past.weights, 1)
    week = mean + np.tensordot(weight, rest, 1) / (backing + loan)
    holidays = backing[HOLIDAY] / (backing[HOLIDAY] + 0.5 * total)
    quietest = week[:HOLIDAY, 24:36].mean(1).argmin()
    week[HOLIDAY] = holidays * week[HOLIDAY] + (1 - holidays) * week[quietest]

    deviations = gaussian_filter1d(weeks - mean, 0.7, mode="nearest").reshape(len(weeks), -1)
    known = np.concatenate([fallback.basis[1:], fallback.basis[:1] - mean])
    rows = np.vstack(
        [
            np.sqrt(weight / total)[:, None] * deviations,
            np.sqrt(loan / total) * known.reshape(BASIS, -1),
        ]
    )
    _, mixtures = np.linalg.eigh(rows @ rows.T)
    variations = mixtures[:, :-BASIS:-1].T @ rows
    projection = variations.T / (np.square(variations).sum(1) + 1e-6)
    # Communities keep their identity: they start from their old shapes, in the new coordinates.
    old = current.centres @ current.basis[1:].reshape(BASIS - 1, -1) @ projection
    centres, sizes = _cluster(
        deviations @ projection, weight, old if old.any() else current.centres
    )

    sure = evidence / (evidence + 48)
    typical = (sure @ level + fallback.level[0]) / (sure.sum() + 1)
    variance = (sure @ np.square(level - typical) + fallback.level[1] ** 2) / (sure.sum() + 1)
    basis = np.concatenate([mean[None], variations.reshape(-1, *mean.shape)])
    parts = basis, np.maximum(week, 0.01), centres, sizes, np.array([typical, np.sqrt(variance)])
    return Shapes(*(part.astype(np.float32) for part in parts))


def _cluster(traits: Floats, weight: Floats, centres: Floats) -> tuple[Floats, Floats]:
    """Soft k-means on the leading traits. One imaginary road holds each centre near its start."""
    leading = np.arange(BASIS - 1) < COMMUNITIES
    start = centres = centres * leading
    traits = traits.clip(-4, 4) * leading
    for _ in range(4):
        closeness = 2 * traits @ centres.T - np.square(centres).sum(1)
        shares = np.exp(closeness - closeness.max(1, keepdims=True))
        shares *= (weight / shares.sum(1))[:, None]
        members = shares.sum(0) + 1
        centres = (shares.T @ traits + start) / members[:, None]
    return centres, members / members.sum()
