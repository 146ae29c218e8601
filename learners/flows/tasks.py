"""What the flow learners are given. A task is one layout of a network, under many conditions.

Flows are in vehicles a second.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from learners.arrays import Floats, Ints
from learners.flows.constraints import Constraints


@dataclass(frozen=True)
class Scenarios:
    """All that is known without running the simulator."""

    constraints: Constraints
    seconds: Floats
    """[segment]: free-flow travel time."""
    conditions: Floats
    """[row, feature]: the time, weather and temperature."""
    before: Floats
    """[row, segment]: flows if everyone took the shortest path, on the unchanged network."""
    after: Floats
    """[row, segment]: the same on this layout."""
    capacity: Floats
    """[row, segment]: about the most that can pass."""

    def __len__(self) -> int:
        return len(self.conditions)

    def __getitem__(self, rows: Ints | slice) -> "Scenarios":
        columns = ("conditions", "before", "after", "capacity")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

    def net_departures(self, drift: Floats) -> Floats:
        """[row, node]: what one-way trips account for, plus a `drift` learned from other runs."""
        learned = np.outer(self.after.sum(axis=1), self.constraints.attainable(drift))
        return self.constraints.imbalance(self.after) + learned

    def balance(self, flows: Floats, net_departures: Floats) -> Floats:
        """Make predictions fit to serve: balanced, non-negative and zero where closed."""
        rules, part = self.constraints, self.constraints.strong_components
        # A segment that no trip needs and no round trip includes can only be empty.
        usable = (part[rules.tail] == part[rules.head]) | (self.after > 0).any(axis=0)
        if not usable[rules.is_open].all():
            rules = replace(rules, is_open=rules.is_open & usable)
        return np.array(list(map(rules.project_nonnegative, flows, net_departures)))


@dataclass(frozen=True)
class Task:
    scenarios: Scenarios
    flows: Floats
    """[row, segment]: what the simulator measured."""

    def __len__(self) -> int:
        return len(self.flows)

    def __getitem__(self, rows: Ints | slice) -> "Task":
        return Task(self.scenarios[rows], self.flows[rows])


Predictor = Callable[[Scenarios], Floats]


def mean_drift(tasks: Sequence[Task]) -> Floats:
    """Where the runs' cars start less where they end, beyond what one-way trips explain.

    It is given for each unit of assigned flow, so that it shrinks at quiet hours.
    """
    gaps = [
        task.scenarios.constraints.imbalance(task.flows - task.scenarios.after) for task in tasks
    ]
    traffic = sum(task.scenarios.after.sum() for task in tasks)
    drift: Floats = np.concatenate(gaps).sum(axis=0) / traffic
    return drift


def rmse(predict: Predictor, tasks: Sequence[Task]) -> float:
    errors = [(predict(task.scenarios) - task.flows).ravel() for task in tasks]
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))
