"""Every method in the tables, by name."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from learners.communities.blockmodel import fit_blockmodel
from learners.communities.graph import adjacency, spectral_labels
from learners.hawkes import baselines
from learners.hawkes.harmless import Harmless, fit_harmless
from learners.hawkes.predictors import GammaPoisson, Mixture, Predictor
from learners.hawkes.rhythm import Paced, Rhythm
from learners.hawkes.risk import activity_labels, fit_risk
from learners.hawkes.sequences import Sequences
from learners.meta import Method


@dataclass(frozen=True)
class Problem:
    """What a method may see. Each draws from the seed afresh, whichever others have run."""

    sequences: Sequences
    graph: sparse.csr_array
    communities: int
    seed: int
    zone: str = "UTC"
    """Whose hours the week's rhythm keeps."""

    def served(self) -> Predictor:
        rng = np.random.default_rng(self.seed)
        return fit_risk(self.sequences, self.graph, rng, zone=self.zone).predictor(self.sequences)

    def harmless(
        self, method: Method | None, *, linked: bool = True, grouped: bool = True
    ) -> Mixture:
        sequences, rng = self.sequences, np.random.default_rng(self.seed)
        count = self.communities if grouped else 1
        graph = self.graph if linked else adjacency(np.empty((0, 2), int), len(sequences))
        if graph.nnz:
            labels = spectral_labels(graph, count, rng)
        else:
            labels = activity_labels(sequences, graph, count)
        start = Harmless.from_labels(sequences, labels, count, method)
        return fit_harmless(start, sequences, graph, rng).predictor(sequences)

    def two_step(self) -> Mixture:
        links, rng = np.transpose(self.graph.nonzero()), np.random.default_rng(self.seed)
        blockmodel = fit_blockmodel(links, len(self.sequences), self.communities, rng)
        labels = blockmodel.shares.argmax(axis=1)
        return baselines.fit_groups(self.sequences, np.eye(self.communities)[labels])

    def with_rhythm(self, fit: Callable[[Sequences], Predictor]) -> Predictor:
        rhythm = Rhythm.fit(self.sequences, self.zone)
        return Paced(fit(rhythm.retime(self.sequences)), rhythm)


METHODS: dict[str, Callable[[Problem], Predictor]] = {
    "harmless": Problem.served,
    "maml": lambda problem: problem.harmless(Method.MAML),
    "fomaml": lambda problem: problem.harmless(Method.FOMAML),
    "reptile": lambda problem: problem.harmless(Method.REPTILE),
    "no_adaptation": lambda problem: problem.harmless(None),
    "no_grouping": lambda problem: problem.harmless(Method.MAML, grouped=False),
    "no_graph": lambda problem: problem.harmless(Method.MAML, linked=False),
    "dmhp": lambda problem: problem.harmless(None, linked=False),
    "two_step": Problem.two_step,
    "mtl": lambda problem: baselines.fit_multi_task(problem.sequences),
    "mle_sep": lambda problem: baselines.fit_separate(problem.sequences),
    "mle_com": lambda problem: baselines.fit_common(problem.sequences),
    "gamma_poisson": lambda problem: GammaPoisson.fit(problem.sequences),
    "mle_com_rhythm": lambda problem: problem.with_rhythm(baselines.fit_common),
    "gamma_poisson_rhythm": lambda problem: problem.with_rhythm(GammaPoisson.fit),
}
YARDSTICKS = ("mle_com", "gamma_poisson")
"""Always run, since every gain is measured from them."""

Figures = dict[str, dict[str, float]]
"""By measure, then by method."""


def chosen_methods(names: Collection[str]) -> list[str]:
    """The named methods and the yardsticks, or all if none is named."""
    if unknown := [name for name in names if name not in METHODS]:
        raise ValueError(f"there is no method {unknown[0]!r}: choose from {', '.join(METHODS)}")
    return [name for name in METHODS if not names or name in names or name in YARDSTICKS]
