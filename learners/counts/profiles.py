"""A road's profile for one day: borrowed shapes, corrected by its own days of that kind."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from learners.arrays import Floats, Ints
from learners.counts.borrowing import Borrower, Fit
from learners.counts.history import AGES, RECENCY, History, by_kind, clean
from learners.counts.kernel import F, kernel
from learners.counts.observations import CONTEXT_DAYS, LOOKBACK, SPAN, ZERO, Observations
from learners.counts.shapes import BASIS, Shapes
from learners.timeline import SLOTS_PER_DAY

_MISFIT = 0.055
"""How far, in proportion, a road's routine departs from the shapes that it borrows."""
_DAY_OF, _SLOT_OF = np.divmod(np.arange(SPAN) - LOOKBACK, SLOTS_PER_DAY)


class Variant(IntEnum):
    """Ways in which the profile might be better. The network decides how much of each to add."""

    DETAIL = 0
    """Less smoothing across slots."""
    SMOOTH = 1
    """More of it."""
    BORROWED = 2
    WEEKDAY = 3
    """Towards the same weekday alone."""
    WEEKDAY_DETAIL = 4
    RECENT = 5
    """Towards the last few days."""
    RECENT_DETAIL = 6
    LATEST = 7
    """Towards the last day of this kind."""
    FORMER_LEVEL = 8
    """Back to the level before a recent change."""
    FLEET_DETAIL = 9
    FLEET_WEEKDAY = 10
    FLEET_RECENT = 11
    FLEET_LATEST = 12


@dataclass(frozen=True)
class Past:
    """What the CONTEXT_DAYS before some day say about a block of roads."""

    shapes: Shapes
    days: Ints
    history: History
    totals: Floats
    weights: Floats
    borrower: Borrower
    fit: Fit
    borrowed: Floats
    """Roots by segment, kind of day and slot."""

    @classmethod
    def before(cls, day: int, shapes: Shapes, observations: Observations) -> "Past":
        days = np.arange(day - CONTEXT_DAYS, day)
        kinds = observations.kinds_of(days)
        history = clean(shapes, observations.days_before(day), kinds)
        totals, weights = by_kind(history.roots, kinds, history.trust * RECENCY)
        borrower = Borrower.of(shapes, observations, totals, weights)
        fit = borrower.fit_past()
        borrowed = (fit.loadings[:, 0] @ shapes.basis.reshape(BASIS, -1)).reshape(totals.shape)
        return cls(shapes, days, history, totals, weights, borrower, fit, borrowed)

    @property
    def stiffness(self) -> Floats:
        """How many of the road's own days it takes to outweigh the borrowed shapes."""
        return np.square(self.history.scatter / (_MISFIT * self.fit.level[:, 0])).clip(0.15, 2)


@dataclass(frozen=True)
class Profile:
    """The last axis of each array is the day's SPAN of slots."""

    base: Floats
    variants: Floats
    """Differences from the base, by segment and Variant."""
    support: Floats
    """By segment, how many days of a like kind, and of the same kind, stand behind each slot."""
    design: Floats
    """The borrowed basis."""
    relevance: Floats
    """How alike the calendar makes this day and each past one."""

    @classmethod
    def of(cls, day: int, past: Past, observations: Observations) -> "Profile":
        kinds = observations.kinds_of(np.arange(past.days[0] - 1, past.days[-1] + 2))
        source = kinds[np.arange(1, CONTEXT_DAYS + 1)[:, None] + _DAY_OF]
        target = observations.kinds_of(day + np.arange(-1, 2))[_DAY_OF + 1]
        alike = past.shapes.likeness[target, source, _SLOT_OF]
        same = (source == target).astype(F)
        recency = RECENCY[:, None]
        latest = alike**2 * np.exp(-1.5 * (np.cumsum(alike[::-1] ** 2, 0)[::-1] - alike**2))
        views = np.stack(
            [alike * recency, same * np.sqrt(recency), alike * _LATELY[:, None], latest]
        )
        history = past.history
        sums, weights = _gather(history.roots, kinds[1:-1], past.borrowed, history.trust, views)

        def mean(total: Floats, weight: Floats, blur: Floats, stiffness: Floats | float) -> Floats:
            return np.asarray((total @ blur) / (weight @ blur + stiffness))

        stiffness = past.stiffness[:, None]
        own = mean(sums[0], weights[0], _NARROW, stiffness)
        plain = sums[0] / (weights[0] + 0.1 * stiffness)
        _, weekday, recent, last = sums - weights * plain
        design = np.ascontiguousarray(past.shapes.basis[:, target, _SLOT_OF])
        base = np.maximum(past.fit.loadings[:, 0] @ design + own, ZERO)
        variants = [
            (plain - own) * weights[0] / (weights[0] + 1),
            base @ _MEDIUM - base,
            -own,
            mean(weekday, weights[1], _WIDE, 0.7),
            mean(weekday, weights[1], _NARROW, 1.5),
            mean(recent, weights[2], _WIDE, 0.3),
            mean(recent, weights[2], _NARROW, 0.5),
            mean(last, weights[3], _MEDIUM, 0.7),
            base * (1 / history.change[:, None].clip(0.3) - 1),
        ]
        support = np.stack([weights[0] @ _NARROW, weights[1] @ _NARROW], 1)
        return cls(base, np.stack(variants, 1), support, design, alike.mean(1))

    def with_fleet(self, fleet: "Profile", weight: float) -> "Profile":
        """Splits off the variants that the whole fleet shares, which hold far less noise."""
        relative = weight * fleet.variants[0] / fleet.base
        base, variants = _split(self.base, self.variants, self.support, relative, fleet.support[0])
        return replace(self, base=base, variants=variants)


