"""Two tests on a real log of events: each sequence's last event, or the days after one date."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from scipy import sparse

from learners.arrays import Floats
from learners.communities.graph import adjacency
from learners.hawkes.predictors import standard_error
from learners.hawkes.scoring import LastEvents, caught_by_top
from learners.hawkes.sequences import Sequences
from service.experiments.harmless.methods import METHODS, YARDSTICKS, Figures, Problem
from service.incidents.batch import DAY, SECOND, IncidentBatch


def parse_cut(text: str, zone: ZoneInfo) -> float:
    """Days since 1970."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"--cut {text!r} is not an ISO 8601 date or time") from None
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp() * SECOND / DAY


def as_sequences(
    events: IncidentBatch, links: Sequence[tuple[str, str]]
) -> tuple[Sequences, sparse.csr_array]:
    """A sequence, in days, for every site that either file names."""
    names = dict.fromkeys([*events.segment_ids, *(name for link in links for name in link)])
    rows = {name: row for row, name in enumerate(names)}
    times = events.microseconds / DAY
    watch = times.min() - SECOND / DAY, times.max()
    pairs = np.array([(rows[one], rows[other]) for one, other in links], np.int64)
    sequences = Sequences.from_events(events.segments, times, len(rows), *watch)
    return sequences, adjacency(pairs, len(rows))


def last_event_test(whole: Problem, methods: Iterable[str]) -> Figures:
    if np.count_nonzero(whole.sequences.lengths > 1) < 2:
        raise ValueError("holding out last events needs two segments with two events or more")
    test = LastEvents(whole.sequences)
    problem = replace(whole, sequences=test.training)
    exact, authors = {}, {}
    for name in methods:
        predictor = METHODS[name](problem)
        exact[name], authors[name] = test.exact(predictor), float(test.authors(predictor).mean())
    return {**_compared(exact), "authors": authors}


def window_test(whole: Problem, methods: Iterable[str], cut: float, days: float) -> Figures:
    """Fit up to the cut and score the days after it, at every site, quiet ones included."""
    sequences = whole.sequences
    end = min(cut + days, sequences.end)
    if not sequences.start < cut < cut + days <= sequences.end + 1:
        raise ValueError(f"the events must start before the cut and run {days:g} days beyond it")
    past, events = sequences.until(cut), sequences.total(sequences.between(cut, end))
    if not events.any():
        raise ValueError(f"there are no events in the {days:g} days after the cut")
    problem = replace(whole, sequences=past)
    exact = {}
    rankings: dict[str, Floats] = {"past_count": past.lengths.astype(np.float64)}
    for name in methods:
        predictor = METHODS[name](problem)
        exact[name] = predictor.log_density(sequences, cut, end)
        rankings[name] = predictor.expected(past, cut, end)
    caught = {name: caught_by_top(r, events) / events.mean() for name, r in rankings.items()}
    return {
        **_compared(exact),
        "top_tenth": {name: float(share.mean()) for name, share in caught.items()},
        **_gains(caught, "past_count"),
    }


def _compared(exact: Mapping[str, Floats]) -> Figures:
    figures = {
        "exact": {name: float(scores.mean()) for name, scores in exact.items()},
        "exact_se": {name: standard_error(scores) for name, scores in exact.items()},
    }
    for yardstick in YARDSTICKS:
        figures |= _gains(exact, yardstick)
    return figures


def _gains(scores: Mapping[str, Floats], yardstick: str) -> Figures:
    """Paired site by site, which takes out how hard each site is."""
    gains = {name: score - scores[yardstick] for name, score in scores.items()}
    return {
        f"over_{yardstick}": {name: float(gain.mean()) for name, gain in gains.items()},
        f"over_{yardstick}_se": {name: standard_error(gain) for name, gain in gains.items()},
    }
