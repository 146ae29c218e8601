import numpy as np
import pytest

from monitoring.accuracy import LAST_VALUE, LAST_WEEK, SERVED, SHARED
from monitoring.scores import MEMORY_INTERVALS, SCORES, forgive, observe, summarise
from tests.support.judging import FIRST_INTERVAL, Watched


def test_figures_match_a_direct_calculation_through_gaps_and_missing_counts():
    rng = np.random.default_rng(0)
    actual, last_week = rng.poisson(50, (2, 200)).astype(np.float32)
    actual[rng.random(200) < 0.1] = np.nan
    own, shared = rng.uniform(30, 70, (2, 200, 8)).astype(np.float32)
    called = np.flatnonzero(rng.random(200) < 0.9)
    scores = np.zeros(1, SCORES)
    for at in called:
        now = slice(at, at + 1)
        counts = actual[now], actual[now], last_week[now]
        observe(
            scores, FIRST_INTERVAL + at, *counts, own[now], own[now] - 9, own[now] + 9, shared[now]
        )

    figures = summarise(scores).by_step
    for step in range(8):
        targets = called[np.isin(called - step - 1, called) & ~np.isnan(actual[called])]
        origins, counted = targets - step - 1, actual[targets]
        weights = np.exp(targets / MEMORY_INTERVALS)
        inside = abs(own[origins, step] - counted) <= 9
        assert figures.coverage[0, step] == pytest.approx(np.average(inside, weights=weights), 1e-4)
        for forecaster, forecast in (
            (SERVED, own[origins, step]),
            (SHARED, shared[origins, step]),
            (LAST_VALUE, actual[origins]),
            (LAST_WEEK, last_week[targets]),
        ):
            error, known = forecast - counted, ~np.isnan(forecast)
            geh = np.sqrt(2 * (4 * error) ** 2 / (4 * forecast + 4 * counted))
            for found, values in (
                (figures.mae, abs(error)),
                (figures.rmse**2, error**2),
                (figures.bias, error),
                (figures.geh, geh),
                (figures.good_geh_share, geh < 5),
            ):
                expected = np.average(values[known], weights=weights[known])
                assert found[0, forecaster, step] == pytest.approx(expected, 1e-3, 1e-4)


def test_an_empty_road_forecast_exactly_has_no_error():
    watched = Watched()
    watched.run(50, own=0, actual=0)
    overall = summarise(watched.scores).overall
    assert overall.rmse[0, SERVED, 0] == overall.geh[0, SERVED, 0] == 0


def test_nothing_scored_is_unknown_rather_than_perfect():
    summary = summarise(np.zeros(2, SCORES))
    assert np.isnan(summary.fleet.mae).all()
    assert not summary.badness.any()


def test_a_healthy_model_is_left_alone():
    assert not Watched(rows=50).run(1000, own=101).any()


@pytest.mark.parametrize("days_before", [0, 3])
def test_a_bad_model_is_caught_within_two_hours_even_on_its_first_day(days_before):
    watched = Watched(rows=50)
    watched.run(96 * days_before)
    assert watched.run(8, own=140).any(0).all()


@pytest.mark.parametrize("broken", [np.nan, np.inf])
def test_broken_weights_are_caught_at_once_and_spoil_no_figure(broken):
    watched = Watched()
    watched.run(20)
    assert watched.run(1, own=broken).all()
    assert not watched.run(20).any()
    assert np.isfinite(summarise(watched.scores).by_step.rmse).all()


@pytest.mark.parametrize("level", [0, 60, 500])
def test_what_misleads_the_shared_weights_too_is_not_the_models_fault(level):
    watched = Watched(rows=20)
    watched.run(96, own=101)
    assert not watched.run(96, own=101, level=level).any()


@pytest.mark.parametrize(("level", "gain"), [(106, 0.14), (130, 0.7)])
def test_a_model_that_is_right_to_depart_is_kept_until_it_breaks(level, gain):
    watched = Watched(rows=20)
    watched.run(96, level=level)
    forgive(watched.scores, np.arange(20), gain)
    assert watched.run(5 * 96, own=level, level=level).any(0).mean() <= 0.1
    assert watched.run(8, own=400, level=level).any(0).all()


def test_a_wild_model_is_caught_even_while_its_sensor_is_silent():
    watched = Watched(rows=2)
    assert watched.run(200, own=[200, 103], actual=np.nan).any(0).tolist() == [True, False]


def test_a_new_model_is_not_blamed_for_its_predecessors_forecasts():
    watched = Watched()
    assert watched.run(12, own=400).any()
    forgive(watched.scores, np.array([0]))
    assert not watched.run(12).any()


def test_an_interval_seen_twice_counts_once():
    watched = Watched()
    watched.run(20)
    before = watched.scores.tobytes()
    watched.interval -= 5
    watched.run(5, own=300)
    assert watched.scores.tobytes() == before


def test_the_worst_served_segment_ranks_first():
    watched = Watched(rows=3)
    watched.run(40, own=[100, 160, 120])
    assert np.argsort(-summarise(watched.scores).badness).tolist() == [1, 2, 0]


def test_the_fleet_is_the_rows_asked_for():
    watched = Watched(rows=3)
    watched.run(40, own=[100, 160, 120], actual=100)
    summary = summarise(watched.scores, np.array([0, 2]))
    assert summary.fleet.mae[SERVED] == pytest.approx([10] * 8)
    assert summary.fleet.coverage == pytest.approx([0.5] * 8)
    assert summary.overall.bias[:, SERVED, 0] == pytest.approx([0, 20])
    assert summary.badness == pytest.approx([1, 41])
