"""Contends for the lead, and keeps a trainer process alive for as long as it has it."""

import logging
import multiprocessing
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.process import BaseProcess

from service.settings import Settings
from service.store.leadership import Leadership
from service.trainer.process import run_trainer

RESTART_SECONDS = 5
"""The least time between starts, so that a trainer that cannot run does not eat a core."""
log = logging.getLogger(__name__)


class Supervisor:
    def __init__(
        self, settings: Settings, leadership: Leadership, on_death: Callable[[], None]
    ) -> None:
        self._settings, self._leadership, self._on_death = settings, leadership, on_death
        self._process: BaseProcess | None = None
        self._epoch: int | None = None
        self._next_start = 0.0
        self._lock = threading.Lock()

    def tick(self) -> None:
        with self._lock:
            try:
                self._leadership.contend()
            finally:
                self._reconcile(self._leadership.epoch)

    @contextmanager
    def paused(self) -> Iterator[int | None]:
        """No trainer runs meanwhile. Yields the epoch to write with."""
        with self._lock:
            self._stop()
            yield self._leadership.epoch

    def close(self) -> None:
        with self._lock:
            self._stop()
            self._leadership.resign()

    def _reconcile(self, epoch: int | None) -> None:
        if epoch != self._epoch:
            log.info("this replica %s", "follows" if epoch is None else "leads")
            self._stop()
            self._epoch = epoch
        if self._process and not self._process.is_alive():
            log.error("the trainer died with code %s: restarting it", self._process.exitcode)
            self._on_death()
            self._stop()
        if epoch is not None and self._process is None and time.monotonic() >= self._next_start:
            self._process = multiprocessing.get_context("spawn").Process(
                target=run_trainer, args=(self._settings, epoch), name="trainer", daemon=True
            )
            self._process.start()
            self._next_start = time.monotonic() + RESTART_SECONDS

    def _stop(self) -> None:
        """Each of the trainer's steps is one transaction, so it can be ended at any moment."""
        if self._process:
            self._process.kill()
            self._process.join()
            self._process = None
