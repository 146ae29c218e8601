"""Left alone, the service stops growing."""

import gc
import sys
import time
from types import FunctionType, ModuleType

import numpy as np
from sqlalchemy import func, select

from service.calendar import Calendar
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
