import random

import numpy as np
import pytest
from sqlalchemy import create_engine, func, select

from service.parts import LANE_GRACE, Parts, numbered
from service.store.parts import count_parts, drop_parts_before, lane_spans, merge_parts
from service.store.schema import metadata

FIRST = 2_000_000


class Ledger:
    """Takes (segment, lane, minutes from FIRST, length in minutes, count), as ingest would."""

    def __init__(self):
        self.connection = create_engine("sqlite://").connect()
        metadata.create_all(self.connection, [count_parts, lane_spans])
        self._counts = {}

    def send(self, *rows):
        ids, lanes, *numbers = zip(*rows, strict=True)
        (ids, segments), (lane_ids, lanes) = numbered(ids), numbered(lanes)
        starts, lengths, counts = map(np.array, numbers)
        parts = Parts(
            ids, lane_ids, segments, lanes, FIRST * 900 + starts * 60, lengths * 60, counts
        )
        batch = merge_parts(self.connection, parts)
        for at, count in enumerate(batch.counts):
            self._counts[batch.segment_ids[batch.segments[at]], batch.intervals[at] - FIRST] = count
        return {key: count for key, count in self._counts.items() if not np.isnan(count)}


def test_an_interval_is_missing_until_its_parts_are_in_and_follows_corrections():
    ledger = Ledger()
    assert ledger.send(("a", "", 0, 5, 1), ("a", "", 10, 5, 4), ("a", "", 0, 5, 1)) == {}
    assert ledger.send(("a", "", 5, 5, 2)) == {("a", 0): 7}
    assert ledger.send(("a", "", 5, 5, 2), ("a", "", 5, 5, 3)) == {("a", 0): 8}
    assert ledger.send(("a", "", 5, 5, np.nan)) == {}


def test_a_lane_seen_later_takes_back_a_count_that_was_low():
    ledger = Ledger()
    assert ledger.send(("a", "1", 0, 15, 1)) == {("a", 0): 1}
    assert ledger.send(("a", "2", 15, 15, 2)) == {}
    assert ledger.send(("a", "1", 15, 15, 1)) == {("a", 1): 3}


def test_a_lane_is_given_up_a_day_after_its_last_part():
    rows = [("a", "1", 15 * interval, 15, 1) for interval in (LANE_GRACE, LANE_GRACE + 1)]
    assert Ledger().send(("a", "2", 0, 15, 2), *rows) == {("a", LANE_GRACE + 1): 1}


@pytest.mark.parametrize("name", ["", "Total", "All lanes"])
def test_a_total_counts_only_where_no_lane_is_expected(name):
    totals = [("a", name, 15 * at + minute, 5, 10) for at in (0, 1, 200) for minute in (0, 5, 10)]
    lanes = [("a", "1", 0, 15, 12), ("a", "2", 0, 15, 18)]
    for first, second in ((totals, lanes), (lanes, totals)):
        ledger = Ledger()
        ledger.send(*first)
        assert ledger.send(*second) == {("a", 0): 30, ("a", 200): 30}


def test_parts_that_overlap_are_not_summed_although_their_lengths_add_up():
    minutes = [("a", "", minute, 1, 1) for minute in range(1, 11)]
    assert Ledger().send(("a", "", 0, 5, 5), *minutes) == {}


@pytest.mark.parametrize("seed", range(8))
def test_order_batching_and_redelivery_change_nothing(seed):
    chance = random.Random(seed)
    rows = [
        (segment, lane, 15 * interval + minute, 5, chance.randrange(50))
        for segment in "ab"
        for lane in "123"
        for interval in chance.sample([0, 1, 60, 97, 150, 200, 300, 420], 4)
        for minute in (0, 5, 10)
        if chance.random() < 0.98
    ] + [("a", "1", 15 * 900, 15, 1)]
    expected = Ledger().send(*rows)
    ledger, deliveries = Ledger(), chance.sample(rows * 2, 2 * len(rows))
    for start in range(0, len(deliveries), 5):
        found = ledger.send(*deliveries[start : start + 5])
    assert found == expected != {}


def test_old_parts_and_lanes_are_dropped():
    ledger = Ledger()
    ledger.send(("a", "1", 0, 15, 1), ("a", "2", 15 * 200, 15, 1))
    drop_parts_before(ledger.connection, FIRST + 200)
    for table in (count_parts, lane_spans):
        assert ledger.connection.scalar(select(func.group_concat(table.c.lane))) == "2"
