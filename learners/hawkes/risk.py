"""The model that the service uses: HARMLESS on the week's rhythm, sized on held-out events."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from learners.arrays import Floats, Ints
from learners.communities.graph import spectral_labels
from learners.hawkes.harmless import Harmless, fit_harmless
from learners.hawkes.predictors import Mixture, Prospects, standard_error
from learners.hawkes.rhythm import Paced, Rhythm
from learners.hawkes.sequences import Sequences
from learners.meta import Method

COMMUNITY_COUNTS = (2, 4, 8)
EVENTS_PER_COMMUNITY = 40
SEQUENCES_PER_COMMUNITY = 3
_LEARNED = ("communities", "sizes", "shares", "trust")


@dataclass(frozen=True)
class Outlook:
    """Some sequences' prospects from the end of their watch, for any number of days."""

    memberships: Floats
    """Each sequence's chance of following each community, by its links and its events."""
    _prospects: Prospects
    _rhythm: Rhythm
    _origin: float

    def expected(self, days: float) -> Floats:
        return self._prospects.expected(self._span(days))

    def chance(self, days: float) -> Floats:
        """Of at least one event."""
        return self._prospects.chance(self._span(days))

    def _span(self, days: float) -> float:
        return float(self._rhythm.clock(self._origin + days) - self._rhythm.clock(self._origin))


@dataclass(frozen=True)
class RiskModel:
    """Times are in days. What is said of a sequence follows from its events as they now stand."""

    rhythm: Rhythm
    harmless: Harmless

    @classmethod
    def first_guess(cls, sequences: Sequences) -> "RiskModel":
        return cls(Rhythm.flat(), Harmless.first_guess(sequences))

    def take(self, rows: Ints) -> "RiskModel":
        return RiskModel(self.rhythm, self.harmless.take(rows))

    def predictor(self, sequences: Sequences) -> Paced[Mixture]:
        return Paced(self.harmless.predictor(self.rhythm.retime(sequences)), self.rhythm)

    def outlook(self, sequences: Sequences) -> Outlook:
        retimed = self.rhythm.retime(sequences)
        mixture = self.harmless.predictor(retimed)
        memberships = mixture.pooled_weights(len(self.harmless.sizes))
        return Outlook(memberships, mixture.after(retimed, retimed.end), self.rhythm, sequences.end)

    def to_arrays(self) -> dict[str, Floats]:
        learned = {name: np.asarray(getattr(self.harmless, name)) for name in _LEARNED}
        return {"pace": self.rhythm.pace, **learned}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats], zone: str) -> "RiskModel":
        communities, sizes, shares, trust = (arrays[name] for name in _LEARNED)
        harmless = Harmless(communities, sizes, shares, float(trust), Method.MAML)
        return cls(Rhythm(arrays["pace"], zone), harmless)


def fit_risk(
    sequences: Sequences,
    graph: sparse.csr_array,
    rng: np.random.Generator,
    previous: RiskModel | None = None,
    zone: str = "UTC",
) -> RiskModel:
    """Choose the number of communities, then fit to everything.

    `previous` is an earlier model, with its rows matched to `sequences`. The fit starts from it if
    it has the chosen number of communities, and the events have not left it behind.
    """
    rhythm = Rhythm.fit(sequences, zone)
    retimed = rhythm.retime(sequences)
    usual = len(previous.harmless.sizes) if previous else 1
    starts = [_best_on_held_out(retimed, graph, rng, usual)]
    if previous and len(starts[0].sizes) == usual:
        starts.append(previous.harmless)
    start = max(starts, key=lambda model: model.log_density(retimed))
    return RiskModel(rhythm, fit_harmless(start, retimed, graph, rng, warm=True))


def activity_labels(sequences: Sequences, graph: sparse.csr_array, groups: int) -> Ints:
    """Equal groups, by how many events a sequence's neighbours have, or with no graph its own."""
    activity = np.log1p(sequences.lengths)
    if graph.nnz:
        activity = (graph @ activity + activity.mean()) / (graph.sum(axis=1) + 1)
    return activity.argsort(kind="stable").argsort() * groups // len(sequences)


def _best_on_held_out(
    sequences: Sequences, graph: sparse.csr_array, rng: np.random.Generator, usual: int
) -> Harmless:
    """Add communities for as long as they predict better.

    Of the fits within a standard error of the best, take the one nearest the `usual` number, so
    that noise alone changes nothing from day to day.
    """
    past = sequences.early_part()
    most = min(len(past.times) // EVENTS_PER_COMMUNITY, len(past) // SEQUENCES_PER_COMMUNITY)
    if most < COMMUNITY_COUNTS[0]:
        return fit_harmless(Harmless.first_guess(sequences), sequences, graph, rng)

    def trial(labels: Ints, count: int) -> tuple[Harmless, Floats]:
        model = fit_harmless(Harmless.from_labels(past, labels, count), past, graph, rng)
        return model, model.predictor(past).log_density(sequences, past.end, sequences.end)

    trials = [trial(np.zeros(len(past), np.int64), 1)]
    # EM stays near its start, and risk may go with districts or with busy corridors. Try both.
    for by_district in (False, True) if graph.nnz else (False,):
        to_beat = trials[0][1].sum()
        for count in (count for count in COMMUNITY_COUNTS if count <= most):
            if by_district:
                trials.append(trial(spectral_labels(graph, count, rng), count))
            else:
                trials.append(trial(activity_labels(past, graph, count), count))
            if trials[-1][1].sum() <= to_beat and count >= usual:
                break
            to_beat = trials[-1][1].sum()

    trials.sort(key=lambda found: -found[1].sum())
    best = trials[0][1]
    gaps = [(model, best - score) for model, score in trials]
    close = [model for model, gap in gaps if gap.mean() <= standard_error(gap)]
    return min(close, key=lambda model: abs(len(model.sizes) - usual))
