import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.neural_network import MLPRegressor

from learners.paper_network import SIZE, Examples, Optimiser, fit, glorot, loss_and_gradient, rmse

SERIES = np.random.default_rng(0).poisson(100 + 80 * np.sin(np.arange(400) / 15)).astype(float)
EXAMPLES = Examples.from_series(SERIES)


def test_examples_skip_runs_with_a_gap():
    series = np.arange(40.0)
    series[17] = np.nan
    assert Examples.from_series(series).columns[0].tolist() == [0, 1, 18, 19, 20, 21, 22, 23, 24]


def test_the_gradient_is_the_losses():
    (weights,) = glorot(1, np.random.default_rng(1))
    columns = EXAMPLES.columns / 100
    numeric = approx_fprime(weights, lambda at: loss_and_gradient(at, columns)[0])
    assert loss_and_gradient(weights, columns)[1] == pytest.approx(numeric, abs=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_it_is_the_network_that_scikit_learn_builds():
    inputs, targets = np.split(EXAMPLES.columns.T, 2, axis=1)
    peer = MLPRegressor(hidden_layer_sizes=(5, 5), max_iter=20, random_state=0).fit(inputs, targets)
    layers = zip(peer.coefs_, peer.intercepts_, strict=True)
    weights = np.concatenate([np.vstack(layer).T.ravel() for layer in layers])
    expected = np.sqrt(np.mean((peer.predict(inputs) - targets) ** 2))
    assert rmse(weights[None], EXAMPLES)[0] == pytest.approx(expected)


@pytest.mark.parametrize("optimiser", Optimiser)
def test_random_starts_learn_and_dead_units_do_not(optimiser):
    rng = np.random.default_rng(2)
    start = np.vstack([glorot(5, rng), np.full(SIZE, -1.0)])
    errors = rmse(fit(start, EXAMPLES, optimiser, rng), EXAMPLES)
    assert errors[:-1].min() < 0.6 * SERIES.std()
    assert errors[-1] > 0.95 * SERIES.std()
