"""Counts in, forecasts out: order, time and restarts."""

from datetime import date

import numpy as np
import pytest

from service.calendar import EPOCH, Calendar
from tests.support.counts import START, backtest_forecasts, calm_city, messages, stamp
from tests.support.local import NOW, LocalService


def values(prediction):
    return [[step[name] for step in prediction["forecast"]] for name in ("count", "lower", "upper")]


def fleet_values(local):
    replies = local.post("/predict", {})["predictions"]
    return {reply["segment_id"]: (reply["origin"], values(reply)) for reply in replies}


def retrained_days(local):
    return [event["figures"]["day"] for event in local.get("/events", kind="retrain")["events"]][
        ::-1
    ]


def count(segment_id, timestamp, value=10):
    return {"segment_id": segment_id, "timestamp": timestamp, "count": value}


def test_the_service_says_what_the_backtest_scored(local):
    ids, grid = calm_city(10, 4)
    grid[np.random.default_rng(0).random(grid.shape) < 0.03] = np.nan
    grid[9, :150] = np.nan
    expected = backtest_forecasts(ids, grid)
    for stop in range(1, grid.shape[1], 12):
        start = max(stop - 12, 0)
        local.send(ids, grid[:, start:stop], START + start)
        local.settle()
        for row in np.flatnonzero(~np.isnan(grid[:, stop - 1])):
            reply = local.predict(ids[row])
            assert reply["origin"] == stamp(START + stop - 1)
            np.testing.assert_allclose(values(reply), expected[ids[row]][stop - 1], 2e-3, 0.06)
    assert reply["model"]["trained_through"] == "2025-01-08"


def twice_and_shuffled(items, rng):
    for day in range(0, len(items), 6 * 96):
        doubled = items[day : day + 6 * 96] * 2
        rng.shuffle(doubled)
        yield from (doubled[at : at + 400] for at in range(0, len(doubled), 400))


def segment_after_segment(items, rng):
    yield from (items[row::6] for row in rng.permutation(6))


def wrong_then_corrected(items, rng):
    yield [{**item, "count": 3} for item in items[::7]]
    yield items


@pytest.mark.parametrize("order", [twice_and_shuffled, segment_after_segment, wrong_then_corrected])
def test_order_and_repeats_leave_the_same_forecasts(tmp_path, order):
    ids, grid = calm_city(6, 4)
    results = []
    for name, requests in (
        ("plain", [messages(ids, grid)]),
        ("odd", order(messages(ids, grid), np.random.default_rng(1))),
    ):
        with LocalService(tmp_path / name) as local:
            for request in requests:
                local.post("/counts", request)
                local.post(
                    "/predict", {}
                )  # whatever is cached now must not outlive the next request
            local.settle()
            results.append(fleet_values(local))
    for name in ids:
        assert results[0][name][0] == results[1][name][0]
        np.testing.assert_allclose(results[0][name][1], results[1][name][1], atol=0.11)


def test_a_segment_that_arrives_after_its_days_were_trained_is_trained_too(local):
    ids, grid = calm_city(3, 4)
    local.send(ids[:2], grid[:2])
    local.settle()
    local.send(ids[2:], grid[2:])
    local.settle()
    assert local.predict(ids[2])["model"]["trained_through"] == "2025-01-08"
    assert len(retrained_days(local)) == 3


def test_a_correction_replaces_the_count_and_null_withdraws_it(local):
    local.post("/counts", [count("a", stamp(START + step), 100) for step in range(3)])
    before = local.predict("a")
    local.post("/counts", [count("a", stamp(START + 2), 1), count("a", stamp(START + 2), 150)])
    assert local.predict("a")["forecast"][0]["count"] > before["forecast"][0]["count"]
    local.settle()
    local.post("/counts", [count("a", stamp(START + 1), None)])
    assert [each["count"] for each in local.get("/counts", segment_id="a")["counts"]] == [100, 150]


def test_lags_go_by_time_and_not_by_arrival(local):
    ids, grid = calm_city(1, 1)
    recent = grid[0, 30:40]
    gapped, closed_up = np.full((2, 40), np.nan, np.float32)
    gapped[[26, 27, 28, 29, 30, 31, 32, 33, 34, 39]] = closed_up[30:] = recent
    local.send(["gapped", "closed up"], np.stack([gapped, closed_up]))
    assert values(local.predict("gapped")) != values(local.predict("closed up"))
    alone = backtest_forecasts(ids, gapped[None])[ids[0]][39]
    np.testing.assert_allclose(values(local.predict("gapped")), alone, atol=0.06)


def test_the_repeated_autumn_hour_is_two_intervals_and_needs_its_offset(tmp_path):
    with LocalService(tmp_path, timezone="America/Toronto") as local:
        stamps = ["2023-11-05T01:45-04:00", "2023-11-05T01:45-05:00", "2023-11-05T01:45"]
        receipt = local.post("/counts", [count("a", each) for each in stamps])
        assert receipt["accepted"] == 2
        assert [each["index"] for each in receipt["rejected"]] == [2]
        assert "twice" in receipt["rejected"][0]["reason"]
        stored = [each["timestamp"] for each in local.get("/counts", segment_id="a")["counts"]]
        assert stored == ["2023-11-05T05:45:00Z", "2023-11-05T06:45:00Z"]
        assert 'reason="timestamp",source="http"} 1.0' in local.http.get("/metrics").text


