"""The service against a real broker."""

import json

import numpy as np
import pytest
from kafka import TopicPartition

from tests.support.broker import Broker, can_run
from tests.support.counts import START, calm_city, messages, stamp
from tests.support.processes import Server, eventually, require


def encoded(items):
    return [json.dumps(item).encode() for item in items]


def stored(server, segment_id):
    reply = server.http.get("/counts", params={"segment_id": segment_id})
    return [each["count"] for each in reply.json().get("counts", [])]


def metric(server, name):
    lines = server.http.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


@pytest.fixture(scope="module")
def running(broker, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("served"), **broker.fresh_settings()) as server:
        yield server


def test_bad_records_are_counted_and_passed_on_and_the_next_one_lands(broker, running):
    good = {"segment_id": "after", "timestamp": stamp(START), "count": 7}
    values = [b"\xff", None, b"[]", *encoded([good])]
    broker.send(running.settings["kafka_counts_topic"], values, key=b"k")
    assert eventually(lambda: stored(running, "after")) == [7]
    eventually(lambda: metric(running, "roadcast_counts_rejected_total") == 3)
    notices = [json.loads(r.value) for r in broker.read(running.settings["kafka_rejected_topic"])]
    assert [notice["value"] for notice in notices] == ["\\xff", None, "[]"]
    assert all(notice["reason"] for notice in notices)


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_every_compression_codec_is_read(broker, running, codec):
    values = encoded(messages([codec], np.full((1, 50), 9.0)))
    broker.send(running.settings["kafka_counts_topic"], values, compression_type=codec)
    eventually(lambda: stored(running, codec) == [9] * 50)


def test_forecasts_are_published_as_served_and_retiring_sends_a_tombstone(broker, running):
    def published():
        records = broker.read(running.settings["kafka_forecasts_topic"])
        return [record.value for record in records if record.key == b"brief"]

    running.post("/counts", [{"segment_id": "brief", "timestamp": stamp(START + 49), "count": 80}])
    forecast = json.loads(eventually(published)[-1])
    assert forecast["origin"] == stamp(START + 49)
    assert forecast in running.get("/forecasts", segment_id="brief")["forecasts"]
    running.http.delete("/segments/brief").raise_for_status()
    eventually(lambda: published()[-1] is None)


def test_a_kill_loses_nothing_and_a_lagging_partition_delays_training(broker, tmp_path):
    settings = broker.fresh_settings()
    topic, (ids, grid) = settings["kafka_counts_topic"], calm_city(30, 6)
    for partition, rows in enumerate([slice(0, 26), slice(26, 29), slice(29, 30)]):
        values = encoded(messages(ids[rows], grid[rows]))
        broker.send(topic, values, partition=partition)
    with Server(tmp_path, **settings) as server:
        eventually(lambda: server.get("/status")["trained_through"], every=0.02)
        server.kill()
        server.start()
        eventually(lambda: all(len(stored(server, name)) == 6 * 96 for name in ids))
        server.settle()
        assert [stored(server, name) for name in ids] == grid.tolist()
        assert {each["retrains"] for each in server.get("/segments")["segments"]} == {5}
        days = [e["figures"]["day"] for e in server.get("/events", kind="retrain")["events"]]
        assert days == [f"2025-01-{day:02}" for day in range(10, 5, -1)]


def test_lost_offsets_and_a_wiped_store_replay_what_there_is_and_say_so(broker, tmp_path):
    settings = broker.fresh_settings(partitions=1)
    topic = settings["kafka_counts_topic"]
    values = encoded(messages(["a"], np.arange(100.0)[None]))
    broker.send(topic, values[:50])
    with Server(tmp_path / "kept", **settings) as server:
        eventually(lambda: len(stored(server, "a")) == 50)
    broker.send(topic, values[50:])
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(topic, 0): 75})
    with Server(tmp_path / "kept", **settings) as server:
        eventually(lambda: stored(server, "a") == [*range(50), *range(75, 100)])
        eventually(lambda: metric(server, "roadcast_kafka_offset_gaps_total") == 1)
        assert "lost offsets 50 to 74" in server.get("/events", kind="kafka")["events"][0]["reason"]
    with Server(tmp_path / "wiped", **settings) as server:
        eventually(lambda: stored(server, "a") == [*range(75, 100)])
        eventually(lambda: metric(server, "roadcast_kafka_replays_total") == 1)


def test_a_broker_that_is_down_is_waited_for_while_forecasts_go_on(tmp_path):
    require(can_run(), "Java 17 and Maven, to run Apache Kafka")
    broker = Broker(tmp_path)
    first, second, third = messages(["a"], np.array([[1.0, 2.0, 3.0]]))
    with Server(tmp_path / "data", kafka_bootstrap=broker.address) as server:
        server.post("/counts", [first])
        assert server.get("/status")["broker_up"] is False
        for message, total in ((second, 2), (third, 3)):
            with broker:
                broker.send("traffic.counts", encoded([message]))
                eventually(lambda total=total: len(stored(server, "a")) == total)
            eventually(lambda: server.get("/status")["broker_up"] is False)
            assert server.get("/readyz") == {"status": "ready"}
            assert server.get("/predict", segment_id="a")["origin"] == message["timestamp"]
