"""A store that is down, full, slow, or in use by another service."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from sqlalchemy import event, exc

from service.http.app import create_app
from service.store.database import STORE_ERRORS
from tests.support.counts import START, calm_city, messages
from tests.support.local import LocalService

IDS, GRID = calm_city(40, 2)


def stored(local, segment_id):
    return [each["count"] for each in local.get("/counts", segment_id=segment_id)["counts"]]


def test_forecasts_go_on_and_turn_stale_while_the_database_is_down(postgres, tmp_path):
    with LocalService(tmp_path, **postgres.fresh_settings()) as local:
        local.send(IDS, GRID[:, :10])
        body = messages(IDS, GRID[:, 10:11], START + 10)
        postgres.stop()
        try:
            with pytest.raises(STORE_ERRORS):
                local.service.sync()
            refusal = local.http.post("/counts", json=body)
            assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "5")
            assert local.predict(IDS[0])["stale"] is False
            local.now += 3600
            local.service.board.void_if_silent()
            assert local.predict(IDS[0])["stale"] is True
            for path in ("/", "/readyz", "/segments", "/map", "/faults.csv"):
                assert local.http.get(path).status_code == 200, path
            assert local.get("/status")["store_up"] is False
            assert "roadcast_store_up 0.0" in local.http.get("/metrics").text
        finally:
            postgres.start()
        local.post("/counts", body)
        assert stored(local, IDS[0]) == GRID[0, :11].tolist()
        assert local.get("/status")["store_up"] is True


def test_a_full_store_refuses_counts_says_so_and_keeps_those_it_acknowledged(local, caplog):
    def send(slot):
        return local.http.post(
            "/counts", json=messages(IDS, GRID[:, slot : slot + 1], START + slot)
        )

    def fill_up(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")  # which means: no more than now

    engine = local.service.store.engine
    event.listen(engine, "checkout", fill_up)
    refused = next(slot for slot in range(192) if send(slot).status_code == 503)
    assert "database or disk is full" in caplog.text
    assert stored(local, IDS[0]) == GRID[0, :refused].tolist()
    assert local.get("/status")["store_up"] is False
    assert local.predict(IDS[0])["forecast"]

    event.remove(engine, "checkout", fill_up)
    engine.dispose()
    assert send(refused).json()["accepted"] == len(IDS)
    assert stored(local, IDS[0]) == GRID[0, : refused + 1].tolist()
    assert local.get("/status")["store_up"] is True


def test_writers_waiting_for_a_slow_store_do_not_crowd_out_readers(local):
    local.send(["a"], np.array([[1.0]]))

    async def crowd():
        transport = httpx.ASGITransport(create_app(local.service))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            with local.service.store.write():
                bodies = [messages(["a"], np.array([[2.0]]), START + n) for n in range(60)]
                writes = [asyncio.create_task(http.post("/counts", json=body)) for body in bodies]
                await asyncio.sleep(0.5)
                assert (await http.post("/predict", json={})).status_code == 200
                assert not any(write.done() for write in writes)
            return [reply.status_code for reply in await asyncio.gather(*writes)]

    assert asyncio.run(crowd()) == [200] * 60


@pytest.mark.parametrize(
    ("path", "status"),
    [("/counts?segment_id=a", 503), ("/predict?segment_id=b", 503), ("/predict/incidents", 200)],
)
def test_readers_of_a_vanished_store_do_not_time_out_one_by_one(local, monkeypatch, path, status):
    local.send(["a"], np.array([[1.0]]))
    local.get("/predict/incidents")
    all_waiting = threading.Barrier(4, timeout=10)

    def vanished():
        all_waiting.wait()
        raise exc.TimeoutError

    monkeypatch.setattr(local.service.store, "read", vanished)
    with ThreadPoolExecutor(4) as pool:
        assert [reply.status_code for reply in pool.map(local.http.get, [path] * 4)] == [status] * 4


def test_a_second_service_on_one_sqlite_folder_is_refused(local):
    with pytest.raises(OSError, match="another Roadcast process"):
        LocalService(local.settings.data_dir)
    local.send(["a"], np.array([[1.0]]))
