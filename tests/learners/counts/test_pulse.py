import numpy as np

from learners.counts import fleet_pulse
from learners.timeline import Timeline
from tests.support.fleets import MONDAY, simulate

TIMELINE = Timeline.regular(MONDAY, 6)


def test_later_counts_and_later_members_change_no_earlier_row():
    counts = simulate(10, 3)
    counts[7:, :200] = np.nan
    earlier = fleet_pulse(counts[:7, :200], TIMELINE)
    np.testing.assert_allclose(fleet_pulse(counts, TIMELINE)[:200], earlier, rtol=1e-4)


def test_the_pulse_does_not_jump_when_the_busiest_road_falls_silent():
    counts = np.repeat(np.float32([[10], [20], [900]]), 288, axis=1)
    counts[2, 200:] = np.nan
    typical = fleet_pulse(counts, TIMELINE)[:, 0]
    assert abs(typical[200] / typical[199] - 1) < 0.01


def test_an_interval_in_which_nobody_reported_is_missing():
    counts = simulate(3, 1)
    counts[:, 40] = np.nan
    assert np.flatnonzero(np.isnan(fleet_pulse(counts, TIMELINE)[:, 0])).tolist() == [40]
