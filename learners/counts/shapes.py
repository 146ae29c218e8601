"""The daily shapes that a fleet's roads have, which any road can borrow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from learners.arrays import Floats
from learners.counts.observations import COMMUNITIES, KINDS
from learners.timeline import SLOTS_PER_DAY

BASIS = 12
_ALIKE = 0.085
"""Kinds of day whose shapes differ by this much count a quarter towards each other's profiles."""


@dataclass(frozen=True)
class Shapes:
    """A road's roots are about `level * (basis[0] + traits @ basis[1:])`, for traits N(0, 1)."""

    basis: Floats
    """The mean shape and its principal variations, by kind of day and slot."""
    week: Floats
    """The mean shape again, with no pooling between kinds of day."""
    centres: Floats
    """The traits of each community."""
    sizes: Floats
    """The share of roads in each community."""
    level: Floats
    """The mean and the standard deviation of the roads' levels."""

    @classmethod
    def flat(cls) -> "Shapes":
        basis = np.zeros((BASIS, KINDS, SLOTS_PER_DAY), np.float32)
        basis[0] = 1
        angles = 2 * np.pi * np.arange(COMMUNITIES) / COMMUNITIES
        centres = np.zeros((COMMUNITIES, BASIS - 1), np.float32)
        centres[:, 0], centres[:, 1] = np.cos(angles), np.sin(angles)
        sizes = np.full(COMMUNITIES, 1 / COMMUNITIES, np.float32)
        return cls(basis, basis[0], centres, sizes, np.array([8, 8], np.float32))

    @cached_property
    def likeness(self) -> Floats:
        """How much a count on one kind of day says about the same slot on another, from 0 to 1."""
        gap = np.square(self.week[:, None] - self.week)
        nearby = gaussian_filter1d(gap, 8, mode="nearest")
        distance = 0.6 * nearby + 0.4 * gap.mean(-1, keepdims=True)
        return np.asarray((1 + distance / _ALIKE**2) ** -2, np.float32)

    @cached_property
    def restfulness(self) -> Floats:
        """For each kind of day, 0 if its morning is the week's busiest and about 1 on a Sunday."""
        mornings = self.week[:, 24:36].mean(1)
        return np.asarray(2 * (1 - mornings / mornings.max()))

    @cached_property
    def products(self) -> Floats:
        """The basis times itself, by cell: what a count adds to the normal equations."""
        flat = self.basis.reshape(BASIS, -1).T
        return (flat[:, :, None] * flat[:, None]).reshape(len(flat), -1)
