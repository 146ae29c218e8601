"""Several services on one PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import exc

from service.settings import Settings
from service.store import database, leadership
from service.store.counts import trim_log
from service.store.database import STORE_ERRORS, Deposed, Unusable
from service.store.opening import open_store
from service.store.schema import metadata
from service.store.sources import OffsetsMoved, advance_offsets
from tests.support.counts import START, calm_city, messages, stamp
from tests.support.local import NOW, LocalService
from tests.support.processes import eventually

IDS, GRID = calm_city(6, 3)


def test_the_migrations_make_the_tables_that_the_code_expects(fresh_store):
    with LocalService(**fresh_store()) as local, local.service.store.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_any_replica_answers_any_route_alike(replicas):
    first, second = replicas
    first.send(IDS[:3], GRID[:3, :120])
    second.send(IDS[3:], GRID[3:, :120])
    second.put(f"/segments/{IDS[0]}", {"lanes": 3, "neighbours": [IDS[4]]})
    period = {"start": stamp(START + 10), "end": stamp(START + 20), "reason": "roadworks"}
    second.post("/exclusions", {"segment_id": IDS[1], **period})
    second.post("/incidents", [{"segment_id": IDS[0], "timestamp": stamp(START + 3)}])
    lanes = [
        {"segment_id": "laned", "timestamp": stamp(START), "count": 4, "lane": n} for n in (1, 2)
    ]
    first.post("/counts", lanes[:1])
    second.post("/counts", lanes[1:])
    first.settle()
    second.service.sync()
    for replica in replicas:
        replica.publish()

    assert second.get("/counts", segment_id="laned")["counts"][0]["count"] == 8
    assert second.predict(IDS[0])["model"]["source"] == "adapted"
    assert first.post("/predict", {}) == second.post("/predict", {})
    for path in ("/segments", f"/segments/{IDS[0]}", "/events", "/exclusions"):
        assert first.get(path) == second.get(path)
    for path in ("/counts", "/forecasts", "/incidents"):
        assert first.get(path, segment_id=IDS[0]) == second.get(path, segment_id=IDS[0])
    assert [replica.get("/status")["leader"] for replica in replicas] == [True, False]

    second.http.delete(f"/segments/{IDS[0]}?erase=true").raise_for_status()
    first.service.sync()
    assert first.http.get("/counts", params={"segment_id": IDS[0]}).status_code == 404


@pytest.mark.parametrize("path", ["/counts", "/forecasts", "/segment", "/events"])
def test_history_shows_what_another_replica_has_only_just_acknowledged(replicas, path):
    writer, reader = replicas
    reader.send(IDS[:1], GRID[:1, :10])
    writer.send(IDS[:1], GRID[:1, 10:12], START + 10)
    period = {"start": stamp(START), "end": stamp(START + 2), "reason": "roadworks"}
    writer.post("/exclusions", {"segment_id": IDS[0], **period})
    writer.put("/segments/new", {"neighbours": IDS[:1]})
    writer.publish()
    assert reader.get(path, segment_id=IDS[0]) == writer.get(path, segment_id=IDS[0])


def test_replicas_that_meet_new_segments_at_once_agree_on_who_is_who(replicas):
    def send(number):
        count = {"segment_id": f"s{number // 2}", "timestamp": stamp(START + number % 2)}
        replicas[number % 2].post("/counts", [count | {"count": number}])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(send, range(40)))
    for number in range(20):
        stored = replicas[number % 2].get("/counts", segment_id=f"s{number}")["counts"]
        assert [each["count"] for each in stored] == [2 * number, 2 * number + 1]


def test_replicas_that_start_together_create_one_store(postgres):
    settings = Settings(_env_file=None, **postgres.fresh_settings())
    with ThreadPoolExecutor(3) as pool:
        for store in list(pool.map(open_store, [settings] * 3)):
            store.close()
    assert postgres.execute(f"SELECT count(*) FROM {settings.deployment}.head") == [(1,)]


def test_deployments_share_a_database_and_nothing_else(postgres, tmp_path):
    with (
        LocalService(tmp_path, **postgres.fresh_settings()) as north,
        LocalService(tmp_path, **postgres.fresh_settings()) as south,
    ):
        north.send(["a"], np.array([[1.0]]))
        assert south.http.get("/predict?segment_id=a").status_code == 404
        assert all(each.service.leadership.contend() for each in (north, south))


def test_a_stalled_leader_is_replaced_with_the_same_models_and_cannot_write(replicas, monkeypatch):
    old, new = replicas
    old.send(IDS, GRID[:, :120])
    with monkeypatch.context() as patch:
        patch.setattr(leadership, "STALL_SECONDS", 1)
        old.settle()
    before = old.get("/segments"), old.post("/predict", {})
    eventually(new.service.leadership.contend)
    new.settle()
    assert (new.get("/segments"), new.post("/predict", {})) == before

    new.send(IDS, GRID[:, 120:], START + 120)
    with pytest.raises(Deposed):
        old.settle()
    with pytest.raises(Deposed):
        old.service.publisher.publish(old.service.leadership.epoch)
    with pytest.raises(STORE_ERRORS):
        old.service.leadership.contend()
    assert old.service.leadership.contend() is None
    new.settle()
    assert {segment["retrains"] for segment in new.get("/segments")["segments"]} == {2}


def test_a_leader_whose_epoch_is_overwritten_late_takes_the_lead_anew(replicas):
    leader, latecomer = (replica.service for replica in replicas)
    leader.leadership.contend()
    with latecomer.store.write() as transaction:
        transaction.set_head(epoch=transaction.revision)
    eventually(lambda: (leader.leadership.contend() or 0) > transaction.revision, seconds=10)


def test_a_replica_frozen_inside_a_write_is_thrown_out(postgres, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "STALL_SECONDS", 0.5)
    settings = postgres.fresh_settings()
    with LocalService(tmp_path, **settings) as frozen, LocalService(tmp_path, **settings) as other:
        body = messages(["a"], np.array([[5.0]]))
        writing = frozen.service.store.write()
        writing.__enter__().set_head(timezone="Asia/Tokyo")
        assert other.http.post("/counts", json=body).status_code == 503
        assert other.post("/counts", body)["accepted"] == 1
        with pytest.raises(exc.OperationalError):
            writing.__exit__(None, None, None)
    assert postgres.execute(f"SELECT timezone FROM {settings['deployment']}.head") == [(None,)]


def test_a_consumer_that_was_replaced_cannot_store_old_records_again(replicas):
    partition = ("counts", 0)
    with replicas[0].service.store.write() as transaction:
        advance_offsets(transaction, {partition: None}, {partition: 10})
    with pytest.raises(OffsetsMoved), replicas[1].service.store.write() as transaction:
        advance_offsets(transaction, {partition: None}, {partition: 5})


def test_a_replica_that_missed_the_log_reloads_and_serves_meanwhile(replicas, monkeypatch):
    leader, absent = replicas
    absent.send(IDS, GRID[:, :10])
    leader.send(IDS, GRID[:, 10:120], START + 10)
    leader.settle()
    with leader.service.store.write() as transaction:
        trim_log(transaction, NOW + 1)

    def fail(*arguments):
        raise exc.TimeoutError

    with monkeypatch.context() as patch:
        patch.setattr("service.store.follower.read_days", fail)
        with pytest.raises(exc.TimeoutError):
            absent.service.sync()
        assert absent.predict(IDS[0])["origin"] == stamp(START + 9)
    absent.service.sync()
    assert absent.post("/predict", {}) == leader.post("/predict", {})


def test_a_replica_that_has_seen_lost_commits_writes_no_more(replicas, postgres):
    local = replicas[0]
    local.send(["a"], np.array([[1.0]]))
    postgres.execute(f"UPDATE {local.settings.deployment}.head SET revision = revision - 1")
    assert local.http.post("/counts", json=messages(["a"], np.array([[2.0]]))).status_code == 503
    assert local.service.store.rewound
    with pytest.raises(Unusable):
        local.service.sync()
