import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import kstest

from learners.hawkes.predictors import GammaPoisson, Mixture
from learners.hawkes.process import log_likelihood, simulate
from learners.hawkes.scoring import LastEvents, caught_by_top
from learners.hawkes.sequences import Sequences
from tests.support.events import sequences_of

# Times on a coarse grid make ties, and events exactly at a window's edge, common.
moments = st.one_of(st.integers(1, 10).map(float), st.floats(0.01, 10))
processes = st.tuples(st.floats(0.01, 5), st.floats(0, 0.98), st.floats(0.01, 50))


def brute_force(times, parameters, begin, end):
    base, branching, decay = parameters
    times = torch.tensor([t for t in times if t <= end], dtype=torch.float64)
    gaps = times[:, None] - times
    kernel = (gaps > 0) * decay * torch.exp(-decay * gaps.abs())
    logs = torch.log(base + branching * kernel.sum(1))[times > begin].sum()
    spent = torch.exp(-decay * (begin - times).clamp(min=0)) - torch.exp(-decay * (end - times))
    return logs - base * (end - begin) - branching * spent.sum()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(moments, max_size=12), min_size=1, max_size=3),
    st.lists(processes, min_size=1, max_size=2),
    st.tuples(st.just(0.0) | moments, moments).map(sorted),
)
def test_likelihood_gradient_and_hessian_agree_with_brute_force(lists, candidates, window):
    found = log_likelihood(sequences_of(lists, 0, 10), np.array([candidates]), *window, order=2)
    for i, times in enumerate(lists):
        for k, candidate in enumerate(torch.tensor(candidates, dtype=torch.float64)):

            def value(parameters, times=times):
                return brute_force(times, parameters, *window)

            derivatives = torch.autograd.functional.jacobian, torch.autograd.functional.hessian
            truths = value(candidate), *(derive(value, candidate) for derive in derivatives)
            for ours, truth in zip(found, truths, strict=True):
                assert ours[i, k] == pytest.approx(truth.numpy(), rel=1e-8, abs=1e-8)


def test_simultaneous_events_do_not_excite_each_other():
    found = log_likelihood(sequences_of([[1, 1, 1]], 0, 1), np.array([[[2, 0.5, 3]]]), 0, 1)
    assert found.value.item() == pytest.approx(3 * np.log(2) - 2)


def test_simulated_events_pass_the_time_rescaling_test():
    base, branching, decay = 1.0, 0.6, 4.0
    times = simulate(np.array([[base, branching, decay]]), 600, np.random.default_rng(0)).times
    gaps = (times[:, None] - times).clip(min=0)
    integral = base * times - branching * np.expm1(-decay * gaps).sum(axis=1)
    assert kstest(np.diff(integral), "expon").pvalue > 0.01


@pytest.mark.parametrize("parameters", [[1, 1, 1], [-1, 0.5, 1], [np.nan, 0.5, 1]])
def test_an_impossible_process_is_not_simulated(parameters):
    with pytest.raises(ValueError, match=r"explode|finite"):
        simulate(np.array([parameters]), 1, np.random.default_rng(0))


def test_expected_number_and_chance_match_what_then_happens():
    parameters = np.tile([0.4, 0.7, 2.0], (20_000, 1))
    sequences = simulate(parameters, 3, np.random.default_rng(0))
    mixture, past = Mixture.certain(parameters), sequences.until(2)
    events = sequences.total(sequences.between(2, 3))
    expected, chance = mixture.expected(past, 2, 3), mixture.after(past, 2).chance(1)
    for group in (past.lengths == 0, past.lengths >= 3):
        assert expected[group].mean() == pytest.approx(events[group].mean(), rel=0.05)
        assert chance[group].mean() == pytest.approx((events[group] > 0).mean(), rel=0.04)
    assert mixture.expected(sequences, 2, 3) == pytest.approx(expected)  # blind to the future


@pytest.mark.parametrize("kind", ["hawkes", "gamma_poisson"])
def test_the_exact_score_is_a_density_and_the_authors_is_not(kind):
    waits = np.geomspace(1e-5, 400, 3000)
    test = LastEvents(sequences_of([[0.7, 0.9, 1, 1 + wait] for wait in waits], 0, 500))
    predictor = {
        "hawkes": Mixture.certain(np.tile([0.5, 0.8, 2], (len(waits), 1))),
        "gamma_poisson": GammaPoisson(np.full(len(waits), 3.0), np.full(len(waits), 2.0)),
    }[kind]
    exact, authors = (
        np.trapezoid(np.exp(score(predictor)) / 500, waits) for score in (test.exact, test.authors)
    )
    assert exact == pytest.approx(1, abs=1e-3)
    assert authors > 1.2 if kind == "hawkes" else authors == exact


def test_last_events_are_held_out_only_of_sequences_that_keep_one():
    test = LastEvents(sequences_of([[], [4], [1, 2, 3], [5], []], 0, 9))
    assert test.training.times.tolist() == [4, 1, 2, 5]
    assert test.exact(Mixture.certain(np.tile([2, 0, 1], (5, 1)))) == pytest.approx(
        [np.log(2) - 2 + np.log(9)]
    )


def test_gamma_poisson_recovers_the_spread_of_rates():
    rng = np.random.default_rng(0)
    owners = np.repeat(np.arange(5000), rng.poisson(rng.gamma(2, 3, 5000)))
    sequences = Sequences.from_events(owners, rng.uniform(0, 10, len(owners)), 5000, 0, 10)
    fit = GammaPoisson.fit(sequences)
    assert fit.shape - sequences.lengths == pytest.approx(2, rel=0.1)
    assert fit.exposure - 10 == pytest.approx(10 / 3, rel=0.1)


def test_sites_tied_at_the_edge_of_the_top_share_its_places():
    caught = caught_by_top(np.array([9, 5, 5, 5, 5, 1, 1, 1]), np.full(8, 4.0), part=0.25)
    assert caught.tolist() == [4, 1, 1, 1, 1, 0, 0, 0]
