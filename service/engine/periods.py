"""Stretches of time that an operator has set aside: exclusions and planned closures."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from learners.arrays import Bools, Ints


@dataclass(frozen=True)
class Period:
    id: int
    row: int | None
    """None for every segment."""
    first: int
    stop: int
    closed: bool
    """A closed road carries no traffic; an excluded one merely teaches nothing."""
    reason: str
    actor: str

    def columns(self, first: int, stop: int) -> slice:
        """Where the period lies in an array that spans these intervals."""
        return slice(max(self.first, first) - first, min(self.stop, stop) - first)


def overlapping(periods: Iterable[Period], first: int, stop: int) -> list[Period]:
    return [period for period in periods if period.first < stop and first < period.stop]


def covered(periods: Iterable[Period], rows: Ints, first: int, stop: int) -> Bools:
    """Which of these segments' intervals fall in any of the periods."""
    mask = np.zeros((len(rows), stop - first), bool)
    for period in overlapping(periods, first, stop):
        which = slice(None) if period.row is None else rows == period.row
        mask[which, period.columns(first, stop)] = True
    return mask