_OWN_VARIANTS = int(Variant.FLEET_DETAIL)
_ALL_VARIANTS = len(Variant)
_SHARED = np.array([Variant.DETAIL, Variant.WEEKDAY_DETAIL, Variant.RECENT, Variant.LATEST])
"""The fleet's variants that become FLEET_DETAIL and those after it."""
_SPLIT = np.array([*_SHARED, Variant.WEEKDAY, Variant.RECENT_DETAIL])
_BY_WEEKDAY = np.isin(_SPLIT, [Variant.WEEKDAY, Variant.WEEKDAY_DETAIL]).astype(np.int64)
_BLEND = {
    Variant.WEEKDAY: 0.4,
    Variant.RECENT: 0.3,
    Variant.FLEET_WEEKDAY: 0.7,
    Variant.FLEET_RECENT: 0.4,
}
_IN_BASE = np.array([_BLEND.get(variant, 0) for variant in Variant], F)


@kernel
def _split(
    base: Floats, own: Floats, support: Floats, fleet: Floats, fleet_support: Floats
) -> tuple[Floats, Floats]:
    blended = np.empty(base.shape, F)
    variants = np.empty((len(base), _ALL_VARIANTS, SPAN), F)
    for s in range(len(base)):
        for v in range(_OWN_VARIANTS):
            for p in range(SPAN):
                variants[s, v, p] = own[s, v, p]
        for n in range(len(_SHARED)):
            v = _SHARED[n]
            for p in range(SPAN):
                variants[s, _OWN_VARIANTS + n, p] = base[s, p] * fleet[v, p]
        for n in range(len(_SPLIT)):
            v, view = _SPLIT[n], _BY_WEEKDAY[n]
            for p in range(SPAN):
                # A road's variant holds the fleet's only as far as the road saw the same days.
                overlap = min(support[s, view, p] / (fleet_support[view, p] + F(1e-3)), F(1))
                variants[s, v, p] -= overlap * base[s, p] * fleet[v, p]
        for p in range(SPAN):
            root = base[s, p]
            for v in range(_ALL_VARIANTS):
                root += _IN_BASE[v] * variants[s, v, p]
            blended[s, p] = max(root, F(ZERO))
    return blended, variants


def _blur(slots: float) -> Floats:
    """A matrix that smooths a span."""
    weights = np.exp(-0.5 * ((np.arange(SPAN)[:, None] - np.arange(SPAN)) / slots) ** 2)
    weights[weights < 1e-4] = 0
    return np.asarray(weights / weights.sum(0), F)


_NARROW, _MEDIUM, _WIDE = _blur(0.8), _blur(1.5), _blur(3.0)
_LATELY = 0.5 ** ((AGES - 1) / 2.5)


@kernel
def _gather(
    roots: Floats, kinds: Ints, borrowed: Floats, trust: Floats, views: Floats
) -> tuple[Floats, Floats]:
    """Sums of the past days' departures from `borrowed` under each view's weights, and the sums
    of those weights."""
    sums = np.zeros((len(views), len(trust), SPAN), F)
    weights = np.zeros((len(views), len(trust), SPAN), F)
    length = (CONTEXT_DAYS - 1) * SLOTS_PER_DAY + SPAN
    departures, present = np.zeros(length, F), np.zeros(length, F)
    for s in range(len(trust)):
        for day in range(CONTEXT_DAYS):
            kind, first = kinds[day], LOOKBACK + day * SLOTS_PER_DAY
            for slot in range(SLOTS_PER_DAY):
                seen = F(roots[s, day, slot] > 0)
                present[first + slot] = seen
                departures[first + slot] = seen * (roots[s, day, slot] - borrowed[s, kind, slot])
        for view in range(len(views)):
            for day in range(CONTEXT_DAYS):
                first, share = day * SLOTS_PER_DAY, trust[s, day]
                for place in range(SPAN):
                    weight = share * views[view, day, place]
                    sums[view, s, place] += weight * departures[first + place]
                    weights[view, s, place] += weight * present[first + place]
    return sums, weights


@dataclass(frozen=True)
class Day:
    """The profiles of a block of roads and of the fleet for one day."""

    past: Past
    profile: Profile
    fleet: Profile
    fleet_weight: float
    """From 0 to 1, by how many roads stood behind the fleet's profile."""

    @classmethod
    def of(
        cls, day: int, shapes: Shapes, observations: Observations, known_before: int | None = None
    ) -> "Day":
        """Uses the days before `known_before`, which by default is the day itself."""
        cut = day if known_before is None else known_before
        whole = observations.fleet
        fleet = Profile.of(day, Past.before(cut, shapes, whole), whole)
        votes = observations.pulse[: observations.columns_of(cut).start, 1][-7 * SLOTS_PER_DAY :]
        voters = float(votes.sum() / max(np.count_nonzero(votes), 1))
        weight = voters / (voters + 2)
        past = Past.before(cut, shapes, observations)
        profile = Profile.of(day, past, observations).with_fleet(fleet, weight)
        return cls(past, profile, fleet, weight)
