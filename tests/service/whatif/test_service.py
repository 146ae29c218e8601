"""The network model inside the running service."""

import numpy as np
import polars as pl
import pytest

from service.calendar import Calendar
from service.counts import CountBatch
from service.engine.fleet import Fleet
from service.engine.segments import Segment
from service.engine.window import cut_window
from service.files import counts_frame, write_table
from service.roads import place_detectors
from sim.network.town import generate_town
from sim.vehicles.days import Closure, NetworkTraffic
from tests.support.counts import MONDAY, START, stamp
from tests.support.local import LocalService
from tests.support.networks import assert_balanced, write_segment_table
from tests.support.processes import roadcast

TOWN = generate_town(4, 5)
BRIDGE = ["Town-Bridge-E", "Town-Bridge-W"]
DAYS = 3
SHUT = slice(96 * DAYS + 28, 96 * DAYS + 36)


@pytest.fixture(scope="module")
def counts():
    closure = Closure(BRIDGE, MONDAY + SHUT.start / 96, MONDAY + SHUT.stop / 96)
    traffic = NetworkTraffic(TOWN, timetable=[closure], incident_rate=0)
    return np.hstack([traffic.day(MONDAY + day) for day in range(DAYS + 1)])


@pytest.fixture
def town(tmp_path):
    table = write_segment_table(tmp_path / "town.csv", TOWN)
    with LocalService(tmp_path / "data", network=str(table), timezone="UTC") as service:
        yield service


def flows_of(reply):
    return {row["segment_id"]: row["flow"] for row in reply["flows"]}


def forecasts(town):
    replies = {reply["segment_id"]: reply for reply in town.post("/predict", {})["predictions"]}
    steps = [replies[name]["forecast"] for name in TOWN.segment_ids]
    return np.array([[step["count"] for step in of_segment] for of_segment in steps])


def announce(town, names):
    period = {"start": stamp(START + SHUT.start), "end": stamp(START + SHUT.stop), "reason": "Work"}
    for name in names:
        town.post("/closures", {"segment_id": name, **period})


def test_without_a_network_the_route_says_what_to_set(local):
    response = local.http.post("/predict/network", json={})
    assert response.status_code == 409
    assert "ROADCAST_NETWORK" in response.text


def test_closures_and_new_links_before_any_counts(town):
    add = [{"from_node": "x1y0", "to_node": "x2y0", "segment_id": "ferry"}]
    reply = town.post("/predict/network", {"close": BRIDGE[:1], "both_ways": True, "add": add})
    flows = flows_of(reply)
    assert_balanced(reply)
    assert (reply["unit"], reply["calibrated_on"]) == ("simulated vehicles per hour", 0)
    assert flows[BRIDGE[0]] == flows[BRIDGE[1]] == 0
    assert min(flows["ferry"], flows["ferry:reverse"]) > 1


@pytest.mark.parametrize(
    ("question", "status", "cause"),
    [
        ({"close": ["nowhere"]}, 404, "no segment 'nowhere'"),
        ({"add": [{"from_node": "x0y0", "to_node": "moon"}]}, 404, "no node 'moon'"),
        ({"add": [{"from_node": "x0y0", "to_node": "x0y0"}]}, 400, "two nodes"),
        ({"add": [{"from_node": "x0y0", "to_node": "x1y1"}] * 2}, 400, "already a segment"),
        ({"time": "soon"}, 400, "time"),
        ({"weather": "frogs"}, 422, "weather"),
    ],
)
def test_a_bad_question_names_its_cause(town, question, status, cause):
    response = town.http.post("/predict/network", json=question)
    assert response.status_code == status
    assert cause in response.text


def test_flows_are_in_the_citys_vehicles_at_the_hour_asked(town, counts):
    counted = TOWN.segment_ids[::2]
    town.send([*counted, "elsewhere"], np.vstack([counts[::2, :96], counts[:1, :96]]))
    for hour in (3, 8):
        reply = town.post("/predict/network", {"time": f"2025-01-07T{hour:02}:00"})
        assert reply["calibrated_on"] == len(counted)
        truth = counts[:, 4 * hour : 4 * hour + 4].sum(axis=1)
        flows = np.array([flows_of(reply)[name] for name in TOWN.segment_ids])
        np.testing.assert_allclose(flows[::2], truth[::2], rtol=1e-3, atol=0.1)
        assert np.abs(flows - truth)[1::2].mean() < np.abs(truth[::2].mean() - truth)[1::2].mean()
        assert_balanced(reply)


