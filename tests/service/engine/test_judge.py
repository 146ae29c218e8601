"""Self-repair in the engine, against an unharmed twin."""

import numpy as np
import pytest

from benchmarks.health_breakage import BREAKAGES, break_models
from benchmarks.health_runs import Run
from service.calendar import Calendar
from service.engine import judge
from service.engine.events import Kind
from service.engine.models import Source
from sim import faults
from tests.support.counts import MONDAY, calm_city

MORNING, MIDNIGHT, END = 9 * 96 + 32, 10 * 96, 11 * 96
HARMED = np.arange(4)


@pytest.fixture(scope="module")
def paused():
    return Run(calm_city(12, 11)[1], Calendar(), MONDAY).until(MORNING)


@pytest.fixture(scope="module")
def twin(paused):
    return paused.fork().until(END)


def error_ratios(run, twin, first, stop):
    harmed, unharmed = (
        np.nanmean(each.errors(twin.counts)[HARMED, first:stop], (1, 2)) for each in (run, twin)
    )
    return harmed / unharmed


def test_healthy_models_are_never_repaired(paused, twin):
    assert not paused.events_of(Kind.FALLBACK) + twin.events_of(Kind.FALLBACK)


@pytest.mark.parametrize("kind", BREAKAGES)
def test_a_broken_model_serves_well_after_two_hours_and_is_gone_by_morning(paused, twin, kind):
    run = paused.fork()
    break_models(run, HARMED, kind)
    run.until(END)
    assert (error_ratios(run, twin, MORNING + 8, MIDNIGHT) < 1.15).all()
    assert (error_ratios(run, twin, MIDNIGHT, END) < 1.05).all()
    assert {event.row for event in run.events_of(Kind.REPAIR)} <= set(HARMED)


def test_with_repair_off_a_broken_model_serves_on(paused, twin):
    run = paused.fork(repair=False)
    break_models(run, HARMED, "Fitted to garbage")
    assert (error_ratios(run.until(MIDNIGHT), twin, MORNING + 8, MIDNIGHT) > 1.3).all()


def test_a_fleet_wide_drop_repairs_nothing(paused):
    snow = faults.rescale(paused.counts, np.s_[:, MORNING : MORNING + 96], 0.6)
    assert not paused.fork(snow).until(END).events_of(Kind.FALLBACK)


def test_in_a_mass_failure_all_fall_back_at_once_and_race_in_turn(paused, monkeypatch):
    monkeypatch.setattr(judge, "RACES_AT_ONCE", 3)
    run = paused.fork()
    break_models(run, HARMED, "NaN weights")
    sources = run.fleet.models.table.records["source"]
    run.until(MORNING + 1)
    assert sources[HARMED].tolist() == [Source.REPAIRED] * 3 + [Source.FALLBACK]
    run.until(MORNING + 2)
    assert (sources[HARMED] == Source.REPAIRED).all()
