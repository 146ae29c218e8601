import numpy as np
import pytest
import torch

from learners.flows.calibration import fit_counts, transfer_change
from learners.flows.constraints import Constraints


def random_case(seed):
    """Constraints, and net departures that some non-negative flow meets."""
    rng = np.random.default_rng(seed)
    tail, head = rng.integers(12, size=(2, 30))
    rules = Constraints(tail, head, 13, rng.random(30) < 0.8)
    return rules, rules.imbalance(rng.lognormal(0, 2, 30)), rng


@pytest.mark.parametrize("seed", range(15))
def test_projection_is_the_least_squares_one(seed):
    rules, net_departures, rng = random_case(seed)
    flows, incidence = rng.normal(5, 9, (3, 30)), rules.incidence.toarray()
    gap = flows @ incidence.T - net_departures
    expected = flows * rules.is_open - gap @ np.linalg.pinv(incidence).T
    projected = rules.project(torch.from_numpy(flows), net_departures).numpy()
    np.testing.assert_allclose(projected, expected, atol=1e-9)
    assert not projected[:, ~rules.is_open].any()


def test_projection_has_right_first_and_second_derivatives():
    rules, net_departures, rng = random_case(0)
    flows = torch.tensor(rng.random((1, 30)), requires_grad=True)
    for check in (torch.autograd.gradcheck, torch.autograd.gradgradcheck):
        assert check(lambda y: rules.project(y, net_departures).square(), [flows])


@pytest.mark.parametrize("seed", range(100))
def test_served_flows_balance_and_are_never_negative(seed):
    rules, net_departures, rng = random_case(seed)
    flows = rules.project_nonnegative(rng.normal(1, 10, 30), net_departures)
    assert flows.min() >= 0
    assert not flows[~rules.is_open].any()
    np.testing.assert_allclose(rules.imbalance(flows), net_departures, atol=1e-8 * flows.max())


def test_flows_that_already_balance_are_left_alone():
    rules, _, rng = random_case(0)
    flows = rng.uniform(1, 9, 30) * rules.is_open
    np.testing.assert_allclose(rules.project_nonnegative(flows, rules.imbalance(flows)), flows)


def test_impossible_net_departures_are_refused():
    one_way = Constraints(np.array([0]), np.array([1]), 2, np.array([True]))
    with pytest.raises(ValueError, match="no non-negative flows"):
        one_way.project_nonnegative(np.ones(1), np.array([-1.0, 1.0]))


def test_one_detector_sets_the_scale_of_all():
    rules, _, rng = random_case(1)
    flows, counts = rng.uniform(50, 150, 30), np.full(30, np.nan)
    counts[4] = 7 * flows[4]
    fitted = fit_counts(flows, counts, np.zeros(30, int), rules)
    assert fitted[4] == counts[4]
    np.testing.assert_allclose(fitted, 7 * flows, rtol=0.1)


def test_a_side_street_takes_the_main_roads_real_vehicles():
    real, before, after = np.array([[900.0, 10.0], [100.0, 100.0], [0.0, 200.0]])
    assert transfer_change(real, before, after) == pytest.approx([0, 910])
