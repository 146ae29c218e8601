"""Every method in the comparison, as a function from a split of the data to a predictor."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from learners.arrays import Floats
from learners.flows import baselines, codes
from learners.flows.maml import MetaLearner, Projection, Recipe
from learners.flows.shared import fit_shared
from learners.flows.tasks import Predictor, Scenarios, Task
from learners.flows.training import Check
from service.experiments.ca_maml.datasets import CLOSURES, SEEN, Dataset, Size, Split

MEAN = "Mean"
TREE = "Tree"
BRIDGES = "Algorithm 1, indicators"
BETWEENNESS = "Algorithm 1, betweenness"
DEFAULT = "Shared weights (default)"

Fit = tuple[Predictor, list[Check]]


def methods(data: Dataset, split: Split, size: Size, seed: int) -> dict[str, Callable[[], Fit]]:
    """The slower variants and the ablations run on the ten-bridge data only."""
    training, validation, _ = split
    indicators = codes.indicators(training)
    betweenness = codes.standardised(data.code, training)

    def plain(fit: Callable[..., Predictor], *arguments: object) -> Callable[[], Fit]:
        return lambda: (fit(training, *arguments), [])

    def meta(recipe: Recipe) -> Fit:
        learner = MetaLearner(recipe, training, seed)
        return learner, learner.fit(validation, size.meta_steps)

    def shared(known: list[Task], held: list[Task]) -> Fit:
        return fit_shared(known, held, size.shared_steps, seed)

    def assignment(known: list[Task], _: list[Task]) -> Fit:
        return baselines.fit_assignment(known), []

    def blind(fit: Callable[[list[Task], list[Task]], Fit]) -> Fit:
        """Without the loads' knowledge of which districts are popular when."""
        evened = partial(_with_even_demand, data)
        known, held = ([Task(evened(t.scenarios), t.flows) for t in tasks] for tasks in split[:2])
        predict, curve = fit(known, held)
        return lambda scenarios: predict(evened(scenarios)), curve

    found: dict[str, Callable[[], Fit]] = {
        MEAN: plain(baselines.fit_mean),
        TREE: plain(baselines.fit_tree, validation, codes.no_code, seed),
        "Tree, indicators": plain(baselines.fit_tree, validation, indicators, seed),
        "Tree, betweenness": plain(baselines.fit_tree, validation, betweenness, seed),
        "Ridge, indicators": plain(baselines.fit_ridge, validation, indicators),
        "Ridge, betweenness": plain(baselines.fit_ridge, validation, betweenness),
        "Assignment": partial(blind, assignment),
        "Assignment, true demand": partial(assignment, training, validation),
        BETWEENNESS: partial(meta, Recipe(betweenness)),
        DEFAULT: partial(shared, training, validation),
    }
    if data.novel_name != CLOSURES:
        found["Plain MAML"] = partial(meta, Recipe(projection=Projection.NONE))
    if data.known_name == SEEN:
        first = Recipe(indicators)
        found |= {
            BRIDGES: partial(meta, first),
            "  without the constraint input": partial(meta, Recipe()),
            "  without the projection": partial(meta, replace(first, projection=Projection.NONE)),
            "  projecting with all bridges open": partial(
                meta, replace(first, projection=Projection.ALL_OPEN)
            ),
            "  without meta-learning": partial(meta, replace(first, method=None)),
            "Algorithm 1, autoencoder": lambda: meta(
                Recipe(codes.autoencoded(betweenness, training, seed=seed))
            ),
            "Algorithm 2": partial(meta, Recipe(synthetic=True)),
            "Shared weights, even demand": partial(blind, shared),
        }
    return found


def _with_even_demand(data: Dataset, scenarios: Scenarios) -> Scenarios:
    def evened(loads: Floats) -> Floats:
        return np.outer(scenarios.after @ scenarios.seconds / (loads @ scenarios.seconds), loads)

    is_open = scenarios.constraints.is_open
    usual = data.code(np.ones_like(is_open))
    return replace(scenarios, before=evened(usual), after=evened(data.code(is_open)))
