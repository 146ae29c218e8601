import numpy as np
import pytest

from service.engine.clock import NEVER, StreamClock

T = 1_900_000
NOW = (T + 100_000) * 900.0


class Feed:
    def __init__(self, segments):
        self.clock, self.rows = StreamClock(), np.arange(segments)
        self.clock.arrivals.grow(segments)

    def send(self, rows, *intervals, now=NOW):
        for interval in intervals:
            self.clock.hear(np.array(rows), np.full(len(rows), interval), now)
        return self

    def origins(self, now=NOW):
        return (self.clock.origins(self.rows, now) - T).tolist()


def test_one_count_is_an_origin_but_not_yet_stream_time():
    feed = Feed(1).send([0], T)
    assert (feed.clock.time, feed.origins()) == (NEVER, [0])


def test_a_stray_first_count_gives_way_to_the_real_feed():
    feed = Feed(1).send([0], T + 50_000, T, T + 1)
    assert (feed.clock.time, feed.origins()) == (T + 1, [1])


@pytest.mark.parametrize("segments", [1, 2, 9])
def test_stray_timestamps_move_nothing(segments):
    feed = Feed(segments).send(range(segments), T, T + 1)
    feed.send([0], T + 9000, T + 9000, T + 20_000)
    assert (feed.clock.time, feed.origins()) == (T + 1, [1] * segments)


def test_a_jump_counts_once_a_second_count_confirms_it():
    feed = Feed(1).send([0], T, T + 1, T + 500)
    assert feed.clock.time == T + 1
    assert feed.send([0], T + 501).clock.time == T + 501


def test_the_whole_fleet_returning_from_an_outage_confirms_its_own_jump():
    feed = Feed(5).send(range(5), T, T + 1, T + 500)
    assert (feed.clock.time, feed.origins()) == (T + 500, [500] * 5)


def test_one_segment_with_a_wrong_clock_does_not_drag_the_others():
    feed = Feed(3).send(range(3), T, T + 1).send([0], T + 500, T + 501)
    assert (feed.clock.time, feed.origins()) == (T + 1, [501, 1, 1])


def test_time_goes_on_when_most_of_the_fleet_falls_silent():
    feed = Feed(10).send(range(10), T, T + 1).send([0, 1, 2], *range(T + 2, T + 14))
    assert (feed.clock.time, feed.origins()) == (T + 13, [13] * 10)


def test_silence_adds_wall_time_to_the_origin_but_never_passes_the_clock():
    feed = Feed(2).send([0, 1], T, T + 1)
    assert feed.origins(NOW + 899) == [1, 1]
    assert feed.origins(NOW + 3600) == [5, 5]
    assert feed.clock.time == T + 1
    early = Feed(2).send([0, 1], T, T + 1, now=T * 900.0)
    assert early.origins((T + 4) * 900.0) == [3, 3]


def test_old_counts_sent_again_do_not_end_a_silence():
    feed = Feed(2).send([0, 1], T, T + 1).send([0, 1], T, T + 1, now=NOW + 3000)
    assert feed.origins(NOW + 3600) == [5, 5]
