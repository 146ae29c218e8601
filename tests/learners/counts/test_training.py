from dataclasses import replace

import numpy as np
import pytest

from learners.counts import (
    CANDIDATES,
    OWN_SIZE,
    Shared,
    offset_of,
    race,
    train_own,
    train_shared,
    whole_weights,
)
from tests.support.fleets import (
    CALM,
    forecast_last_day,
    last_day,
    last_day_errors,
    observe,
    simulate,
    targets_of,
)

PRIOR = Shared.prior()


def same_weights(left, right):
    return all(map(np.array_equal, left.to_arrays().values(), right.to_arrays().values()))


def broken_offsets(rows):
    """In turn: NaN, dead units, garbage, and numbers that overflow."""
    whole = whole_weights(PRIOR, np.zeros((rows, OWN_SIZE), np.float32))
    whole["output_bias"][0::4] = np.nan
    whole["hidden_bias"][1::4] = -1e3
    whole["output_weight"][2::4] = np.random.default_rng(0).normal(
        size=whole["output_weight"][0].shape
    )
    whole["hidden_weight"][3::4] = 1e30
    return offset_of(PRIOR, whole)


def test_fleet_training_repeats_under_a_seed_and_leaves_its_start_alone(counts):
    before = Shared.from_arrays(PRIOR.to_arrays())
    first, report = train_shared(PRIOR, observe(counts), 10, seed=1)
    second, _ = train_shared(PRIOR, observe(counts), 10, seed=1)
    assert report.accepted
    assert same_weights(first, second)
    assert same_weights(PRIOR, before)
    assert not same_weights(first, PRIOR)


def test_a_new_road_borrows_the_habits_of_its_own_city():
    counts = simulate(40, 10, city=replace(CALM, clock_shift=2.5, evening_shift=-4))
    trained, _ = train_shared(PRIOR, observe(counts[8:, :-96]), 10, seed=0)
    counts[:8, :-96] = np.nan
    new_roads = observe(counts)[:8]
    assert (
        last_day_errors(trained, new_roads).mean() < 0.75 * last_day_errors(PRIOR, new_roads).mean()
    )


@pytest.mark.parametrize("fault", ["zeros", "noise", "fourfold", "huge"])
def test_one_bad_day_does_not_spoil_the_fleet(counts, fault):
    spoiled = counts[:, :-96].copy()
    noise = np.random.default_rng(0).uniform(0, 2000, (len(counts), 96))
    spoiled[:, -96:] = {"zeros": 0, "noise": noise, "fourfold": 4 * spoiled[:, -96:], "huge": 1e6}[
        fault
    ]
    errors = [
        last_day_errors(train_shared(PRIOR, observe(fleet), 10, seed=0)[0], observe(counts)).mean()
        for fleet in (spoiled, counts[:, :-96])
    ]
    assert errors[0] < 1.02 * errors[1]


def test_intervals_that_are_too_narrow_widen_day_by_day(counts):
    def coverage(shared):
        forecast = forecast_last_day(shared, observe(counts))
        targets = targets_of(counts, last_day(observe(counts)))
        return ((forecast.lower <= targets) & (targets <= forecast.upper))[:, :88].mean()

    shared = replace(PRIOR, widths=0.7 * PRIOR.widths)
    assert coverage(shared) < 0.82
    for days in range(9, 17):
        shared, _ = train_shared(shared, observe(counts[:, : days * 96]), 2, seed=days)
    assert 0.86 < coverage(shared) < 0.93


@pytest.mark.parametrize("known", [0, 1, 2, 40])
def test_training_is_safe_with_next_to_no_counts(known):
    counts = np.full((1, 96), np.nan, np.float32)
    counts[0, 50 : 50 + known] = 12
    observations = observe(counts)
    shared, _ = train_shared(PRIOR, observations, 10, seed=0)
    own = train_own(shared, observations, broken_offsets(1), 10)
    repaired = race(shared, observations, broken_offsets(1), 10, 0.1, 0.1, seed=0).own
    for offsets in (own, repaired):
        assert np.isfinite(forecast_last_day(shared, observations, offsets).upper).all()


def test_own_training_does_not_depend_on_the_other_rows(counts):
    observations, own = observe(counts), np.zeros((len(counts), OWN_SIZE), np.float32)
    together = train_own(PRIOR, observations, own, 10)
    assert together[5:15].any()
    np.testing.assert_allclose(
        train_own(PRIOR, observations[5:15], own[5:15], 10), together[5:15], atol=1e-5
    )


def test_broken_offsets_do_not_survive_a_retrain(counts):
    own = train_own(PRIOR, observe(counts[:, :-96]), broken_offsets(len(counts)), 10)
    assert np.linalg.norm(own, axis=1).max() < 1
    healthy = last_day_errors(PRIOR, observe(counts))
    assert (last_day_errors(PRIOR, observe(counts), own) < 1.1 * healthy).all()


def test_the_race_repairs_broken_heads_in_the_middle_of_a_day(counts):
    result = race(PRIOR, observe(counts[:, :-140]), broken_offsets(len(counts)), 10, 0.1, 0.1, 0)
    assert (result.error_after <= result.error_shared).all()
    assert (result.error_after < result.error_before).mean() > 0.9
    assert np.isinf(result.error_before[0])
    assert set(result.winner) <= set(range(len(CANDIDATES)))
    healthy = last_day_errors(PRIOR, observe(counts))
    assert (last_day_errors(PRIOR, observe(counts), result.own) < 1.1 * healthy).all()
