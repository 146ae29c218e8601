"""Learners without a neural network. Each is tuned on the validation tasks."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from learners.arrays import Floats
from learners.flows.codes import Code, inputs
from learners.flows.tasks import Predictor, Scenarios, Task, rmse

TREE_COMPONENTS = 48
"""Splits are chosen on this many principal components of the flows, which is far quicker."""


def fit_mean(training: Sequence[Task]) -> Predictor:
    mean = _flows(training).mean(axis=0)
    return lambda scenarios: np.tile(mean, (len(scenarios), 1))


def assignment_scale(training: Sequence[Task]) -> float:
    """The one factor that brings shortest-path flows closest to the measured ones."""
    assigned = np.concatenate([task.scenarios.after for task in training])
    return float((assigned * _flows(training)).sum() / (assigned**2).sum())


def fit_assignment(training: Sequence[Task]) -> Predictor:
    scale = assignment_scale(training)
    return lambda scenarios: scale * scenarios.after


def fit_ridge(training: Sequence[Task], validation: Sequence[Task], code: Code) -> Predictor:
    features, flows = _inputs(training, code), _flows(training)
    # Rotating onto the features' own span changes nothing, and a long code has a short span.
    _, strength, directions = np.linalg.svd(features, full_matrices=False)
    basis = directions[strength > 1e-4 * strength[0]].T

    def predict(ridge: Ridge, scenarios: Scenarios) -> Floats:
        predicted: Floats = ridge.predict(inputs(scenarios, code) @ basis)
        return predicted

    fits = [Ridge(penalty).fit(features @ basis, flows) for penalty in (0.01, 0.1, 1, 3, 10, 100)]
    return _best([partial(predict, ridge) for ridge in fits], validation)


def fit_tree(
    training: Sequence[Task], validation: Sequence[Task], code: Code, seed: int = 0
) -> Predictor:
    features, flows = _inputs(training, code), _flows(training)
    summary = PCA(min(TREE_COMPONENTS, *flows.shape), random_state=seed).fit_transform(flows)

    def predict(tree: DecisionTreeRegressor, means: Floats, scenarios: Scenarios) -> Floats:
        predicted: Floats = means[tree.apply(inputs(scenarios, code))]
        return predicted

    candidates = []
    for smallest_leaf in (2, 4, 8, 16, 32):
        tree = DecisionTreeRegressor(min_samples_leaf=smallest_leaf, random_state=seed)
        leaves = tree.fit(features, summary).apply(features)
        means = np.zeros((tree.tree_.node_count, flows.shape[1]))
        for leaf in np.unique(leaves):
            means[leaf] = flows[leaves == leaf].mean(axis=0)
        candidates.append(partial(predict, tree, means))
    return _best(candidates, validation)


def _best(candidates: Sequence[Predictor], validation: Sequence[Task]) -> Predictor:
    return min(candidates, key=lambda predict: rmse(predict, validation))


def _inputs(tasks: Sequence[Task], code: Code) -> Floats:
    return np.concatenate([inputs(task.scenarios, code) for task in tasks])


def _flows(tasks: Sequence[Task]) -> Floats:
    return np.concatenate([task.flows for task in tasks])
