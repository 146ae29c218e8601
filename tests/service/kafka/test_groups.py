"""Consumers that share a group, a broker or a store."""

import json
import threading

import numpy as np
from kafka import KafkaProducer

from service.store.backup import back_up, restore
from service.store.counts import read_counts
from service.store.database import read_head
from service.store.opening import store_as_found
from service.store.sources import read_offsets
from tests.support.counts import START, calm_city, messages
from tests.support.processes import eventually

IDS, GRID = calm_city(12, 4)


def send(broker, settings, rows=slice(None), slots=slice(0, None), **where):
    items = messages(IDS[rows], GRID[rows, slots], START + slots.start)
    broker.send(settings["kafka_counts_topic"], [json.dumps(m).encode() for m in items], **where)


def wait_for_records(local, total):
    def read():
        with local.service.store.read() as connection:
            return sum(read_offsets(connection).values())

    eventually(lambda: read() == total)
    local.service.sync()


def stored(local):
    rows = np.array([local.service.fleet.segments.rows[name] for name in IDS])
    with local.service.store.read() as connection:
        return read_counts(connection, rows, START, START + GRID.shape[1])


def test_a_second_consumer_and_a_new_partition_midway_lose_and_repeat_nothing(
    broker, postgres, consuming
):
    settings = broker.fresh_settings(partitions=2) | postgres.fresh_settings()
    with consuming(**settings) as first:
        send(broker, settings, slots=slice(0, 100))
        wait_for_records(first, 1200)
        training = threading.Thread(target=first.settle)
        training.start()
        with consuming(**settings) as second:
            send(broker, settings, slots=slice(100, 200), key=b"all under one key")
            with broker.admin() as admin:
                admin.create_partitions({settings["kafka_counts_topic"]: 3})
            send(broker, settings, slots=slice(200, 300), partition=2)
            wait_for_records(second, 3600)
            assert second.service.leadership.contend() is None
        send(broker, settings, slots=slice(300, None))
        wait_for_records(first, GRID.size)
        training.join()
        eventually(lambda: first.settle() or first.get("/status")["caught_up"])
        np.testing.assert_array_equal(stored(first), GRID)
        assert {segment["retrains"] for segment in first.get("/segments")["segments"]} == {3}
        with first.service.store.read() as connection:
            assert read_head(connection).stream["counts"] == GRID.size


def test_training_waits_for_the_partition_of_a_consumer_that_is_stuck(broker, postgres, consuming):
    settings = broker.fresh_settings(partitions=2) | postgres.fresh_settings()
    topic, let_go = settings["kafka_counts_topic"], threading.Event()
    with consuming(**settings) as healthy, consuming(**settings) as stuck:

        def partition_of(local):
            owned = [p.partition for p in local.service._consumer._stored if p.topic == topic]
            return len(owned) == 1 and owned

        (slow,), (quick,) = (
            eventually(lambda: partition_of(stuck)),
            eventually(lambda: partition_of(healthy)),
        )
        decode = stuck.service.decoder.decode_records
        stuck.service.decoder.decode_records = lambda records: let_go.wait() and decode(records)
        try:
            send(broker, settings, slice(0, 1), partition=slow)
            send(broker, settings, slice(1, None), partition=quick)
            wait_for_records(healthy, GRID[1:].size)
            healthy.settle()
            assert healthy.get("/status")["trained_through"] is None
        finally:
            let_go.set()
        wait_for_records(healthy, GRID.size)
        eventually(lambda: healthy.settle() or healthy.get("/status")["caught_up"])
        assert {segment["retrains"] for segment in healthy.get("/segments")["segments"]} == {3}


def test_two_sqlite_services_left_in_one_group_each_get_every_count(broker, consuming, tmp_path):
    settings = broker.fresh_settings()
    with consuming(tmp_path / "a", **settings) as a, consuming(tmp_path / "b", **settings) as b:
        eventually(lambda: all(each.get("/status")["broker_up"] for each in (a, b)))
        send(broker, settings)
        for local in (a, b):
            wait_for_records(local, GRID.size)
            np.testing.assert_array_equal(stored(local), GRID)


def test_a_restored_store_reads_on_from_its_own_offsets_not_the_groups(broker, consuming, tmp_path):
    settings = broker.fresh_settings()
    with consuming(tmp_path / "lost", **settings) as lost:
        send(broker, settings, slots=slice(0, 100))
        wait_for_records(lost, 1200)
        back_up(lost.service.store, tmp_path / "backup")
        send(broker, settings, slots=slice(100, None))
        wait_for_records(lost, GRID.size)
    with store_as_found(lost.settings.model_copy(update={"data_dir": tmp_path / "new"})) as store:
        restore(tmp_path / "backup", store)
    with consuming(tmp_path / "new", **settings) as restored:
        wait_for_records(restored, GRID.size)
        np.testing.assert_array_equal(stored(restored), GRID)
        assert restored.service.fleet.clock.state.counts == GRID.size
        assert restored.get("/events", kind="kafka")["events"] == []


def test_aborted_transactions_are_skipped_and_leave_no_lag(broker, consuming):
    settings = broker.fresh_settings(partitions=1)
    topic = settings["kafka_counts_topic"]
    producer = KafkaProducer(bootstrap_servers=broker.address, transactional_id=topic)
    producer.init_transactions()
    for count, end in ((7.0, producer.commit_transaction), (8.0, producer.abort_transaction)):
        producer.begin_transaction()
        producer.send(topic, json.dumps(messages(["a"], np.array([[count]]))[0]).encode()).get()
        end()
    producer.close()
    with consuming(**settings) as local:
        wait_for_records(local, 4)  # each transaction ends with a marker
        assert [each["count"] for each in local.get("/counts", segment_id="a")["counts"]] == [7]
        eventually(lambda: local.get("/status")["consumer_lag"] == 0)
        assert local.get("/events", kind="kafka")["events"] == []


def test_ingest_waits_for_a_store_that_refuses_writes_and_reports_a_reject_once(
    broker, postgres, consuming
):
    settings = broker.fresh_settings(partitions=1) | postgres.fresh_settings()
    log = f"{settings['deployment']}.count_log"
    with consuming(**settings) as local:
        postgres.execute(f"""
            CREATE SEQUENCE {log}_attempts;
            CREATE FUNCTION {log}_full() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                IF nextval('{log}_attempts') < 4 THEN RAISE disk_full; END IF;
                RETURN NEW;
            END $$;
            CREATE TRIGGER fills BEFORE INSERT ON {log} FOR EACH ROW EXECUTE FUNCTION {log}_full()
        """)
        values = [json.dumps(m).encode() for m in messages(IDS, GRID)]
        broker.send(settings["kafka_counts_topic"], [values[0], b"{", *values[1:]])
        wait_for_records(local, GRID.size + 1)
        np.testing.assert_array_equal(stored(local), GRID)
    assert len(broker.read(settings["kafka_rejected_topic"])) == 1
