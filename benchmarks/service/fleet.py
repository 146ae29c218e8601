"""A store whose segments all have full windows, and a service running on it."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np

from learners.counts import CONTEXT_DAYS
from service.calendar import interval_at
from service.engine.clock import StreamClock
from service.engine.fleet import Progress
from service.engine.tables import BLOCK
from service.settings import Settings
from service.store.arrays import pack, save_arrays
from service.store.database import Store
from service.store.opening import open_store
from service.store.schema import count_days
from service.store.segments import Register
from sim.counts import Traffic
from tests.support.counts import stamp
from tests.support.processes import Server

SEED = 7771
"""Used nowhere else, so nothing has been tuned to this city."""
DAYS = CONTEXT_DAYS + Settings.model_fields["window_days"].default + 1


class Fleet:
    """The stream stands at the last interval of a day that has yet to be trained on."""

    def __init__(self, folder: Path, segments: int, **settings: object) -> None:
        self.size, self._traffic = segments, Traffic(segments, SEED)
        self.ids = sorted(self._traffic.segment_ids)
        self._day = interval_at(time.time()) // 96 - 400
        self.next_interval = self._day * 96
        self._counts = self._traffic.day(self._day)
        self._fill(Settings(_env_file=None, data_dir=folder, **settings))
        self.server = Server(folder, **settings)

    def next_burst(self) -> list[bytes]:
        """One message for each segment, for the next interval."""
        if self.next_interval // 96 != self._day:
            self._day += 1
            self._counts = self._traffic.day(self._day)
        at, counts = stamp(self.next_interval), self._counts[:, self.next_interval % 96]
        self.next_interval += 1
        return [
            f'{{"segment_id": {json.dumps(name)}, "timestamp": "{at}", "count": {count}}}'.encode()
            for name, count in zip(self.ids, counts.astype(int).tolist(), strict=True)
        ]

    def close_the_day(self) -> None:
        """So that every segment has been trained once, and the next retrain is a warm one."""
        self.post(array_of(self.next_burst()))
        self.wait_until_idle()

    def post(self, body: bytes) -> None:
        self.server.http.post("/counts", content=body).raise_for_status()

    def open_store(self) -> Store:
        return open_store(Settings(_env_file=None, **self.server.settings))

    def memory(self) -> int:
        """Bytes resident in the service and its trainer, shared pages counted once."""
        return sum(process.memory_full_info().pss for process in self.server.family())

    def wait_until_idle(self) -> None:
        self.server.settle()
        processes = self.server.family()
        for process in processes:
            process.cpu_percent()
        while not time.sleep(0.5) and sum(process.cpu_percent() for process in processes) > 25:
            pass

    @contextmanager
    def training_aside(self) -> Iterator[None]:
        self.wait_until_idle()
        with self._no_writer():
            for child in self.server.family()[1:]:
                child.suspend()
        try:
            yield
        finally:
            for child in self.server.family()[1:]:
                child.resume()

    @contextmanager
    def _no_writer(self) -> Iterator[None]:
        """So that the trainer is not stopped with the store's write lock in its hands."""
        store = self.open_store()
        with store.write():
            yield
        store.close()

    def _fill(self, settings: Settings) -> None:
        """Straight into the day arrays: importing would train on each of the days as well."""
        store, clock, rows = open_store(settings), StreamClock(), np.arange(self.size)
        clock.arrivals.grow(self.size)
        last = self.next_interval - 1
        for interval in ((self._day - DAYS) * 96, last - 1, last):
            clock.hear(rows, np.full(self.size, interval), time.time())
        for day in range(self._day - DAYS, self._day):
            counts = self._traffic.day(day)
            grids = [
                {
                    "day": day,
                    "block": row // BLOCK,
                    "payload": pack({"counts": counts[row:][:BLOCK]}),
                }
                for row in range(0, self.size, BLOCK)
            ]
            with store.write() as transaction:
                transaction.connection.execute(count_days.insert(), grids)
        with store.write() as transaction:
            Register().rows(transaction, self.ids)
            for block, records in clock.arrivals.take_changes().items():
                save_arrays(transaction, "arrivals", pack({"records": records}), block)
            progress = Progress(cursor=last - 8, open_day=self._day - 1)
            transaction.set_head(stream=asdict(clock.state), progress=asdict(progress))
        store.close()


def array_of(messages: list[bytes]) -> bytes:
    return b"[" + b",".join(messages) + b"]"
