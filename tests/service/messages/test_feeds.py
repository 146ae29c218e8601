"""Feeds through the whole service: parts, FIWARE and Avro, over HTTP and a real broker."""

import json
import random
import time

import numpy as np
import pytest

from service.calendar import moment_of
from service.client import Client
from service.counts import CountBatch
from service.files import counts_frame
from service.replay import HttpSender, replay
from tests.support.counts import stamp
from tests.support.local import LocalService
from tests.support.processes import Server, eventually
from tests.support.registry import COUNT_SCHEMA, Registry, framed
from tests.support.tables import read, write

FIRST = int(time.time()) // 900 - 20


def stored(service, segment_id):
    counts = service.http.get("/counts", params={"segment_id": segment_id}).json().get("counts", [])
    return [each["count"] for each in counts]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_parts_sum_as_a_file_does_across_redelivery_and_restart(tmp_path, request, database):
    store = request.getfixturevalue(database).fresh_settings() if database == "postgres" else {}
    chance = random.Random(0)
    start = 1_999_000 * 900
    rows = [
        ("a", lane, start + 300 * n, chance.randrange(40)) for lane in (1, 2) for n in range(24)
    ]
    del rows[30]
    names = ("segment_id", "lane", "timestamp", "count")
    messages = [dict(zip(names, row, strict=True)) for row in chance.sample(rows, len(rows))]
    for delivery in (messages[:30], messages[15:], messages[:5] * 2):
        with LocalService(tmp_path / "data", period_seconds=300, **store) as service:
            assert service.post("/counts", delivery) == {"accepted": len(delivery), "rejected": []}
            counts = stored(service, "a")

    lines = [",".join(map(str, row)) for row in (names, *rows)]
    (batch,) = read(write(tmp_path / "a.csv", *lines)).batches()
    assert counts == batch.counts.tolist()
    assert len(counts) == 7


def test_replay_spells_counts_as_the_service_is_set_to_read_them(tmp_path):
    feed = {"segment_field": "det", "time_field": "t", "count_field": "q", "period_seconds": 300}
    frame = counts_frame(CountBatch.from_grid(["a"], 1_999_000, np.array([[7.0, 9.0]])))
    with LocalService(tmp_path, stamp="end", per_hour=True, **feed) as local:
        client = Client("http://127.0.0.1", None)
        client._http = local.http
        assert list(replay([frame], HttpSender(client, "/counts"), None, local.settings)) == [2]
        counts = local.get("/counts", segment_id="a")["counts"]
    assert [(each["timestamp"], each["count"]) for each in counts] == [
        (stamp(1_999_000), 7),
        (stamp(1_999_001), 9),
    ]


def fiware(lane, interval):
    period = "/".join(f"{moment_of(FIRST + at):%FT%T}" for at in (interval, interval + 1))
    attributes = {"refRoadSegment": "road", "laneId": lane, "dateObserved": period, "intensity": 10}
    entity = {name: {"type": "Property", "value": value} for name, value in attributes.items()}
    return json.dumps({"id": f"urn:{lane}", "type": "TrafficFlowObserved", **entity}).encode()


def avro(interval):
    count = {"segment_id": "avro", "timestamp": (FIRST + interval) * 900_000, "count": interval}
    return framed(1, COUNT_SCHEMA, count)


def test_fiware_and_avro_over_kafka_through_a_crash_and_a_registry_outage(broker, tmp_path):
    settings = broker.fresh_settings()
    topic = settings["kafka_counts_topic"]
    with Registry("Bearer abc") as registry:
        settings |= {"schema_registry_url": registry.url, "schema_registry_token": "abc"}
        broker.send(topic, [fiware(1, 0), fiware(2, 0), fiware(1, 1), fiware(1, 0)], partition=0)
        with Server(tmp_path, **settings) as server:
            eventually(lambda: stored(server, "road") == [20])

            registry.failing = 503
            broker.send(topic, [avro(1), fiware(2, 1), avro(2), fiware(1, 1)], partition=0)
            eventually(lambda: registry.requests >= 2)
            assert (stored(server, "road"), stored(server, "avro")) == ([20], [])

            server.kill()
            registry.failing = None
            server.start()
            eventually(lambda: stored(server, "avro") == [1, 2])
            assert stored(server, "road") == [20, 20]
    assert broker.read(settings["kafka_rejected_topic"]) == []
