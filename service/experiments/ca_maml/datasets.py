"""Simulated data for each scenario, and its division into training, validation and test."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np

from learners.arrays import Bools, Floats
from learners.flows.tasks import Task
from service.whatif.study import Layout, Study
from service.whatif.training import draw_closure
from sim.network.bridges import JoinedTowns, join_towns
from sim.network.roads import RoadNetwork
from sim.vehicles.demand import Conditions, Demand

SEEN = "10 bridges, seen"
ZERO_SHOT = "10 bridges, zero-shot"
MANY_BRIDGES = "30 bridges, seen"
CLOSURES = "Unseen closures"
VALIDATION_LAYOUTS = 8

Progress = Callable[[Sequence[Layout], str], Iterable[Layout]]


@dataclass(frozen=True)
class Size:
    layouts: int = 30
    """To train on, in each data set. There are 45 ways to open two of ten bridges."""
    rows: int = 45
    cars: int = 3000
    steps: int = 4000
    meta_steps: int = 300
    shared_steps: int = 1500


QUICK = Size(layouts=8, rows=10, cars=500, steps=1500, meta_steps=20, shared_steps=100)


class Split(NamedTuple):
    training: list[Task]
    validation: list[Task]
    tests: dict[str, list[Task]]


@dataclass
class Dataset:
    """Rows of the `known` layouts are divided. The `novel` layouts are never trained on."""

    known: list[Task]
    novel: list[Task]
    known_name: str | None
    novel_name: str | None
    betweenness: dict[bytes, Floats]
    noise_floor: dict[str, float] = field(default_factory=dict)
    """The RMSE of an exact model, from running scenarios a second time."""

    def code(self, is_open: Bools) -> Floats:
        return self.betweenness[is_open.tobytes()]

    def split(self, rng: np.random.Generator) -> Split:
        training, validation, tests = self.known, [], {}
        if self.known_name:
            known = [task[rng.permutation(len(task))] for task in self.known]
            held = max(len(known[0]) // 9, 1)
            training = [task[2 * held :] for task in known]
            validation += [task[held : 2 * held] for task in known[: 2 * VALIDATION_LAYOUTS]]
            tests[self.known_name] = [task[:held] for task in known]
        if self.novel_name:
            novel = [self.novel[index] for index in rng.permutation(len(self.novel))]
            held = min(VALIDATION_LAYOUTS, len(novel) // 3)
            validation += novel[:held]
            tests[self.novel_name] = novel[held:]
        return Split(training, validation, tests)


class Workshop:
    def __init__(
        self, towns: tuple[RoadNetwork, RoadNetwork], size: Size, seed: int, progress: Progress
    ) -> None:
        self._towns, self._size, self._progress = towns, size, progress
        self._rng = np.random.default_rng(seed)

    def ten_bridges(self) -> Dataset:
        """Two bridges are open in training, and three in the zero-shot test."""
        joined, study = self._study(10)
        two, three = (self._with_bridges(joined, count) for count in (2, 3))
        return self._simulate(study, two, self._size.rows, three, SEEN, ZERO_SHOT)

    def thirty_bridges(self) -> Dataset:
        joined, study = self._study(30)
        layouts = self._with_bridges(joined, 2)
        return self._simulate(study, layouts, self._size.rows, [], MANY_BRIDGES, None)

    def closures(self) -> Dataset:
        """All ten bridges are open. No segment closed in a test was ever closed in training."""
        _, study = self._study(10)
        known = [draw_closure(study, self._rng) for _ in range(3 * self._size.layouts // 2)]
        ever_closed = np.flatnonzero(~np.all([layout.is_open for layout in known], axis=0))
        spared = study.usual.network.both_ways(ever_closed)
        novel = [draw_closure(study, self._rng, spared) for _ in range(self._size.layouts)]
        return self._simulate(study, known, self._size.rows // 4, novel, None, CLOSURES)

    def _study(self, bridges: int) -> tuple[JoinedTowns, Study]:
        joined = join_towns(*self._towns, bridges)
        usual = Layout(joined.network, joined.network.open_except())
        demand = Demand.of(joined.network, joined.open_with([]))
        return joined, Study(usual, demand, self._size.cars, self._size.steps)

    def _with_bridges(self, joined: JoinedTowns, count: int) -> list[Layout]:
        choices = self._rng.permutation(list(combinations(range(len(joined.bridges)), count)))
        return [Layout(joined.network, joined.open_with(c)) for c in choices[: self._size.layouts]]

    def _simulate(
        self,
        study: Study,
        known: list[Layout],
        rows: int,
        novel: list[Layout],
        known_name: str | None,
        novel_name: str | None,
    ) -> Dataset:
        usual = {study.usual.is_open.tobytes(): study.usual_loads}
        dataset = Dataset([], [], known_name, novel_name, usual)
        for layouts, tasks, count, name in [
            (known, dataset.known, rows, known_name),
            (novel, dataset.novel, max(self._size.rows // 9, 2), novel_name),
        ]:
            gaps = []
            for layout in self._progress(layouts, f"Simulating: {name or novel_name}"):
                conditions = [Conditions.draw(self._rng) for _ in range(count)]
                again = conditions[:1] if name else []
                task = study.simulate(layout, conditions + again, int(self._rng.integers(2**32)))
                gaps.append(task.flows[0] - task.flows[-1])
                tasks.append(task[:count])
                dataset.betweenness[layout.is_open.tobytes()] = study.even_loads(layout)
            if name:
                dataset.noise_floor[name] = float(np.sqrt(np.mean(np.square(gaps)) / 2))
        return dataset
