"""Held-out scores for predictors of events."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from learners.arrays import Floats
from learners.hawkes.predictors import Mixture, Predictor
from learners.hawkes.process import excitation, log_likelihood
from learners.hawkes.rhythm import Paced
from learners.hawkes.sequences import Sequences


@dataclass(frozen=True)
class LastEvents:
    """The HARMLESS poster's protocol: hold out each sequence's last event.

    Scores are for time measured in spans of the whole data set. Training is told that nothing
    happened from a sequence's last remaining event to the end, which is false, so use this only
    to compare methods. A sequence of one event is trained on, and not scored.
    """

    sequences: Sequences

    @property
    def training(self) -> Sequences:
        kept = np.ones(len(self.sequences.times), bool)
        kept[self.sequences.offsets[1:][self.sequences.lengths > 1] - 1] = False
        return self.sequences.keep(kept)

    def exact(self, predictor: Predictor) -> Floats:
        """The log-density of the held-out event, for each scored sequence."""
        density = predictor.log_density(self.sequences, *self._window())
        return density[self.sequences.lengths > 1] + math.log(self.sequences.span)

    def authors(self, predictor: Predictor) -> Floats:
        """The score in the poster's table, which is not a density.

        It credits the excitation of all past events and charges for only the last one's.
        """
        return self.exact(predictor) + self._uncharged(predictor)[self.sequences.lengths > 1]

    def _uncharged(self, predictor: Predictor) -> Floats:
        if isinstance(predictor, Paced):
            return LastEvents(predictor.rhythm.retime(self.sequences))._uncharged(predictor.inner)
        if not isinstance(predictor, Mixture):
            return self.sequences.each(0)
        begin, end = self._window()
        _, branching, decay = np.moveaxis(predictor.parameters, -1, 0)
        earlier = excitation(self.sequences, decay, begin) - 1
        waived = -branching * earlier * np.expm1(-decay * (end - begin)[:, None])
        exact = log_likelihood(self.sequences, predictor.parameters, begin, end).value
        return predictor.mix(exact + waived) - predictor.mix(exact)

    def _window(self) -> tuple[Floats, Floats]:
        last = (self.sequences.offsets[1:] - 1).clip(min=1)
        end = self.sequences.times[last]
        return np.minimum(self.sequences.times[last - 1], end), end


def caught_by_top(scores: Floats, events: Floats, part: float = 0.1) -> Floats:
    """Each site's events if it ranks in the top `part`. Sites tied at the edge share the places."""
    above, through = rankdata(-scores, "min") - 1, rankdata(-scores, "max")
    caught: Floats = events * ((part * len(scores) - above) / (through - above)).clip(0, 1)
    return caught
