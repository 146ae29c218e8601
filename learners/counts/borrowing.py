"""Explains a road's counts by the fleet's shapes, which gives even a new road a whole week.

This is Bayesian linear regression. The prior comes from the road's hints, or from the fleet.
"""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Floats, Ints
from learners.counts.kernel import F, kernel
from learners.counts.observations import ZERO, Observations, roots_of
from learners.counts.shapes import BASIS, Shapes

_REPEAT = 0.5
"""Seeing a slot again says less each time, since the shapes' misfit there does not average out."""
_HINT_SPREAD = 0.25
_ROOT_OF_MEAN = 0.92
"""The mean of a day's roots over the root of its mean."""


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
        return cls(shapes, gram.reshape(rows, BASIS, BASIS), moments, level, shares)

    def fit(self, roots: Floats, design: Floats, ends: Ints) -> Fit:
        """The fits after also seeing `roots[:, :end]`, for each of the ascending `ends`.

        `design` holds the basis at each of those roots.
        """
        centres = self.shapes.centres
        traits = (self.shares - self.shapes.sizes) @ centres
        loadings, evidence = _solve(
            self.gram, self.moments, self.level, traits, roots, design, ends
        )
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
    ends: Ints,
) -> tuple[Floats, Floats]:
    loadings = np.empty((len(roots), len(ends), BASIS), F)
    evidence = np.empty((len(roots), len(ends)), F)
    gram, moments = np.empty((BASIS, BASIS), F), np.empty(BASIS, F)
    system = np.zeros((BASIS, BASIS + 1), F)
    for s in range(len(roots)):
        for a in range(BASIS):
            moments[a] = past_moments[s, a]
            for b in range(BASIS):
                gram[a, b] = past_gram[s, a, b]
        start = 0
        for o in range(len(ends)):
            for column in range(start, ends[o]):
                if roots[s, column] > 0:
                    for a in range(BASIS):
                        share = design[column, a] * F(1 / (1 + _REPEAT))
                        moments[a] += share * roots[s, column]
                        for b in range(BASIS):
                            gram[a, b] += share * design[column, b]
            start = ends[o]
            level = (moments[0] + F(0.02) * level_prior[s, 0]) / (gram[0, 0] + F(0.02))
            noise = F(0.6) + F(0.002) * level * level
            for a in range(BASIS):
                spread = level if a else level_prior[s, 1]
                mean = level * trait_prior[s, a - 1] if a else level_prior[s, 0]
                precision = noise / (spread * spread)
                for b in range(BASIS):
                    system[a, b] = gram[a, b]
                system[a, a] += precision
                system[a, BASIS] = moments[a] + precision * mean
            for a in range(BASIS):  # Positive definite, so elimination needs no pivoting.
                for row in range(a + 1, BASIS):
                    multiple = system[row, a] / system[a, a]
                    for b in range(a + 1, BASIS + 1):
                        system[row, b] -= multiple * system[a, b]
            for a in range(BASIS - 1, -1, -1):
                rest = system[a, BASIS]
                for b in range(a + 1, BASIS):
                    rest -= system[a, b] * loadings[s, o, b]
                loadings[s, o, a] = rest / system[a, a]
            evidence[s, o] = gram[0, 0]
    return loadings, evidence