def test_a_planned_closure_moves_its_traffic_from_the_first_interval(town, counts):
    town.send(TOWN.segment_ids, counts[:, : SHUT.start])
    unannounced = forecasts(town)
    announce(town, BRIDGE)
    announced, truth = forecasts(town), counts[:, SHUT]
    assert not announced[TOWN.find(BRIDGE)].any()

    change = np.abs(truth - counts[:, SHUT.start - 96 : SHUT.stop - 96]).sum(axis=1)
    change[TOWN.find(BRIDGE)] = 0
    most = np.argsort(-change)[:10]
    assert np.abs(announced - truth)[most].mean() < 0.5 * np.abs(unannounced - truth)[most].mean()

    town.send(TOWN.segment_ids, counts[:, SHUT], START + SHUT.start)
    after = counts[:, SHUT.stop : SHUT.stop + 8]
    assert np.abs(forecasts(town) - after)[most].mean() < 0.25 * after[most].mean()


def test_a_road_with_no_detector_gets_a_level_and_can_be_closed(town, counts):
    others = [row for row, name in enumerate(TOWN.segment_ids) if name not in BRIDGE]
    town.send([TOWN.segment_ids[row] for row in others], counts[others, : SHUT.start])
    town.settle()
    for name in BRIDGE:
        town.put(f"/segments/{name}", {})
    before, rows = forecasts(town), TOWN.find(BRIDGE)
    yesterday = counts[rows, SHUT.start - 96 : SHUT.stop - 96]
    assert before[rows].mean() == pytest.approx(yesterday.mean(), rel=0.4)
    announce(town, BRIDGE)
    crossings = TOWN.find(["North-Bridge-E", "South-Bridge-E"])
    assert (forecasts(town) - before)[crossings].sum() > 0.4 * yesterday[0].sum()


def test_detectors_take_their_place_from_the_network(town, counts):
    town.send(TOWN.segment_ids, counts[:, :2])
    service = town.service
    place_detectors(service.network, service.follower, service.store)
    segments, link = service.fleet.segments, TOWN.links()[0]
    placed = segments[segments.rows[link.segment_id]]
    assert (placed.from_node, placed.to_node, placed.lanes) == (link.from_node, link.to_node, None)
    assert [placed.longitude, placed.latitude] == pytest.approx(TOWN.midpoints[0])
    assert len(segments.links) >= len(TOWN.adjoining())
    revision = service.follower.revision
    place_detectors(service.network, service.follower, service.store)
    assert service.follower.revision == revision


def test_a_replacement_detector_stands_where_the_old_one_did(town, counts):
    town.send(BRIDGE[:1], counts[TOWN.find(BRIDGE[:1]), :48])
    town.put("/segments/new", {"replaces": BRIDGE[0]})
    assert town.post("/predict/network", {})["calibrated_on"] == 1


def test_a_road_shut_for_over_a_month_reopens_at_its_own_level():
    fleet, rows = Fleet(Calendar()), np.arange(2)
    fleet.put_segments([Segment(0, "shut"), Segment(1, "open")])
    fleet.add_counts(rows[1:], np.array([START - 9]), np.array([5.0]), now=0)
    models = fleet.models.table.records
    models["retrains"], models["level"] = 3, [240, 5]
    hints = cut_window(fleet, rows, START + 30).observations.level_hint
    np.testing.assert_array_equal(hints, [240, np.nan])


def test_a_backtest_starts_a_new_road_from_the_network_as_the_service_does(town, counts, tmp_path):
    grid, busiest = counts[:, : 96 + 33].astype(float), counts.sum(1).argmax()
    grid[busiest, :-1] = np.nan
    file, out = tmp_path / "counts.parquet", tmp_path / "forecasts.parquet"
    write_table(file, [counts_frame(CountBatch.from_grid(TOWN.segment_ids, START, grid))])
    name = TOWN.segment_ids[busiest]
    options = ["--timezone", "UTC", "--segment", name, "--forecasts", out]
    roadcast("backtest", file, *options, network=town.service.settings.network)
    town.send(TOWN.segment_ids, grid)
    town.settle()
    np.testing.assert_allclose(pl.read_parquet(out)["count"], forecasts(town)[busiest], atol=0.06)


def test_a_road_that_a_closure_empties_is_not_recalled_as_dead(town, counts):
    town.send(TOWN.segment_ids, counts[:, : SHUT.start])
    shares = town.service.network.diversion(TOWN.segment_ids, BRIDGE)
    emptied = (shares @ counts[TOWN.find(BRIDGE)].sum(1) / (counts.sum(1) + 1)).argsort()
    name = next(TOWN.segment_ids[row] for row in emptied if TOWN.segment_ids[row] not in BRIDGE)
    town.send([name], np.zeros((1, 8)), START + SHUT.start)

    def flags():
        return {count["flag"] for count in town.get("/counts", segment_id=name)["counts"][-8:]}

    assert "dead" in flags()
    announce(town, BRIDGE)
    assert flags() == {"ok"}
