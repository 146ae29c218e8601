"""Replace segments' weights by the winners of a race between new candidates."""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Bools, Floats, Ints
from learners.counts import CANDIDATES, race
from service.engine.events import Event, Kind, figure
from service.engine.fleet import Fleet
from service.engine.models import Source
from service.engine.policy import Policy
from service.engine.window import cut_window

LUCK = 0.15
"""The best of several candidates can save this share of one day's error by chance alone."""


@dataclass(frozen=True)
class Raced:
    promoted: Bools
    """If not, there were no recent counts to hold out, and the shared weights serve."""
    gain: Floats
    """The share of the shared weights' error that each winner saved, beyond luck."""
    events: list[Event]


def race_for(
    fleet: Fleet, policy: Policy, rows: Ints, interval: int, actor: str | None = None
) -> Raced:
    """Race on the counts up to `interval`, and install the winners."""
    observations = cut_window(fleet, rows, interval, policy.window_days).observations
    result = race(
        fleet.models.shared,
        observations,
        fleet.own_weights(rows),
        policy.window_days,
        policy.repair_shrink,
        policy.repair_noise,
        interval,
    )
    promoted = result.error_after <= result.error_shared
    own = np.where(promoted[:, None], result.own, 0)
    fleet.models.install(rows, own, np.where(promoted, Source.REPAIRED, Source.FALLBACK))
    saved = (result.error_shared - result.error_after) / np.maximum(result.error_shared, 1e-3)
    events = [
        Event(
            Kind.REPAIR,
            f"{CANDIDATES[result.winner[i]]} did best on held-out counts"
            if promoted[i]
            else "there were no recent counts to judge the candidates on",
            int(row),
            interval,
            actor,
            {
                "winner": CANDIDATES[result.winner[i]] if promoted[i] else "failed",
                "error_before": figure(result.error_before[i]),
                "error_after": figure(result.error_after[i]),
                "error_shared": figure(result.error_shared[i]),
            },
        )
        for i, row in enumerate(rows)
    ]
    return Raced(promoted, np.where(promoted & (saved > LUCK), saved - LUCK, 0), events)
