import numpy as np
import pytest

from learners.timeline import Timeline
from monitoring.sensors import SENSOR_STATES, Flag, check_counts, sensor_states
from sim import faults

MONDAY = 20_458
DAYS = 35
TIMELINE = Timeline.regular(MONDAY, DAYS)
NOON = 14 * 96 + 48


def road(peak=200, rows=1, seed=0):
    """Poisson counts that all but stop at night."""
    shape = 0.004 + np.sin(np.pi * TIMELINE.slot / 96) ** 4
    return np.random.default_rng(seed).poisson(peak * shape, (rows, len(shape))).astype(np.float32)


def check(counts, lanes=np.nan, timeline=TIMELINE):
    return check_counts(counts, timeline, np.full(len(counts), lanes, np.float32))


def check_start(values, lanes=np.nan):
    return check(np.array([values], np.float32), lanes)[0].tolist()


@pytest.mark.parametrize("peak", [0.3, 3, 30, 300, 3000, 30_000])
def test_healthy_roads_of_any_size_are_trusted(peak):
    counts = road(peak, rows=20).astype(np.float16).astype(np.float32)
    assert (check(counts) != Flag.OK).mean() < 2e-4


def test_more_than_a_lane_can_carry_is_impossible():
    assert check_start([120, 1500, 118, -1], lanes=1) == [0, Flag.IMPOSSIBLE, 0, Flag.IMPOSSIBLE]
    assert check_start([1400, 1500, 1450], lanes=3) == [0, 0, 0]


def test_the_same_jump_is_a_spike_when_lanes_are_unknown():
    assert check_start([120, 1500, 118]) == [0, Flag.SPIKE, 0]


def test_hours_of_huge_counts_are_impossible_when_lanes_are_unknown():
    counts = road()
    counts[0, NOON : NOON + 20] = 9000 + 8 * np.arange(20)
    assert (check(counts)[0, NOON : NOON + 20] == Flag.IMPOSSIBLE).all()


def test_a_stuck_sensor_is_flagged_until_it_moves():
    flags = check(faults.stick(road(), np.s_[:, NOON : NOON + 6 * 96], 87))[0]
    assert (flags[NOON + 6 : NOON + 6 * 96] == Flag.STUCK).all()
    assert not flags[NOON + 6 * 96 :].any()


def test_night_zeros_on_a_quiet_road_are_healthy():
    assert not check(faults.stick(road(40), np.s_[:, NOON + 40 : NOON + 56]))[0].any()


def test_hourly_totals_shared_among_their_quarters_are_not_stuck():
    counts = np.repeat(road(rows=20)[:, ::4], 4, axis=1)
    assert (check(counts) == Flag.STUCK).mean() < 1e-4


@pytest.mark.parametrize("start", range(NOON, NOON + 96, 12))
def test_a_sensor_is_seen_to_die_at_any_hour_and_trusted_on_its_return(start):
    counts, dead = road(), np.s_[0, start : start + 192]
    flags = check(faults.stick(counts, dead))
    assert counts[dead][flags[dead] == Flag.DEAD].sum() > 0.98 * counts[dead].sum()
    assert not flags[counts > 0][np.flatnonzero(counts) >= start + 192].any()


def test_a_closed_road_is_followed_after_three_days_and_again_when_it_opens():
    reopening = NOON + 10 * 96
    flags = check(faults.stick(road(), np.s_[:, NOON:reopening]))[0]
    assert flags[NOON : NOON + 3 * 96].all()
    assert not flags[NOON + 3 * 96 : reopening].any()
    assert np.count_nonzero(flags[reopening:]) <= 1


def test_a_road_that_now_closes_every_afternoon_is_followed():
    afternoons = (TIMELINE.day >= MONDAY + 14) & (TIMELINE.slot // 16 == 3)
    flags = check(faults.stick(road(), np.s_[:, afternoons]))[0]
    assert flags[14 * 96 : 15 * 96].any()
    assert not flags[17 * 96 :].any()


@pytest.mark.parametrize("factor", [0.2, 0.6, 1.5, 4])
def test_a_change_of_level_costs_at_most_one_count(factor):
    flags = check(faults.rescale(road(rows=20), np.s_[:, NOON:], factor))
    assert (flags != Flag.OK).sum(1).mean() <= 1.2


def test_a_holiday_is_expected_to_look_like_a_sunday():
    holiday = TIMELINE.day == MONDAY + 16
    counts = faults.stick(road(), np.s_[:, (TIMELINE.weekday == 6) | holiday])
    assert check(counts)[0, holiday].any()
    listed = Timeline(TIMELINE.day, TIMELINE.slot, holiday)
    assert not check(counts, timeline=listed)[0, holiday].any()


def test_nearly_all_the_harm_of_spikes_is_caught():
    counts = road(rows=20)
    spiked = faults.spike_at_random(counts, 0.01, np.random.default_rng(1))
    harm = abs(spiked - counts)
    assert harm[check(spiked) != Flag.OK].sum() > 0.93 * harm.sum()


def test_flags_depend_on_neither_later_counts_nor_other_rows():
    rng = np.random.default_rng(2)
    counts = faults.drop_at_random(faults.spike_at_random(road(rows=6), 0.03, rng), 0.1, rng)
    counts = faults.stick(faults.stick(counts, np.s_[0, 900:1500]), np.s_[1, 700:800], 33)
    whole = check(counts)
    assert not whole[np.isnan(counts)].any()
    for stop in rng.integers(1, counts.shape[1], 20):
        assert np.array_equal(check(counts[:3, :stop]), whole[:3, :stop])


def test_a_state_is_the_newest_recent_counts_flag():
    nan = np.nan
    counts = np.array([[5, 0, 0, 0, nan, 9], [5, nan, nan, nan, nan, 9], [0, 0, 0, 0, 7, 0]])
    flags = np.where(counts == 0, Flag.DEAD, Flag.OK).astype(np.uint8)
    states = [SENSOR_STATES[state] for state in sensor_states(counts, flags, 4)]
    assert states == ["dead", "silent", "ok"]


def test_a_sensor_whose_zeros_are_followed_is_still_reported_dead():
    counts = faults.stick(road(), np.s_[:, NOON : NOON + 960])
    counts[0, NOON + 900] = np.nan
    flags = check(counts)
    assert not flags[0, NOON + 959]
    assert [sensor_states(counts, flags, NOON + at)[0] for at in (959, 961)] == [Flag.DEAD, Flag.OK]


def test_a_short_timeline_is_refused():
    with pytest.raises(ValueError, match="must cover"):
        check(road(), timeline=TIMELINE[:96])
