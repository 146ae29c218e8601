from dataclasses import replace

import numpy as np
import pytest

from learners.flows import baselines, codes
from learners.flows.maml import MetaLearner, Projection, Recipe
from learners.flows.shared import fit_shared
from learners.flows.tasks import Task, rmse
from learners.meta import Method
from service.experiments.ca_maml.datasets import QUICK, SEEN, ZERO_SHOT, Workshop
from sim.network.town import generate_town


@pytest.fixture(scope="module")
def data():
    """Crowded enough that queues matter."""
    towns = generate_town(4, 5, 1), generate_town(4, 5, 2)
    size = replace(QUICK, layouts=6, cars=3000, steps=700)
    return Workshop(towns, size, 0, lambda layouts, _: layouts).ten_bridges()


@pytest.fixture(scope="module")
def split(data):
    return data.split(np.random.default_rng(0))


def ratio(predict, split, scenario=SEEN):
    tasks = split.tests[scenario]
    return rmse(predict, tasks) / rmse(baselines.fit_mean(split.training), tasks)


def test_no_run_is_in_two_parts_and_zero_shot_layouts_are_new(split):
    parts = [split.training, split.validation, *split.tests.values()]
    runs = [row.tobytes() for part in parts for task in part for row in task.flows]
    assert len(set(runs)) == len(runs)
    open_segments = [{task.scenarios.constraints.is_open.sum() for task in part} for part in parts]
    assert open_segments[0].isdisjoint(open_segments[-1])


@pytest.mark.parametrize("fit", [baselines.fit_tree, baselines.fit_ridge])
def test_baselines_gain_from_knowing_the_bridges(split, fit):
    blind, told = (fit(*split[:2], code) for code in (codes.no_code, codes.indicators(split[0])))
    assert ratio(told, split) < 0.9 * ratio(blind, split)


def test_the_default_learns_what_queues_do_to_assignment(split):
    model, curve = fit_shared(split.training, split.validation, 100)
    assignment = baselines.fit_assignment(split.training)
    assert ratio(model, split, ZERO_SHOT) < 0.9 * ratio(assignment, split, ZERO_SHOT)
    assert curve[-1].validation < curve[0].validation


def test_training_that_only_does_harm_is_undone(split):
    exact = [Task(task.scenarios, task.scenarios.after) for task in split.validation]
    model, _ = fit_shared(split.training, exact, 5)
    assert rmse(model.unbalanced, exact) < 1e-6


@pytest.mark.parametrize(
    "change", [{}, {"synthetic": True}, {"method": Method.MAML}, {"method": None}]
)
def test_the_thesis_learners_improve_and_obey_their_constraints(split, change):
    learner = MetaLearner(Recipe(codes.indicators(split.training), **change), split.training)
    curve = learner.fit(split.validation[:2], 10)
    assert min(check.validation for check in curve) < curve[0].validation
    scenarios = split.tests[ZERO_SHOT][0].scenarios
    flows, rules = learner(scenarios), scenarios.constraints
    assert not flows[:, ~rules.is_open].any()
    assert np.abs(rules.imbalance(flows).sum(axis=1)).max() < 1e-4


def test_projecting_with_all_bridges_open_puts_traffic_on_absent_ones(split):
    scenarios = split.tests[SEEN][0].scenarios
    flows = MetaLearner(Recipe(projection=Projection.ALL_OPEN), split.training)(scenarios)
    assert flows[:, ~scenarios.constraints.is_open].max() > 0.01


def test_the_autoencoder_keeps_layouts_apart(data, split):
    code = codes.autoencoded(codes.standardised(data.code, split.training), split.training)
    short = np.array([code(task.scenarios.constraints.is_open) for task in split.training])
    distances = np.linalg.norm(short[:, None] - short, axis=-1)
    assert short.shape[1] == 8
    assert distances[np.triu_indices(len(short), 1)].min() > 0.5
