"""One day's counts and profiles, laid side by side from the evening before to the hours after."""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Floats, Ints
from learners.counts.observations import LOOKBACK, SPAN, Observations
from learners.counts.profiles import Day
from learners.timeline import SLOTS_PER_DAY, STEPS


@dataclass(frozen=True)
class Span:
    """The last axis of each array is consecutive intervals. Profiles go by the local clock, so
    when it changes, four of their slots are left out or repeated.
    """

    first: int
    """The window's column at which the span starts."""
    places: Ints
    """Where each interval falls in a profile."""
    roots: Floats
    base: Floats
    variants: Floats
    support: Floats
    design: Floats
    fleet_roots: Floats
    fleet_base: Floats

    @classmethod
    def of(cls, day: int, known: Day, observations: Observations) -> "Span":
        today = observations.columns_of(day)
        columns = np.arange(today.start - LOOKBACK, today.stop + STEPS)
        cells = np.where(columns < 0, columns, observations.cells[columns.clip(0)])
        places = (cells - day * SLOTS_PER_DAY + LOOKBACK).clip(0, SPAN - 1)
        is_regular = np.array_equal(places, np.arange(SPAN))

        def laid_out(profile: Floats) -> Floats:
            return profile if is_regular else profile.take(places, axis=-1)

        return cls(
            int(columns[0]),
            places,
            observations.roots_at(columns),
            laid_out(known.profile.base),
            laid_out(known.profile.variants),
            laid_out(known.profile.support),
            laid_out(known.profile.design),
            observations.fleet.roots_at(columns)[0],
            laid_out(known.fleet.base[0]),
        )
