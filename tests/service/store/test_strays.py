"""Feeds that count less than a quarter-hour, and do not say so."""

import random

import pytest
from sqlalchemy import select

from service.store.strays import drop_strays_before, strays
from tests.support.local import LocalService

START = 1_999_000 * 900


def feed(minutes, segment_id="a", count=10, **fields):
    return [
        {"segment_id": segment_id, "timestamp": START + 60 * minute, "count": count, **fields}
        for minute in minutes
    ]


def stored(local, segment_id="a"):
    return [each["count"] for each in local.get("/counts", segment_id=segment_id)["counts"]]


def test_a_five_minute_feed_shows_no_count_after_its_third_message(fresh_store):
    with LocalService(**fresh_store()) as local:
        local.post("/counts", feed([0]))
        (refusal,) = local.post("/counts", feed([5]))["rejected"]
        assert "ROADCAST_PERIOD_SECONDS" in refusal["reason"]
        for minute in (10, 15, 20, 25, 30):
            local.post("/counts", feed([minute]))
            assert stored(local) == []


def test_order_and_redelivery_change_nothing_and_slips_cost_no_count(tmp_path):
    chance, sent = random.Random(0), []
    for trial in range(4):
        sent += feed(range(0, 61, 5), f"plain {trial}") + feed(range(0, 61, 10), f"ten {trial}")
        sent += feed(range(0, 61, 3), f"three {trial}")
        for lane in (1, 2):
            sent += feed(range(0, 61, 5), f"laned {trial}", lane=lane)
        for minute in (0, 5, 7, 15, 22, 30, 45):
            sent += feed([minute], f"sound {trial}", count=minute)
    sent = chance.sample(sent * 2, 2 * len(sent))
    with LocalService(tmp_path) as local:
        for start in range(0, len(sent), 20):
            local.post("/counts", sent[start : start + 20])
        for trial in range(4):
            for kind in ("plain", "ten", "three", "laned"):
                assert stored(local, f"{kind} {trial}") == []
            assert stored(local, f"sound {trial}") == [0, 15, 30, 45]


def test_a_poor_clock_or_a_stated_period_spoils_nothing_else(tmp_path):
    with LocalService(tmp_path) as local:
        others = feed([0.5, 14]) + feed([5], period_seconds=900) + feed([10, 20], "unknown")
        assert len(local.post("/counts", feed([0, 10, 15]) + others)["rejected"]) == 6
        assert stored(local) == [10, 10]
        assert local.http.get("/counts", params={"segment_id": "unknown"}).status_code == 404

        with local.service.store.write() as transaction:
            drop_strays_before(transaction.connection, START // 900 + 1)
            left = transaction.connection.execute(select(strays)).all()
        assert left == [("unknown", START // 60 + 20)]


@pytest.mark.parametrize(
    ("settings", "fields", "expected"),
    [
        ({"period_seconds": 300}, {}, [30, 30]),
        ({}, {"period_seconds": 300}, [30, 30]),
        ({"period_seconds": 900}, {}, [10, 10]),
    ],
)
def test_the_counts_come_back_when_sent_with_their_period(tmp_path, settings, fields, expected):
    with LocalService(tmp_path) as local:
        local.post("/counts", feed(range(0, 30, 5), lane=1))
    with LocalService(tmp_path, **settings) as local:
        local.post("/counts", feed(range(0, 30, 5), lane=1, **fields))
        assert stored(local) == expected
