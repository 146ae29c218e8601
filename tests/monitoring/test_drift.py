import numpy as np

from monitoring.drift import Drift
from tests.support.judging import Watched

DAY = 96


def test_decay_too_slight_for_the_spike_test_is_found_in_that_segment_alone():
    watched = Watched(rows=3)
    watched.run(2 * DAY)
    assert not watched.run(4 * DAY, own=[100, 101, 100], level=88).any()
    assert set(watched.drifts) == {(1, Drift.DECAY)}


def test_decay_older_than_the_stored_hours_is_still_found():
    watched = Watched()
    watched.run(6 * DAY, own=101, level=88)
    watched.drifts.clear()
    watched.run(DAY, own=101, level=88)
    assert (0, Drift.DECAY) in watched.drifts


def test_a_lasting_change_is_reported_once_whatever_the_gaps():
    watched = Watched(rows=3)
    watched.run(2 * DAY)
    for _ in range(10):
        watched.run(40, level=[100, 150, 60])
        watched.run(8, actual=np.nan)
    assert sorted(watched.drifts) == [(1, Drift.CHANGE), (2, Drift.CHANGE)]


def test_one_odd_day_is_no_lasting_change():
    watched = Watched(rows=10)
    watched.run(2 * DAY + 30)
    watched.run(DAY, level=60)
    watched.run(4 * DAY)
    assert not watched.drifts


def test_errors_that_linger_for_hours_are_not_drift():
    rng, wander = np.random.default_rng(0), np.zeros(50)
    watched = Watched(rows=50)
    for _ in range(24 * 20):
        wander = 0.8 * wander + rng.normal(0, 0.06, 50)
        watched.run(4, own=101, level=100 * np.exp(wander))
    assert not watched.drifts
