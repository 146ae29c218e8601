"""What readers get while the fleet's forecasts are being renewed."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from service import board
from service.engine.models import Source
from service.fair_lock import FairLock
from service.store import follower
from tests.support.counts import START, calm_city, stamp
from tests.support.processes import eventually

IDS, GRID = calm_city(6, 2)


@pytest.fixture
def just_retrained(local):
    """The new weights have been read, and no forecast has been made with them yet."""
    local.send(IDS, GRID[:, :100])
    local.publish()
    local.train()
    local.service.sync()
    return local


def is_awaited(lock):
    return len(set(lock._line)) > 1


def trained_through(local, segment_id):
    return local.predict(segment_id)["model"]["trained_through"]


def test_the_old_weights_serve_until_a_retrain_has_been_worked_through(just_retrained):
    local = just_retrained
    assert trained_through(local, IDS[0]) is None
    assert not local.get("/status")["caught_up"]
    local.service.publisher.tick(None)
    assert {trained_through(local, name) for name in IDS} == {"2025-01-06"}
    assert local.get("/status")["caught_up"]


def test_a_superseded_forecast_gives_way_to_a_count_and_to_silence(just_retrained):
    local = just_retrained
    local.send(IDS[:1], np.array([[7.0]]), START + 99)
    assert [trained_through(local, name) for name in IDS[:2]] == ["2025-01-06", None]

    local.now += 3600
    local.service.board.void_if_silent()
    assert local.predict(IDS[1])["stale"]


def test_a_superseded_forecast_gives_way_to_a_closure(just_retrained):
    when = {"start": stamp(START + 90), "end": stamp(START + 130), "reason": "Works"}
    just_retrained.post("/closures", {"segment_id": IDS[2], **when})
    assert {step["count"] for step in just_retrained.predict(IDS[2])["forecast"]} == {0}


def test_a_condemned_model_stops_serving_at_once_even_just_after_a_retrain(local):
    local.send(IDS, GRID[:, :100])
    local.publish()
    local.train()
    local.trainer.fleet.models.install(np.array([0]), 0.0, Source.FALLBACK)
    local.trainer.save([])
    local.service.sync()
    assert local.predict(IDS[0])["model"]["source"] == "fallback"


@pytest.mark.parametrize("path", ["/predict?segment_id=new", "/segments?state=faulty"])
def test_a_segment_that_is_only_half_read_is_waited_for(local, monkeypatch, path):
    read_log, asked = follower.read_log, []

    def with_a_reader_arriving(*arguments):
        asked.append(pool.submit(local.http.get, path))
        eventually(lambda: asked[0].done() or is_awaited(local.service.follower.lock))
        return read_log(*arguments)

    monkeypatch.setattr(follower, "read_log", with_a_reader_arriving)
    with ThreadPoolExecutor(1) as pool:
        local.send(["new"], GRID[:1, :3])
    assert asked[0].result().status_code == 200


def test_one_reader_waits_for_a_piece_of_the_fleet_and_not_for_all_of_it(local, monkeypatch):
    local.send(IDS, GRID[:, :10])
    service, issue, order = local.service, board.issue, []
    reader = threading.Thread(target=service.board.replies, args=[np.array([5])])

    def noting(fleet, rows, *rest):
        if not order:
            reader.start()
            eventually(lambda: is_awaited(service.follower.lock))
        order.extend(rows.tolist())
        return issue(fleet, rows, *rest)

    monkeypatch.setattr(board, "RENEW_AT_ONCE", 2)
    monkeypatch.setattr(board, "issue", noting)
    service.board.renew(np.arange(6))
    reader.join()
    assert order == [0, 1, 5, 2, 3, 4]


def test_the_fair_lock_admits_one_thread_at_a_time_however_deep_it_goes():
    lock, inside = FairLock(), []

    def enter(number):
        with lock:
            inside.append(number)
            with pytest.raises(KeyError), lock:
                raise KeyError
            threading.Event().wait(0.0001)
            alone = inside == [number]
            inside.remove(number)
        return alone

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(enter, range(400)))
