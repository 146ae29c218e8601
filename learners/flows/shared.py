"""The default learner: one small network, shared by all segments, that corrects assignment.

Shortest paths say where drivers want to go, and the network learns what queues do to that. Having
no output of its own for any segment, it works as well on a link that it never saw.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from learners.arrays import Floats
from learners.flows.tasks import Scenarios, Task, mean_drift
from learners.flows.training import Check, Track, descend

FEATURES = 9
WIDTH = 24
ROUNDS = 3
TRAITS = 8
MOODS = 24
BATCH_SEGMENTS = 6000
"""A step takes as many of a task's rows as make up this many segments."""


def _sum_up(state: Tensor, share: Tensor) -> Tensor:
    return torch.einsum("srk,srw->rkw", share, state).flatten(1)


class Round(nn.Module):
    """Each segment hears from the junctions at its two ends, and from the network as a whole."""

    def __init__(self) -> None:
        super().__init__()
        self.junction = nn.Linear(2 * WIDTH, 2 * WIDTH)
        self.overall = nn.Linear(2 * WIDTH, WIDTH)
        self.own = nn.Linear(WIDTH, WIDTH)

    def forward(
        self, state: Tensor, tail: Tensor, head: Tensor, nodes: int, share: Tensor
    ) -> Tensor:
        empty = state.new_zeros(nodes, *state.shape[1:])
        meeting = torch.cat([empty.index_add(0, end, state) for end in (tail, head)], dim=-1)
        ahead, behind = self.junction(meeting / 3).relu().chunk(2, dim=-1)
        overall = self.overall(_sum_up(state, share))
        heard = ahead.index_select(0, head) - behind.index_select(0, tail) + overall
        update: Tensor = self.own(state) + heard
        return nn.functional.layer_norm(state + update.relu(), [WIDTH])


class SharedNetwork(nn.Module):
    """Untrained, it returns the assignment. Tensors are [segment, row, feature] inside."""

    def __init__(self, segments: int, conditions: int) -> None:
        super().__init__()
        self.traits = nn.Parameter(torch.zeros(segments, TRAITS + MOODS))
        """What is peculiar to each known segment. A new link has zeros."""
        self.read = nn.Linear(FEATURES + TRAITS, WIDTH)
        self.rounds = nn.ModuleList(Round() for _ in range(ROUNDS))
        self.mood = nn.Sequential(
            nn.Linear(conditions + 2 * WIDTH, 64), nn.ReLU(), nn.Linear(64, MOODS)
        )
        self.write = nn.Linear(WIDTH, 2)
        nn.init.zeros_(self.write.weight)
        nn.init.zeros_(self.write.bias)

    def forward(self, scenarios: Scenarios, hidden_traits: Tensor | None = None) -> Tensor:
        rules = scenarios.constraints
        live = torch.from_numpy(np.flatnonzero(rules.is_open))
        tail, head = (torch.from_numpy(end).long()[live] for end in (rules.tail, rules.head))
        through = rules.through(scenarios.after)
        around = np.minimum(through[:, rules.tail], through[:, rules.head])
        before, after, capacity, nearby = (
            torch.from_numpy(column.T).float()[live]
            for column in (scenarios.before, scenarios.after, scenarios.capacity, around)
        )
        seconds = torch.from_numpy(scenarios.seconds).float()[live, None].expand_as(after)
        strain = after / capacity
        features = [
            2 * after.sqrt(),
            2 * before.sqrt(),
            2 * nearby.sqrt(),
            (after - before) / (after + before + 0.01),
            after / (nearby + 0.01),
            2 * strain.log1p(),
            2 * (before / capacity).log1p(),
            capacity.log(),
            seconds.log() / 2 - 1,
        ]
        traits = self.traits if hidden_traits is None else self.traits * ~hidden_traits[:, None]
        traits = nn.functional.pad(traits, (0, 0, 0, len(rules.tail) - len(traits)))[live]
        traits, reactions = traits.split([TRAITS, MOODS], dim=1)
        inputs = [torch.stack(features, dim=-1), traits[:, None].expand(-1, len(scenarios), -1)]
        state = self.read(torch.cat(inputs, dim=-1)).relu()

        # The whole is summed up twice: as drivers meet it, and at its tightest bottlenecks.
        share = torch.stack([after, strain**4], dim=-1) + 1e-12
        share = share / share.sum(dim=0)
        for layer in self.rounds:
            state = layer(state, tail, head, rules.nodes, share)
        growth, spill = (self.write(state) / 4).unbind(dim=-1)
        # A jam is felt far away, so each known segment reacts in its own way to the whole.
        whole = torch.cat([torch.from_numpy(scenarios.conditions), _sum_up(state, share)], dim=1)
        spill = spill + reactions @ self.mood(whole).T / 8
        flows: Tensor = after * growth.clamp(max=2).exp() + nearby * spill
        return flows.new_zeros(len(rules.tail), len(scenarios)).index_copy(0, live, flows).T


@dataclass(frozen=True)
class SharedModel:
    network: SharedNetwork
    drift: Floats

    def unbalanced(self, scenarios: Scenarios) -> Floats:
        with torch.no_grad():
            flows: Floats = self.network(scenarios).double().numpy()
        return flows

    def __call__(self, scenarios: Scenarios) -> Floats:
        return scenarios.balance(self.unbalanced(scenarios), scenarios.net_departures(self.drift))


def fit_shared(
    training: Sequence[Task],
    validation: Sequence[Task],
    steps: int,
    seed: int = 0,
    track: Track = iter,
) -> tuple[SharedModel, list[Check]]:
    rng = np.random.default_rng(seed)
    segments = min(task.flows.shape[1] for task in training)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = SharedModel(
            SharedNetwork(segments, training[0].scenarios.conditions.shape[1]), mean_drift(training)
        )
    typical = np.mean([np.mean(task.flows**2) for task in training])

    def loss() -> Tensor:
        task = training[int(rng.integers(len(training)))]
        batch = task[rng.permutation(len(task))[: max(BATCH_SEGMENTS // segments, 1)]]
        scenarios, truth = batch.scenarios, torch.from_numpy(batch.flows).float()
        # Hiding some traits keeps the network able to do without them.
        raw: Tensor = model.network(scenarios, torch.from_numpy(rng.random(segments) < 0.1))
        balanced = scenarios.constraints.project(raw, scenarios.net_departures(model.drift))
        # The raw flows are scored too, since serving balances them in another way.
        return ((balanced - truth).square() + (raw - truth).square()).mean() / float(typical)

    weights = list(model.network.parameters())
    return model, descend(weights, loss, model.unbalanced, training, validation, steps, 7e-3, track)
