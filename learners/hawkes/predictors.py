"""What a fit says about each sequence's future."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import gammaln, logsumexp

from learners.arrays import Floats
from learners.hawkes.process import excitation, log_likelihood
from learners.hawkes.sequences import Moments, Sequences


class Predictor(Protocol):
    def log_density(self, sequences: Sequences, begin: Moments, end: Moments) -> Floats:
        """Of each sequence's events in (begin, end], given its earlier ones."""

    def expected(self, sequences: Sequences, begin: float, end: float) -> Floats:
        """How many events each sequence will have in (begin, end], as seen from `begin`."""


@dataclass(frozen=True)
class Mixture:
    """For each sequence, several Hawkes processes and the chance that it follows each."""

    weights: Floats
    """Sequences by components."""
    parameters: Floats
    """Sequences by components by 3."""

    @classmethod
    def certain(cls, parameters: Floats) -> "Mixture":
        return cls(np.ones((len(parameters), 1)), parameters[:, None])

    def pooled_weights(self, groups: int) -> Floats:
        """The weights summed over runs of components, such as those that share a community."""
        pooled: Floats = self.weights.reshape(len(self.weights), groups, -1).sum(axis=2)
        return pooled

    def mix(self, log_values: Floats) -> Floats:
        mixed: Floats = logsumexp(log_values, b=self.weights, axis=1)
        return mixed

    def log_density(self, sequences: Sequences, begin: Moments, end: Moments) -> Floats:
        return self.mix(log_likelihood(sequences, self.parameters, begin, end).value)

    def expected(self, sequences: Sequences, begin: float, end: float) -> Floats:
        return self.after(sequences, begin).expected(end - begin)

    def after(self, sequences: Sequences, moment: float) -> "Prospects":
        base, branching, decay = np.moveaxis(self.parameters, -1, 0)
        pending = branching * excitation(sequences, decay, moment)
        return Prospects(self.weights, base, branching, decay, pending)


@dataclass(frozen=True)
class Prospects:
    """A mixture at one moment, which answers for any span ahead without reading the events again.

    Each array is sequences by components.
    """

    weights: Floats
    base: Floats
    branching: Floats
    decay: Floats
    pending: Floats
    """How many events those so far have yet to set off directly."""

    def expected(self, span: float) -> Floats:
        """Counts the events that future events set off, too."""
        intensity = self.base + self.decay * self.pending
        long_run, settling = self.base / (1 - self.branching), self.decay * (1 - self.branching)
        transient = -np.expm1(-settling * span) / settling
        return self._mean(long_run * span + (intensity - long_run) * transient)

    def chance(self, span: float) -> Floats:
        """Of at least one event."""
        hazard = self.base * span - self.pending * np.expm1(-self.decay * span)
        return self._mean(-np.expm1(-hazard)).clip(max=1)

    def _mean(self, values: Floats) -> Floats:
        mean: Floats = (self.weights * values).sum(axis=1)
        return mean


@dataclass(frozen=True)
class GammaPoisson:
    """A constant rate for each site, with a Gamma posterior: road safety's empirical Bayes."""

    shape: Floats
    exposure: Floats

    @classmethod
    def fit(cls, sequences: Sequences) -> "GammaPoisson":
        """The prior has the pooled rate as its mean, and the spread that fits the counts best."""
        counts, exposure = sequences.lengths.astype(np.float64), sequences.each(sequences.span)
        pooled = max(counts.sum(), 0.5) / exposure.sum()

        def misfit(log_shape: float) -> float:
            shape = np.exp(log_shape)
            return -float(_log_marginal(shape, shape / pooled, counts, exposure).sum())

        shape = np.exp(minimize_scalar(misfit, bounds=(-6, 12)).x)
        return cls(shape + counts, shape / pooled + exposure)

    @property
    def rate(self) -> Floats:
        return self.shape / self.exposure

    def log_density(self, sequences: Sequences, begin: Moments, end: Moments) -> Floats:
        counts = sequences.total(sequences.between(begin, end))
        return _log_marginal(self.shape, self.exposure, counts, sequences.each(end) - begin)

    def expected(self, sequences: Sequences, begin: float, end: float) -> Floats:
        return self.rate * (end - begin)


def standard_error(scores: Floats) -> float:
    """Of the mean over sequences. Give it differences, to compare two predictors."""
    return float(scores.std() / np.sqrt(max(len(scores) - 1, 1)))


def _log_marginal(shape: Floats, exposure: Floats, counts: Floats, span: Floats) -> Floats:
    """The log-density of `counts` event times within `span`, with the rate integrated out."""
    ways = gammaln(shape + counts) - gammaln(shape)
    density: Floats = ways - shape * np.log1p(span / exposure) - counts * np.log(exposure + span)
    return density
