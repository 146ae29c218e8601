"""HARMLESS (Xie et al., 2019): a meta-learned Hawkes process for each community of a graph.

Variational EM alternates three things: which community each sequence follows, the blockmodel of
the links, and each community's starting process. The graph only shapes memberships. An event
never excites a neighbour.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse
from scipy.special import logsumexp, softmax

from learners.arrays import Floats, Ints
from learners.communities.blockmodel import Blockmodel, leaning_to
from learners.hawkes.adaptation import Tasks
from learners.hawkes.predictors import Mixture
from learners.hawkes.sequences import Sequences
from learners.meta import Method

ROUNDS = 10
"""Of EM, from a fresh start. A warm start runs only the later half, whose steps are small."""
SWEEPS = 3
META_STEPS = 8
LEARNING_RATE = 0.25
BATCH_EVENTS = 2500
BLOCK = 2048
"""Sequences handled at once, which bounds memory."""
PRIOR_SPREAD = 2.5
"""Of each unconstrained number about its first guess. It matters only when events are very few."""


@dataclass(frozen=True)
class Harmless:
    communities: Floats
    """Communities by 6: see `learners.hawkes.adaptation`."""
    sizes: Floats
    """The part of all sequences that each community holds."""
    shares: Floats
    """Sequences by communities: the blockmodel's memberships."""
    trust: float
    """The chance that a sequence's events follow its `shares`, and not `sizes`.

    It is learned, so that a graph that says nothing about the events does no harm.
    """
    method: Method | None

    @classmethod
    def first_guess(cls, sequences: Sequences, method: Method | None = Method.MAML) -> "Harmless":
        """One community at the pooled rate, mildly self-exciting. It needs no fitting."""
        rate = max(len(sequences.times), 0.5) / len(sequences) / sequences.span
        decay = max(30 / sequences.span, 3 * rate)
        community = np.log([[0.8 * rate, 0.25, decay, 2, 10, 30]])
        return cls(community, np.ones(1), np.ones((len(sequences), 1)), 0.5, method)

    @classmethod
    def from_labels(
        cls, sequences: Sequences, labels: Ints, count: int, method: Method | None = Method.MAML
    ) -> "Harmless":
        """A fresh start with a community for each label, at its members' mean rate."""
        guess = cls.first_guess(sequences, method)
        average = np.bincount(labels, minlength=count) * sequences.lengths.mean()
        communities = np.repeat(guess.communities, count, axis=0)
        communities[:, 0] += np.log(
            (np.bincount(labels, sequences.lengths, count) + 1) / (average + 1)
        )
        # Unlike decays part the communities even where their rates are alike.
        communities[:, 2] += (2 * np.arange(count) + 1) / count - 1
        shares = leaning_to(labels, count)
        return replace(guess, communities=communities, sizes=shares.mean(axis=0), shares=shares)

    @property
    def prior(self) -> Floats:
        """Each sequence's chance of following each community, before its events are seen."""
        return self.trust * self.shares + (1 - self.trust) * self.sizes

    def take(self, rows: Ints) -> "Harmless":
        """The model of some sequences. Row −1 stands for one that the fit never saw."""
        known = rows >= 0
        shares = np.tile(self.sizes, (len(rows), 1))
        shares[known] = self.shares[rows[known]]
        return replace(self, shares=shares)

    def evidence(self, sequences: Sequences) -> Floats:
        """The log-density of each sequence under each community."""
        found = []
        for block in _blocks(sequences):
            tasks = Tasks.staged(block, self.method)
            stages = tasks.log_density(*tasks.adapted(torch.tensor(self.communities)))
            found.append(stages.reshape(-1, len(block), len(self.sizes)).sum(0).numpy())
        return np.concatenate(found)

    def log_density(self, sequences: Sequences) -> float:
        return float(logsumexp(self.evidence(sequences), b=self.prior, axis=1).sum())

    def predictor(self, sequences: Sequences) -> Mixture:
        """Weigh the communities for each sequence, and adapt them to all of its events."""
        adapted = [
            Tasks.whole(block, self.method).adapted(torch.tensor(self.communities))
            for block in _blocks(sequences)
        ]
        within, parameters = (torch.cat(part).numpy() for part in zip(*adapted, strict=True))
        weights = softmax(np.log(self.prior) + self.evidence(sequences), axis=1)[..., None] * within
        rows = len(sequences)
        return Mixture(weights.reshape(rows, -1), parameters.reshape(rows, -1, 3))


def fit_harmless(
    model: Harmless,
    sequences: Sequences,
    graph: sparse.csr_array,
    rng: np.random.Generator,
    *,
    warm: bool = False,
) -> Harmless:
    """Improve `model` by variational EM, with meta steps on random batches of sequences."""
    blockmodel = Blockmodel.starting_at(graph, model.shares)
    guess = torch.from_numpy(Harmless.first_guess(sequences).communities)
    communities = torch.tensor(model.communities, requires_grad=True)
    optimiser = torch.optim.Adam([communities], betas=(0.7, 0.95))
    count = len(sequences)
    batch = min(count, 2 * BLOCK, 16 + BATCH_EVENTS * count // (len(sequences.times) + 1))

    for round_ in range(ROUNDS // 2 if warm else 0, ROUNDS):
        model, blockmodel, weights = _assign(model, blockmodel, sequences)
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - round_ / ROUNDS) ** 1.5
        for _ in range(META_STEPS):
            rows = rng.choice(count, batch, replace=False)
            tasks = Tasks.staged(sequences.take(rows), model.method)
            stage_weights = torch.from_numpy(weights[rows]).repeat(len(tasks.cut) // batch, 1)
            loss = tasks.meta_loss(communities, stage_weights) * count / batch
            optimiser.zero_grad()
            (loss + ((communities - guess) / PRIOR_SPREAD).square().sum() / 2).backward()
            optimiser.step()
        model = replace(model, communities=communities.detach().numpy().copy())
    return model


def _assign(
    model: Harmless, blockmodel: Blockmodel, sequences: Sequences
) -> tuple[Harmless, Blockmodel, Floats]:
    """The E-step: who follows which community, given how well each explains the events."""
    if len(model.sizes) == 1:
        return model, blockmodel, model.shares
    mapped = (np.diff(blockmodel.graph.indptr) > 0)[:, None]
    likelihood = softmax(model.evidence(sequences), axis=1)
    for _ in range(SWEEPS):
        scaled = likelihood / (model.prior * likelihood).sum(axis=1, keepdims=True)
        weights = model.prior * scaled
        by_graph = model.trust * model.shares * scaled * mapped
        by_size = (weights - by_graph).sum(axis=0) + 1
        sizes = by_size / by_size.sum()
        trust = float((by_graph.sum() + 1) / (mapped.sum() + 2))
        blockmodel = blockmodel.sweep(by_graph)
        shares = np.where(mapped, blockmodel.shares, sizes)
        model = replace(model, sizes=sizes, shares=shares, trust=trust)
    return model, blockmodel, weights


def _blocks(sequences: Sequences) -> Iterator[Sequences]:
    for first in range(0, len(sequences), BLOCK):
        yield sequences.take(np.arange(first, min(first + BLOCK, len(sequences))))
