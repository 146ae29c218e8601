import numpy as np
import pytest

from sim.counts import City, Traffic

MONDAY = 20_003


def test_a_day_is_the_same_whenever_it_is_asked_for():
    traffic = Traffic(30, seed=1)
    traffic.day(MONDAY + 9)
    assert np.array_equal(traffic.day(MONDAY), Traffic(30, seed=1).day(MONDAY))
    assert not np.array_equal(traffic.day(MONDAY), Traffic(30, seed=2).day(MONDAY))


@pytest.mark.parametrize("seed", range(12))
def test_counts_are_whole_and_not_negative_in_any_city(seed):
    counts = Traffic(40, seed, City.random(seed)).day(seed * 3001 - 9000)
    assert counts.shape == (40, 96)
    assert counts.dtype == np.float32
    assert (counts >= 0).all()
    assert np.array_equal(counts, counts.round())


def test_working_days_have_a_morning_peak_and_days_off_do_not():
    traffic = Traffic(200, seed=3, city=City(unusual_rate=0))
    monday, sunday = traffic.day(MONDAY).mean(0), traffic.day(MONDAY + 6).mean(0)
    holiday = traffic.day(MONDAY, holiday=True).mean(0)
    assert monday[32] > monday[44] > 5 * monday[12]
    assert max(sunday[32], holiday[32]) < monday[32] / 2


def test_segment_ids_are_sorted_and_match_the_rows_across_blocks():
    traffic = Traffic(2100, seed=0)
    assert traffic.segment_ids == sorted(set(traffic.segment_ids))
    assert len(traffic.segment_ids) == len(np.unique(traffic.day(MONDAY), axis=0)) == 2100


def test_an_empty_city_is_refused():
    with pytest.raises(ValueError, match="at least one segment"):
        Traffic(0, seed=0)
