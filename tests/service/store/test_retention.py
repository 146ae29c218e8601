"""Left alone, the service stops growing."""

import gc
import sys
import time
from types import FunctionType, ModuleType

import numpy as np
from sqlalchemy import func, select

from service.calendar import Calendar
from service.store.archive import archived_origins
from service.store.database import Store, Transaction
from service.store.schema import metadata
from service.trainer.retention import enforce_retention
from tests.support.counts import MONDAY, START, calm_city, stamp
from tests.support.local import LocalService

NOT_COUNTED = (type, ModuleType, FunctionType, Calendar, Store, Transaction)


def bytes_held(*roots):
    """By everything that the roots lead to, short of code and of caches that have a size limit."""
    seen, waiting, total = set(), list(roots), 0
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not isinstance(item, NOT_COUNTED):
            seen.add(id(item))
            total += sys.getsizeof(item)
            waiting += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
    return total


def tidy(local):
    with local.service.store.write() as transaction:
        enforce_retention(transaction, local.settings, local.trainer.fleet)


def table_sizes(local):
    with local.service.store.read() as connection:
        return {
            name: connection.scalar(select(func.count()).select_from(table))
            for name, table in metadata.tables.items()
        }


def test_sixty_days_take_no_more_room_than_forty_and_reload_no_larger(tmp_path):
    ids, grid = calm_city(4, 60)
    settings, memory, tables = {"window_days": 2, "forecast_retention_days": 3}, {}, {}
    with LocalService(tmp_path, **settings) as local:
        service = local.service
        local.now = time.time() - 3600  # so that the log is old enough to go
        for day in range(60):
            local.send(ids, grid[:, day * 96 :][:, :96], START + day * 96)
            lane = {"segment_id": "laned", "lane": 1, "count": 9}
            local.post("/counts", [lane | {"timestamp": stamp(START + day * 96)}])
            local.settle()
            local.publish()
            tidy(local)
            if day in (39, 59):
                parts = (service.board, service.publisher, service.register, local.trainer)
                memory[day] = bytes_held(*parts)
                tables[day] = table_sizes(local)
        serving = bytes_held(service.follower)
    # One more day of counts kept would add 196 KB.
    assert memory[59] - memory[39] < 50_000
    assert {name for name, size in tables[59].items() if size > tables[39][name]} == {
        "count_days",
        "events",
    }
    with LocalService(tmp_path, **settings) as reloaded:
        assert bytes_held(reloaded.service.follower) <= serving


def test_counts_and_events_go_once_they_are_past_their_retention(fresh_store, monkeypatch):
    with LocalService(**fresh_store(), count_retention_days=64, event_retention_days=1) as local:
        for day in (0, 2, 66):
            local.send(["a"], np.full((1, 8), 5.0), START + day * 96)
        local.settle()
        assert local.get("/events")["events"]
        later = time.time() + 2 * 86_400
        monkeypatch.setattr(time, "time", lambda: later)
        tidy(local)
        kept = local.get("/counts", segment_id="a", **{"from": stamp(START)})["counts"]
        assert kept[0]["timestamp"] == stamp((MONDAY + 2) * 96)
        assert local.get("/events")["events"] == []


def test_the_archive_stops_growing_while_no_counts_come(fresh_store):
    with LocalService(**fresh_store(), forecast_retention_days=1) as local:
        local.put("/segments/a")
        origins = []
        for _ in range(100):
            local.now += 900
            local.service.board.void_if_silent()
            local.publish()
            origins.append(int(local.now // 900) - 1)
        tidy(local)
        with local.service.store.read() as connection:
            assert archived_origins(connection) == origins[-97:]


def test_periods_go_with_their_counts_and_leave_no_id_to_be_used_again(fresh_store):
    def exclude(first, stop):
        period = {"start": stamp(START + first), "end": stamp(START + stop), "reason": "Snow"}
        return local.post("/exclusions", period)["id"]

    with LocalService(**fresh_store(), count_retention_days=64) as local:
        local.now = time.time() - 3600  # so that the log is old enough to go
        assert [exclude(0, 4), exclude(0, 2 * 96 + 1), exclude(4, 8)] == [1, 2, 3]
        for first in (66 * 96, 66 * 96 + 8):
            local.send(["a"], np.full((1, 8), 5.0), START + first)
            local.settle()
            tidy(local)
        assert [period["id"] for period in local.get("/exclusions")["exclusions"]] == [2]
        assert table_sizes(local)["periods"] == 2
        assert exclude(66 * 96, 67 * 96) == 4
