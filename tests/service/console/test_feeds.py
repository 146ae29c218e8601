"""The routes that the console draws from."""

import csv
import io

import numpy as np
import pytest

from tests.support.counts import START, calm_city, stamp
from tests.support.local import LocalService

DAYS = 3
NOON = DAYS * 96 + 48
IDS = ["steady", "surging", "=dead()", "unplaced"]


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """At noon on the fourth day: since 09:00 one road is half as busy again, and one reads zero."""
    _, grid = calm_city(len(IDS), DAYS + 1)
    grid = np.rint(grid[:, :NOON] * 150 / grid.mean(1, keepdims=True))
    grid[1, -12:] = np.rint(grid[1, -12:] * 1.5)
    grid[2, -12:] = 0
    with LocalService(tmp_path_factory.mktemp("town"), timezone="Europe/Berlin") as local:
        local.send(IDS, grid)
        places = [{"segment_id": name, "latitude": 52.5, "longitude": -1.25} for name in IDS[:3]]
        local.put(
            "/segments",
            {
                "segments": places,
                "links": [{"from_segment_id": "steady", "to_segment_id": to} for to in IDS[2:]],
            },
        )
        local.settle()
        local.publish()
        yield local, grid


def test_the_map_has_each_placed_segments_forecast_beside_its_usual_count(town):
    local, _ = town
    columns = local.get("/map")
    links = [[columns["segment_id"][end] for end in link] for link in columns.pop("links")]
    found = {
        name: {column: values[at] for column, values in columns.items()}
        for at, name in enumerate(columns["segment_id"])
    }

    assert sorted(found) == sorted(IDS[:3])
    assert links == [["steady", "=dead()"]]
    for name, entry in found.items():
        step = local.predict(name)["forecast"][0]
        (usual,) = local.get(
            "/usual", segment_id=name, **{"from": step["timestamp"], "to": stamp(START + NOON + 1)}
        )["usual"]
        assert entry["forecast"] == step["count"]
        assert entry["usual"] == pytest.approx(usual["count"], abs=0.3)
    assert found["surging"]["forecast"] > 1.15 * found["surging"]["usual"]
    assert found["steady"]["forecast"] == pytest.approx(found["steady"]["usual"], rel=0.15)
    assert (found["steady"]["fault"], found["=dead()"]["fault"]) == (None, "dead")
    assert local.get("/map/roads")["segment_id"] == []


def test_what_is_usual_follows_the_day_but_not_todays_fault(town):
    local, grid = town
    usual = local.get("/usual", segment_id="=dead()")["usual"]
    counts = np.array([entry["count"] for entry in usual])

    assert [entry["timestamp"] for entry in usual] == [
        stamp(START + at) for at in range(NOON - 96, NOON)
    ]
    assert np.corrcoef(counts[:-12], grid[2, -96:-12])[0, 1] > 0.95
    assert counts[-12:].mean() == pytest.approx(grid[2, -108:-96].mean(), rel=0.2)


def test_nothing_is_usual_for_a_new_segment_until_it_has_been_trained_on(local):
    local.put("/segments/new", {"latitude": 1, "longitude": 2})
    _, grid = calm_city(1, 2)
    local.send(["new"], grid[:, :40])
    assert local.get("/usual", segment_id="new")["usual"] == []
    assert local.get("/map")["usual"] == [None]

    local.send(["new"], grid[:, :136])
    assert local.get("/map")["usual"] == [None]
    local.settle()
    assert local.get("/map")["usual"][0] == pytest.approx(grid[0, 136], rel=0.5)


def test_the_fault_list_says_where_and_since_when_and_is_safe_in_a_spreadsheet(town):
    local, _ = town
    (line,) = csv.DictReader(io.StringIO(local.http.get("/faults.csv").text))

    assert (line["segment_id"], line["fault"], line["longitude"]) == ("'=dead()", "dead", "-1.25")
    assert line["last_good_count_at"] == "2025-01-09T09:45:00+01:00"
    assert line["last_count_at"] == "2025-01-09T12:45:00+01:00"


def test_a_road_that_has_yet_to_open_is_not_a_fault_anywhere(local):
    local.put("/segments/planned", {"latitude": 1, "longitude": 2})
    local.send(["open"], np.array([[20.0, 24, 19, 22, 25, 21]]))
    local.publish()

    assert local.get("/status")["sensors"]["ok"] == 2
    assert local.get("/segments", state="faulty")["total"] == 0
    assert not local.get("/segment", segment_id="planned")["faulty"]
    assert local.get("/map")["fault"] == [None]
    assert "planned" not in local.http.get("/faults.csv").text


def test_an_empty_fleet_has_empty_feeds(local):
    assert local.http.get("/faults.csv").text.startswith("segment_id,fault,")
    assert local.get("/status")["good_geh_segments"] is None
    assert local.get("/map")["segment_id"] == []


def test_errors_over_all_steps_agree_however_they_are_reached(town):
    local, _ = town
    segments = local.get("/segments", sort="worst")["segments"]
    for segment in segments:
        overall = local.get(f"/segments/{segment['segment_id']}")["overall"]
        assert overall["errors"]["served"] == pytest.approx(segment["errors"], abs=0.002)
        assert segment["baseline_mae"] == pytest.approx(
            overall["errors"]["last_value"]["mae"], abs=0.002
        )

    gehs = [segment["errors"]["geh"] for segment in segments]
    assert segments[0]["segment_id"] == "=dead()"
    assert gehs[1:] == sorted(gehs[1:], reverse=True)
    assert local.get("/status")["good_geh_segments"] == np.mean(np.less(gehs, 5))


@pytest.mark.parametrize("path", ["/", "/console/app.js", "/console/plotly.min.js"])
def test_files_come_with_a_strict_policy_and_are_not_sent_twice(local, path):
    reply = local.http.get(path)
    assert "script-src 'self';" in reply.headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]
    assert local.http.get(path, headers={"If-None-Match": reply.headers["ETag"]}).status_code == 304


@pytest.mark.parametrize(
    "path", ["..%2Fsettings.py", "%2Fetc%2Fpasswd", "widgetbundle.js", "a%00b"]
)
def test_nothing_else_is_served(local, path):
    assert local.http.get(f"/console/{path}").status_code == 404
