"""Explains a road's counts by the fleet's shapes, which gives even a new road a whole week.

This is Bayesian linear regression. The prior comes from the road's hints, or from the fleet.
"""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Floats, Ints
from learners.counts.kernel import F, inlined, kernel
from learners.counts.observations import ZERO, Observations, roots_of
from learners.counts.shapes import BASIS, Shapes

_REPEAT = 0.5
"""Seeing a slot again says less each time, since the shapes' misfit there does not average out."""
_HINT_SPREAD = 0.25
_ROOT_OF_MEAN = 0.92
"""The mean of a day's roots over the root of its mean."""
_LANES = 48
"""One small system cannot fill the processor's vectors, but this many side by side can."""


@dataclass(frozen=True)
class Fit:
    """Every array is by segment and moment."""

    loadings: Floats
    """The weight of each of the basis shapes. The first is the road's level."""
    evidence: Floats
    """About how many independent counts stand behind them."""
    shares: Floats

    @property
    def level(self) -> Floats:
        return np.maximum(self.loadings[..., 0], ZERO)


@dataclass(frozen=True)
class Borrower:
    shapes: Shapes
    gram: Floats
    moments: Floats
    level: Floats
    """The prior's mean and standard deviation."""
    shares: Floats

    @classmethod
    def of(
        cls, shapes: Shapes, observations: Observations, totals: Floats, weights: Floats
    ) -> "Borrower":
        """`totals` and `weights` sum the road's past roots by kind of day and slot."""
        rows, cells = len(totals), len(shapes.products)
        damping = 1 / (1 + _REPEAT * weights)
        gram = (weights * damping).reshape(rows, cells) @ shapes.products
        moments = (totals * damping).reshape(rows, cells) @ shapes.basis.reshape(BASIS, -1).T
        level = np.tile(shapes.level, (rows, 1))
        if observations.level_hint is not None:
            hinted = roots_of(observations.level_hint)[:, None] * _ROOT_OF_MEAN
            level = np.where(hinted > 0, hinted * np.array([1, _HINT_SPREAD], F), level)
        shares = np.tile(shapes.sizes, (rows, 1))
        if observations.share_hint is not None:
            known = np.isfinite(observations.share_hint).all(1)
            shares[known] = observations.share_hint[known].clip(0) + 0.02
            shares /= shares.sum(1, keepdims=True)
        return cls(shapes, gram, moments, level, shares)

    def fit(self, roots: Floats, design: Floats, ends: Ints) -> Fit:
        """The fits after also seeing `roots[:, :end]`, for each of the ascending `ends`.

        `design` holds the basis at each of those roots.
        """
        centres = self.shapes.centres
        traits = (self.shares - self.shapes.sizes) @ centres
        products = (design[:, :, None] * design[:, None]).reshape(len(design), BASIS * BASIS)
        loadings, evidence = _solve(
            self.gram, self.moments, self.level, traits, roots, design, products, ends
        )
        loadings = loadings.reshape(len(roots), len(ends), BASIS)
        evidence = evidence.reshape(len(roots), len(ends))
        found = loadings[..., 1:] / np.maximum(loadings[..., :1], ZERO)
        closeness = found @ centres.T - 0.5 * np.square(centres).sum(1)
        closeness -= closeness.max(-1, keepdims=True)
        sureness = (evidence / (evidence + 24))[..., None]
        shares = self.shares[:, None] * np.exp(2 * sureness * closeness)
        return Fit(loadings, evidence, shares / shares.sum(-1, keepdims=True))

    def fit_past(self) -> Fit:
        nothing = np.zeros((len(self.gram), 0), F)
        return self.fit(nothing, np.zeros((0, BASIS), F), np.zeros(1, np.int64))


@kernel
def _solve(
    past_gram: Floats,
    past_moments: Floats,
    level_prior: Floats,
    trait_prior: Floats,
    roots: Floats,
    design: Floats,
    products: Floats,
    ends: Ints,
) -> tuple[Floats, Floats]:
    """Sets up the normal equations for each segment and end, and solves them _LANES at a time."""
    fits = len(roots) * len(ends)
    loadings, evidence = np.empty((fits, BASIS), F), np.empty(fits, F)
    gram, moments = np.empty(BASIS * BASIS, F), np.empty(BASIS, F)
    systems = np.zeros((BASIS, BASIS + 1, _LANES), F)
    for fit in range(fits):
        s, o = divmod(fit, len(ends))
        if o == 0:
            for cell in range(BASIS * BASIS):
                gram[cell] = past_gram[s, cell]
            for a in range(BASIS):
                moments[a] = past_moments[s, a]
        for column in range(ends[o - 1] if o else 0, ends[o]):
            root = roots[s, column]
            weight = F(root > 0) / F(1 + _REPEAT)
            for cell in range(BASIS * BASIS):
                gram[cell] += weight * products[column, cell]
            for a in range(BASIS):
                moments[a] += weight * root * design[column, a]
        evidence[fit] = gram[0]

        level = (moments[0] + F(0.02) * level_prior[s, 0]) / (gram[0] + F(0.02))
        noise, lane = F(0.6) + F(0.002) * level * level, fit % _LANES
        for a in range(BASIS):
            spread = level if a else level_prior[s, 1]
            mean = level * trait_prior[s, a - 1] if a else level_prior[s, 0]
            precision = noise / (spread * spread)
            for b in range(BASIS):
                systems[a, b, lane] = gram[a * BASIS + b]
            systems[a, a, lane] += precision
            systems[a, BASIS, lane] = moments[a] + precision * mean

        if lane == _LANES - 1 or fit == fits - 1:
            _eliminate(systems)
            for solved in range(lane + 1):
                for a in range(BASIS):
                    loadings[fit - lane + solved, a] = systems[a, BASIS, solved]
    return loadings, evidence


@inlined
def _eliminate(systems: Floats) -> None:
    """Leaves each lane's solution in its last column. The matrices are symmetric and positive
    definite, so only their upper halves are read, and no pivots need choosing.
    """
    factor = np.empty(_LANES, F)
    for a in range(BASIS):
        for row in range(a + 1, BASIS):
            for lane in range(_LANES):
                factor[lane] = systems[a, row, lane] / systems[a, a, lane]
            for b in range(row, BASIS + 1):
                for lane in range(_LANES):
                    systems[row, b, lane] -= factor[lane] * systems[a, b, lane]
    for a in range(BASIS - 1, -1, -1):
        for lane in range(_LANES):
            factor[lane] = systems[a, BASIS, lane] / systems[a, a, lane]
            systems[a, BASIS, lane] = factor[lane]
        for row in range(a):
            for lane in range(_LANES):
                systems[row, BASIS, lane] -= factor[lane] * systems[row, a, lane]
