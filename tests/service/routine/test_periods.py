import numpy as np
import pytest

from tests.support.counts import START, calm_city, stamp
from tests.support.local import LocalService
from tests.support.routine import forecast_of, run_against


def period(first, stop, **fields):
    return {"start": stamp(START + first), "end": stamp(START + stop), "reason": "Works", **fields}


def counts_ahead(local, segment_id, steps=8):
    return np.array(forecast_of(local.predict(segment_id, steps=steps))[0])


def test_a_closure_zeroes_exactly_its_intervals(local):
    ids, grid = calm_city(2, 2)
    local.send(ids, grid[:, :130])
    usual = [counts_ahead(local, name, 96) for name in ids]
    closure = local.post("/closures", period(133, 160, segment_id=ids[0]))

    expected = usual[0].copy()
    expected[3:30] = 0
    assert usual[0][3:30].all()
    np.testing.assert_array_equal(counts_ahead(local, ids[0], 96), expected)
    np.testing.assert_array_equal(counts_ahead(local, ids[0]), expected[:8])
    np.testing.assert_array_equal(counts_ahead(local, ids[1], 96), usual[1])

    run_against(local, "closures", "end", closure["id"], stamp(START + 135))
    expected[5:] = usual[0][5:]
    np.testing.assert_array_equal(counts_ahead(local, ids[0], 96), expected)
    run_against(local, "closures", "cancel", closure["id"])
    np.testing.assert_array_equal(counts_ahead(local, ids[0], 96), usual[0])


@pytest.mark.parametrize("path", ["/closures", "/exclusions"])
def test_what_a_detector_says_in_a_period_leaves_no_trace(tmp_path, path):
    ids, grid = calm_city(2, 3)
    replies = []
    for reading in (0, 999):
        grid[0, 130:230] = reading
        with LocalService(tmp_path / str(reading)) as local:
            local.put(f"/segments/{ids[0]}")
            local.post(path, period(130, 230, segment_id=ids[0]))
            local.send(ids, grid[:, :229])
            assert local.predict(ids[0])["sensor"] == "ok"
            local.send(ids, grid[:, 229:230], START + 229)
            local.settle()
            replies.append(local.post("/predict")["predictions"])
    assert replies[0] == replies[1]
    usual = grid[0, 230:238].mean()
    assert np.mean(forecast_of(replies[0][0])[0]) == pytest.approx(usual, rel=0.3)


def test_a_road_that_was_shut_for_over_a_month_opens_at_its_old_level(local):
    ids, grid = calm_city(4, 38)
    grid[0] *= 5
    opens, usual = 37 * 96 + 32, grid[0, 37 * 96 + 32 :][:40].mean()
    grid[0, 2 * 96 : opens] = 0
    local.put(f"/segments/{ids[0]}")
    local.post("/closures", period(2 * 96, opens, segment_id=ids[0]))
    for first, stop in ((0, 3 * 96), (14 * 96, 15 * 96), (36 * 96, opens)):
        local.send(ids, grid[:, first:stop], START + first)
    local.settle()
    assert counts_ahead(local, ids[0], 40).mean() == pytest.approx(usual, rel=0.3)


def test_a_bare_date_is_local_midnight(tmp_path):
    with LocalService(tmp_path, timezone="Europe/Berlin") as local:
        snow = local.post(
            "/exclusions", {"from": "2025-01-06", "to": "2025-01-07", "reason": "Snow"}
        )
    assert (snow["start"], snow["end"]) == ("2025-01-05T23:00:00Z", "2025-01-06T23:00:00Z")


def test_periods_are_added_once_and_listed_as_text(local):
    local.send(["a", "b"], np.ones((2, 4)))
    when = ["--from", "2025-02-01T10:05Z", "--to", "2025-02-01T10:20Z"]
    for _ in range(2):
        both = ["--segment", "a", "--segment", "b"]
        run_against(local, "closures", "add", *both, *when, "--reason", "[red]Works\x1b[2J")
    run_against(local, "exclusions", "add", *when, "--reason", "Snow")
    with pytest.raises(ValueError, match="'c' has never been seen"):
        run_against(local, "closures", "add", *both, "--segment", "c", *when, "--reason", "Other")

    assert len(local.get("/closures")["closures"]) == 2
    listed = run_against(local, "closures", "list", "--segment", "b").splitlines()
    times = ["2025-02-01T10:00:00Z", "2025-02-01T10:30:00Z"]
    assert listed[1].split() == ["2", "b", *times, r"[red]Works\x1b[2J", "local"]
    assert "(all)" in run_against(local, "exclusions", "list", "--segment", "b")


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("POST", "/closures", period(0, 4), 400),
        ("POST", "/closures", period(4, 4, segment_id="a"), 400),
        ("POST", "/closures", period(0, 4, segment_id="b"), 404),
        ("POST", "/exclusions", period(0, 4) | {"start": "2025-01-06T00:00"}, 400),
        ("PATCH", "/closures/1", {"end": stamp(START + 8)}, 400),
        ("DELETE", "/exclusions/1", None, 404),
        ("DELETE", f"/closures/{10**30}", None, 404),
    ],
)
def test_a_bad_period_is_refused(local, method, path, body, status):
    local.put("/segments/a")
    closure = local.post("/closures", period(8, 9, segment_id="a"))
    assert local.http.request(method, path, json=body).status_code == status
    assert local.get("/closures")["closures"] == [closure]
    assert local.get("/exclusions")["exclusions"] == []


def test_any_number_of_steps_extends_the_same_forecast(local):
    ids, grid = calm_city(2, 2)
    local.send(ids, grid[:, :150])
    day = local.post("/predict", {"steps": 96, "segment_ids": [*ids, "other"]})
    assert day["unknown"] == ["other"]
    for name, reply in zip(ids, day["predictions"], strict=True):
        assert reply["forecast"][-1]["timestamp"] == stamp(START + 149 + 96)
        count, lower, upper = np.array(forecast_of(reply))
        assert ((lower <= count) & (count <= upper)).all()
        for steps in (1, 8, 9):
            shorter = forecast_of(local.predict(name, steps=steps))[0]
            np.testing.assert_allclose(shorter, count[:steps], atol=0.11)
    assert local.post("/predict", {"steps": 9, "segment_ids": []})["predictions"] == []
    assert local.http.post("/predict", json={"steps": 97}).status_code == 422
