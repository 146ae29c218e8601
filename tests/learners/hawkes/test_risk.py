from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from learners.communities.graph import adjacency
from learners.hawkes.predictors import GammaPoisson
from learners.hawkes.process import simulate
from learners.hawkes.rhythm import Paced, Rhythm
from learners.hawkes.risk import RiskModel, fit_risk
from learners.hawkes.sequences import Sequences
from tests.support.events import planted_links, sequences_of

LABELS = np.arange(240) % 2
RUSH_HOURS = np.where(np.isin(np.arange(168) % 24, [7, 8, 16, 17]), 4.0, 0.4)


def with_rush_hours(events, days, rng):
    chances = np.resize(RUSH_HOURS, days * 24)
    hours = rng.choice(days * 24, events, p=chances / chances.sum()) + rng.random(events)
    return Sequences.from_events(rng.integers(50, size=events), hours / 24, 50, 0, days)


@pytest.fixture(scope="module")
def two_districts():
    rng = np.random.default_rng(0)
    sequences = simulate(np.array([[0.002, 0.1, 1], [0.03, 0.3, 1]])[LABELS], 200, rng)
    graph = adjacency(planted_links(LABELS, rng), len(LABELS))
    return sequences, graph, fit_risk(sequences, graph, rng)


def test_a_quiet_segment_takes_its_risk_from_its_neighbours(two_districts):
    sequences, _, model = two_districts
    outlook = model.outlook(sequences)
    expected, chance = outlook.expected(7), outlook.chance(7)
    quiet, busy = (expected[(sequences.lengths <= 2) & (label == LABELS)] for label in (0, 1))
    assert np.median(busy) > 4 * np.median(quiet)
    assert len(model.harmless.sizes) == 2
    assert outlook.memberships.sum(axis=1) == pytest.approx(1)
    assert ((chance > 0) & (chance < expected)).all()


def test_a_new_event_raises_the_risk_without_a_refit(two_districts):
    sequences, _, model = two_districts
    rows = np.arange(len(sequences))
    owners, times = np.append(sequences.owners, rows), np.append(sequences.times, rows * 0 + 200)
    after = Sequences.from_events(owners, times, len(rows), 0, 200)
    assert (model.outlook(after).expected(1) > model.outlook(sequences).expected(1)).all()


def test_a_segment_unknown_to_the_fit_gets_a_risk_between_the_communities(two_districts):
    model = two_districts[2]
    one, other = model.harmless.shares.argmax(axis=0)
    outlook = model.take(np.array([one, -1, other])).outlook(sequences_of([[50, 99]] * 3, 0, 200))
    assert outlook.expected(7).argsort()[1] == 1


def test_a_refit_starts_from_the_previous_model_unless_it_no_longer_fits(
    two_districts, monkeypatch
):
    monkeypatch.setattr("learners.hawkes.risk.COMMUNITY_COUNTS", (2,))
    sequences, graph, model = two_districts
    swapped = replace(
        model.harmless,
        communities=model.harmless.communities[::-1].copy(),
        sizes=model.harmless.sizes[::-1],
        shares=model.harmless.shares[:, ::-1],
    )
    rng = np.random.default_rng(1)
    refit = fit_risk(sequences, graph, rng, replace(model, harmless=swapped))
    assert np.abs(refit.harmless.shares - swapped.shares).mean() < 0.05

    stale = replace(swapped, communities=swapped.communities + 6)
    refit = fit_risk(sequences, graph, rng, replace(model, harmless=stale))
    assert refit.outlook(sequences).expected(7).sum() == pytest.approx(
        model.outlook(sequences).expected(7).sum(), rel=0.1
    )


@pytest.mark.parametrize("lists", [[[]], [[10.0]], [[], [2.0, 2.0], []]])
def test_next_to_no_events_still_give_a_sane_risk(lists):
    sequences = sequences_of(lists, 0, 10)
    fitted = fit_risk(sequences, adjacency([], len(lists)), np.random.default_rng(0))
    for model in (fitted, RiskModel.first_guess(sequences)):
        expected = model.outlook(sequences).expected(10)
        assert ((expected > 0) & (expected < 5)).all()


def test_rush_hours_are_learned_from_a_watch_that_ends_in_midweek():
    rhythm = Rhythm.fit(with_rush_hours(20_000, 25, np.random.default_rng(0)))
    assert rhythm.pace == pytest.approx(RUSH_HOURS, rel=0.2)


def local_hours(days, zone):
    return [datetime.fromtimestamp(day * 86_400, ZoneInfo(zone)).hour for day in days]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_rush_hours_keep_to_local_time_all_year(zone):
    rng, start, end = np.random.default_rng(0), 20_000, 20_365
    times = rng.uniform(start, end, 150_000)
    times = times[4 * rng.random(len(times)) < RUSH_HOURS[local_hours(times, zone)]]
    rhythm = Rhythm.fit(sequences_of([times], start, end), zone)
    assert rhythm.pace == pytest.approx(RUSH_HOURS, rel=0.15)


@pytest.mark.parametrize("zone", ["America/Edmonton", "Australia/Lord_Howe"])
def test_the_clock_runs_at_the_local_hours_pace_through_clock_changes(zone):
    pace = np.tile(np.arange(1, 25) / 12.5, 7)
    edges = 20_000 + np.arange(365 * 48) / 48
    middles = edges[1:] - 1 / 96
    rhythm, expected = Rhythm(pace, zone), pace[local_hours(middles, zone)]
    np.testing.assert_allclose(48 * np.diff(rhythm.clock(edges)), expected, rtol=1e-6)
    np.testing.assert_array_equal(rhythm.pace_at(middles), expected)


def test_one_pile_up_is_not_a_rhythm():
    rng = np.random.default_rng(0)
    sequences = sequences_of([rng.uniform(0, 70, 300), rng.uniform(30, 30.02, 100)], 0, 70)
    assert Rhythm.fit(sequences).pace == pytest.approx(1, abs=0.25)


def test_a_paced_predictor_speaks_of_real_time():
    steady = Paced(GammaPoisson(np.array([2e9]), np.array([1e9])), Rhythm(RUSH_HOURS))
    sequences = sequences_of([[700 + 7.5 / 24]], 0, 800)
    window = 700 + 6 / 24, 700 + 8 / 24
    expected = 2 * (0.4 + 4) / 24
    assert steady.expected(sequences, *window) == pytest.approx([expected])
    assert steady.log_density(sequences, *window) == pytest.approx([np.log(8) - expected], abs=1e-4)
