"""The trainer's process. APScheduler only wakes it: the store says which work is due."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.blocking import BlockingScheduler

from service.incidents.refit import keep_risk_fitted
from service.logs import configure_logging
from service.settings import Settings
from service.store.database import STORE_ERRORS, Deposed, Store, cause_of
from service.store.opening import store_calendar
from service.trainer.retention import enforce_retention
from service.trainer.trainer import Trainer

WAKE_SECONDS = 0.2
SHIFT_SECONDS = 5
"""A long catch-up lets the other jobs have their turn this often."""
log = logging.getLogger(__name__)


def run_trainer(settings: Settings, epoch: int) -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if hasattr(os, "nice"):
        os.nice(10)
    configure_logging(settings)
    jobs = _Jobs(settings, epoch)
    # A large fleet's incident model takes a minute to fit, and repairs must not wait for it.
    risk = (settings, Store(settings.store_url, settings.deployment), epoch)
    threading.Thread(target=keep_risk_fitted, args=risk, daemon=True).start()
    # Jobs run inline and in turn. An interval trigger cannot skip or repeat at a clock change.
    scheduler = BlockingScheduler(
        executors={"default": DebugExecutor()},
        job_defaults={"misfire_grace_time": None},
        timezone=UTC,
    )
    for job, seconds in ((jobs.train, WAKE_SECONDS), (jobs.tidy, 20)):
        now = datetime.now(UTC)
        scheduler.add_job(jobs.attempt, "interval", [job], seconds=seconds, next_run_time=now)
    scheduler.start()


class _Jobs:
    def __init__(self, settings: Settings, epoch: int) -> None:
        self._settings, self._epoch = settings, epoch
        self._store = Store(settings.store_url, settings.deployment)
        self._trainer: Trainer | None = None

    def attempt(self, job: Callable[[Trainer], None]) -> None:
        try:
            if self._trainer is None:
                with self._store.write(self._epoch):
                    pass  # a commit whose answer was lost has landed by now, so we will read it
                calendar = store_calendar(self._store, self._settings)
                self._trainer = Trainer(self._settings, self._store, calendar, self._epoch)
            job(self._trainer)
        except STORE_ERRORS as error:
            log.warning("the trainer is waiting for the store: %s", cause_of(error))
            self._trainer = None
            time.sleep(1)
        except Deposed:
            log.warning("the trainer stops: another replica leads now")
            os._exit(0)
        except Exception:
            # The scheduler would swallow it. Dying gets the fault counted, and a clean start.
            log.exception("the trainer failed")
            os._exit(1)

    def train(self, trainer: Trainer) -> None:
        deadline = time.monotonic() + SHIFT_SECONDS
        while trainer.step() and time.monotonic() < deadline:
            pass

    def tidy(self, trainer: Trainer) -> None:
        with self._store.write(self._epoch) as transaction:
            enforce_retention(transaction, self._settings, trainer.fleet)


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
