import numpy as np

from monitoring.repairs import PROBATION_INTERVALS, REPAIRS, condemn, due, escalated, record_race

FIRST = np.array([0])
START = 2_000_000


def fail_and_repair(repairs, interval, promoted=True):
    """The interval at which the race was let run."""
    condemn(repairs, FIRST, interval)
    while not due(repairs, interval)[0]:
        interval += 1
    record_race(repairs, FIRST, interval, np.array([promoted]))
    return interval


def test_only_a_condemned_model_is_raced_and_the_first_time_at_once():
    repairs = np.zeros(2, REPAIRS)
    assert not due(repairs, START).any()
    condemn(repairs, FIRST, START)
    assert due(repairs, START).tolist() == [True, False]


def test_relapses_wait_ever_longer_then_escalate_until_a_repair_holds():
    repairs, times, alerts = np.zeros(1, REPAIRS), [START - 1], []
    for _ in range(6):
        times.append(fail_and_repair(repairs, times[-1] + 1))
        alerts.append(escalated(repairs, times[-1])[0])
    assert np.diff(times[1:]).tolist() == [16, 32, 64, 128, 128]
    assert alerts == [False, False, False, True, True, True]
    assert not escalated(repairs, times[-1] + PROBATION_INTERVALS + 1)[0]


def test_a_race_without_a_winner_is_one_failure():
    repairs, now = np.zeros(1, REPAIRS), START
    for failures in (1, 2, 3):
        now = fail_and_repair(repairs, now + 1, promoted=False)
        assert repairs["failures"][0] == failures
    assert escalated(repairs, now)[0]


def test_being_condemned_again_while_waiting_is_no_new_failure():
    repairs = np.zeros(1, REPAIRS)
    fail_and_repair(repairs, START)
    for interval in range(START + 1, START + 6):
        condemn(repairs, FIRST, interval)
    assert repairs["failures"][0] == 1


def test_repairs_far_apart_never_escalate():
    repairs = np.zeros(1, REPAIRS)
    for week in range(6):
        now = START + week * 7 * 96
        assert fail_and_repair(repairs, now) == now
        assert not escalated(repairs, now)[0]