@pytest.mark.parametrize("saturday", [date(2024, 3, 30), date(2024, 10, 26)])
def test_each_local_day_is_trained_once_across_a_clock_change_and_a_restart(tmp_path, saturday):
    calendar, first_day = Calendar("Europe/Berlin"), (saturday - EPOCH).days
    ids, grid = calm_city(3, 4, calendar=calendar, first_day=first_day)
    first, monday = calendar.start_of(first_day), calendar.start_of(first_day + 2)
    assert abs(monday - first - 192) == 4
    with LocalService(tmp_path, timezone="Europe/Berlin") as local:
        local.send(ids, grid[:, : monday - first], first)
        local.settle()
        assert retrained_days(local) == [str(saturday)]  # Sunday's last count does not close it
        local.send(ids, grid[:, monday - first :], monday)  # and the trainer is down for these
    with LocalService(tmp_path, timezone="Europe/Berlin") as local:
        local.settle()
        assert retrained_days(local) == [
            str(date.fromordinal(saturday.toordinal() + n)) for n in range(3)
        ]


def test_a_restart_returns_with_the_same_forecasts_and_health(tmp_path):
    ids, grid = calm_city(5, 3)
    with LocalService(tmp_path) as local:
        local.send(ids, grid[:, :250])
        local.settle()
        local.send(ids, grid[:, 250:], START + 250)  # still only in the log
        before = local.post("/predict", {}), local.get("/segments")
    with LocalService(tmp_path) as local:
        assert (local.post("/predict", {}), local.get("/segments")) == before


def test_stray_timestamps_are_refused_with_their_reasons_and_move_nothing(local):
    ids, grid = calm_city(2, 2)
    local.send(ids, grid)
    local.settle()
    before = fleet_values(local)
    strays = ["2099-01-01T00:00Z", stamp(NOW // 900 + 5), stamp(START - 60 * 96)]
    reasons = [
        r["reason"] for r in local.post("/counts", [count(ids[0], s) for s in strays])["rejected"]
    ]
    assert ["ahead of the clock" in reason for reason in reasons] == [True, True, False]
    assert "too old" in reasons[2]
    assert local.post("/counts", [count(ids[0], stamp(START + 90 * 96))])["accepted"] == 1
    local.settle()
    assert fleet_values(local) == before


def test_silent_segments_are_carried_forward_and_marked_stale(local):
    ids, grid = calm_city(3, 2)
    grid[0, -3:] = grid[1, -2:] = np.nan
    local.send(ids[:1], grid[:1])
    local.send([*ids[1:], "x", "y"], grid[[1, 2, 2, 2]])
    replies = [local.predict(name) for name in ids]
    assert {reply["origin"] for reply in replies} == {stamp(START + 191)}
    assert [reply["stale"] for reply in replies] == [True, False, False]
    assert replies[0]["last_count_at"] == stamp(START + 188)

    local.now += 3600
    local.service.board.void_if_silent()
    local.settle()
    reply = local.predict(ids[2])
    assert (reply["origin"], reply["stale"]) == (stamp(START + 195), True)
    assert retrained_days(local) == ["2025-01-06"]  # wall time closes no day


def test_a_gap_of_months_is_leapt_over(local):
    ids, grid = calm_city(2, 2)
    local.send(ids, grid)
    local.send(ids, grid, START + 200 * 96)
    local.settle()
    assert retrained_days(local) == ["2025-01-06", "2025-01-07", "2025-07-25"]


def test_retrain_on_request_learns_the_last_closed_day_again(local):
    ids, grid = calm_city(2, 2)
    local.send(ids, grid[:, :96])
    assert local.http.post("/retrain").status_code == 409
    local.send(ids, grid[:, 96:], START + 96)
    assert local.http.post("/retrain").status_code == 202
    local.settle()
    assert retrained_days(local) == ["2025-01-06"] * 2
    assert local.get("/events", kind="retrain")["events"][0]["actor"] == "local"


def test_a_registered_road_is_answered_at_once_at_its_neighbours_level(local):
    _, grid = calm_city(1, 3)
    local.send(
        ["busy", "quiet"], np.round(np.vstack([grid * 600, grid * 30]) / grid.mean())[:, :240]
    )
    local.settle()
    for name in ("busy", "quiet"):
        local.put(f"/segments/by {name}", {"neighbours": [name]})
        (count, lower, upper), (known, known_lower, known_upper) = (
            np.mean(values(local.predict(each)), axis=1) for each in (f"by {name}", name)
        )
        assert 0.4 < count / known < 2.5
        assert upper - lower > 2 * (known_upper - known_lower)
    assert local.predict("by busy")["last_count_at"] is None
