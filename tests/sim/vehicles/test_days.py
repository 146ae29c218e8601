import numpy as np
import pytest

from sim.network.town import generate_town
from sim.vehicles.days import Closure, Incidents, NetworkTraffic

TOWN = generate_town(6, 6)
TUESDAY = 20_095
BRIDGE = TOWN.segment_index["Town-Bridge-E"]


def test_weekdays_have_two_peaks_and_holidays_none():
    traffic = NetworkTraffic(TOWN)
    weekday, holiday = (
        traffic.day(TUESDAY, off).sum(axis=0).reshape(24, 4).sum(axis=1) for off in (False, True)
    )
    assert min(weekday[8], weekday[17]) > 1.2 * weekday[11] > 5 * weekday[3]
    assert holiday[8] < 0.4 * weekday[8]
    assert weekday.sum() / TOWN.lanes.sum() == pytest.approx(3200, rel=0.25)


def test_days_do_not_depend_on_the_order_they_are_asked_in():
    first, second = NetworkTraffic(TOWN, 5), NetworkTraffic(TOWN, 5)
    first.day(TUESDAY + 1)
    assert np.array_equal(first.day(TUESDAY), second.day(TUESDAY))


def test_the_timetable_closes_and_opens_roads_to_the_interval():
    timetable = [
        Closure(["Town-Bridge-E"], TUESDAY + 7 / 24, TUESDAY + 9 / 24),
        Closure(["North-Bridge-W"], end=TUESDAY + 0.5),
    ]
    counts = NetworkTraffic(TOWN, timetable=timetable).day(TUESDAY)
    assert (np.flatnonzero(counts[BRIDGE, 24:80] == 0) + 24).tolist() == list(range(28, 36))
    assert np.flatnonzero(counts[TOWN.segment_index["North-Bridge-W"]])[0] == 48
    others = TOWN.find(["North-Bridge-E", "South-Bridge-E"])
    assert (
        counts[others, 28:36].sum() > 1.5 * NetworkTraffic(TOWN).day(TUESDAY)[others, 28:36].sum()
    )


def test_an_incident_chokes_its_road(monkeypatch):
    traffic = NetworkTraffic(TOWN, incident_rate=0)
    usual = traffic.day(TUESDAY)[BRIDGE]
    crash = Incidents(*map(np.array, ([BRIDGE], [8 * 3600], [3600], [0.02])))
    monkeypatch.setattr(traffic, "incidents", lambda day: crash)
    assert traffic.day(TUESDAY)[BRIDGE, 32:36].sum() < 0.4 * usual[32:36].sum()


def test_incidents_follow_rates_that_cluster_on_the_graph():
    traffic = NetworkTraffic(TOWN, incident_rate=0.2)
    sites = np.concatenate([traffic.incidents(day).segment for day in range(140)])
    assert len(sites) / 140 / len(TOWN) == pytest.approx(0.2, rel=0.15)
    assert np.corrcoef(np.bincount(sites, minlength=len(TOWN)), traffic.incident_rates)[0, 1] > 0.9
    assert np.corrcoef(np.log(traffic.incident_rates)[TOWN.adjoining().T])[0, 1] > 0.4
