"""Bad and unusual input through the routes."""

from urllib.parse import quote

import numpy as np
import pytest

from tests.support.counts import START, stamp
from tests.support.local import LocalService

AT = stamp(START)


def test_an_empty_service_answers_everything(local):
    assert local.http.get("/predict?segment_id=a").status_code == 404
    assert local.post("/predict", {}) == {"predictions": [], "unknown": []}
    assert local.post("/predict", {"segment_ids": ["a", 7]})["unknown"] == ["a", "7"]
    assert local.get("/segments") == {"total": 0, "segments": []}
    assert local.post("/counts", []) == {"accepted": 0, "rejected": []}
    assert local.get("/status")["segments"] == 0
    assert "roadcast_segments 0.0" in local.http.get("/metrics").text


@pytest.mark.parametrize("number", ["NaN", '"NaN"', "1e999", "Infinity", "true", "[]", "1e9"])
def test_a_count_that_is_no_number_is_refused(local, number):
    body = f'[{{"segment_id": "a", "timestamp": "{AT}", "count": {number}}}]'
    reply = local.http.post("/counts", content=body)
    assert reply.status_code == 400 or reply.json()["rejected"][0]["index"] == 0
    assert local.http.get("/predict?segment_id=a").status_code == 404


@pytest.mark.parametrize("number", [0, 0.25, 60_000, None, -1])
def test_a_first_count_of_any_size_gives_a_finite_forecast(local, number):
    local.post("/counts", [{"segment_id": "a", "timestamp": AT, "count": number}])
    forecast = local.predict("a")["forecast"]
    assert [step["timestamp"] for step in forecast] == [stamp(START + n) for n in range(1, 9)]
    assert all(0 <= step["lower"] <= step["count"] <= step["upper"] < 1e6 for step in forecast)


@pytest.mark.parametrize(
    "name", ["a/b c", "0970", "東京 1+2&3=4%", "x/repair", "two\nlines", "é" * 200]
)
def test_any_text_is_an_id_on_every_route(local, name):
    local.post("/counts", [{"segment_id": name, "timestamp": AT, "count": 5}])
    slow, shortcut = (local.predict(name) for _ in range(2))
    assert slow == shortcut
    assert (
        slow["segment_id"] == local.get(f"/segments/{quote(name, safe='')}")["segment_id"] == name
    )
    assert len(local.get("/counts", segment_id=name)["counts"]) == 1


@pytest.mark.parametrize(
    ("method", "path", "body", "named"),
    [
        ("GET", "/predict", None, "segment_id"),
        ("GET", "/predict?segment_id=a&steps=97", None, "steps"),
        ("POST", "/predict", '{"segment_id": "a"}', "segment_id"),
        ("POST", "/predict", '{"segment_ids": [NaN]}', "segment_ids"),
        ("POST", "/predict", '{"segment_ids": ["\\ud800"]}', "segment_ids"),
        ("POST", "/counts", "{", "JSON"),
        ("PUT", "/segments/a", '{"lanes": 0}', "lanes"),
        ("PUT", "/segments/a", '{"latitude": NaN}', "latitude"),
    ],
)
def test_bad_input_gets_a_4xx_that_names_the_field(local, method, path, body, named):
    reply = local.http.request(
        method, path, content=body, headers={"content-type": "application/json"}
    )
    assert reply.status_code in (400, 422)
    assert named in reply.text


def test_a_body_sent_as_a_form_is_told_of_the_header(local):
    form = {"content-type": "application/x-www-form-urlencoded"}
    reply = local.http.post("/predict", content="{}", headers=form)
    assert (reply.status_code, "Content-Type: application/json" in reply.text) == (422, True)


@pytest.mark.parametrize("end", ["T01:15+01:00", "T01:15:00.0+0100", " 01:15+01:00", " 00:15"])
def test_a_plus_sign_in_a_query_need_not_be_escaped(tmp_path, end):
    with LocalService(tmp_path, timezone="UTC") as local:
        local.send(["a"], np.full((1, 4), 5.0))
        reply = local.http.get(f"/counts?segment_id=a&to={AT[:10]}{end}")
    assert [each["timestamp"] for each in reply.json()["counts"]] == [AT]


def test_a_time_without_offset_is_refused_while_no_zone_is_set(local):
    receipt = local.post("/counts", [{"segment_id": "a", "timestamp": AT[:-1], "count": 5}])
    assert "ROADCAST_TIMEZONE" in receipt["rejected"][0]["reason"]


def test_limits_refuse_only_what_is_past_them(tmp_path):
    with LocalService(tmp_path, max_segments=2, max_request_bytes=1000) as local:
        counts = [{"segment_id": name, "timestamp": AT, "count": 5} for name in "abca"]
        receipt = local.post("/counts", counts)
        assert (receipt["accepted"], receipt["rejected"][0]["index"]) == (3, 2)
        assert local.http.post("/counts", json=counts * 9).status_code == 413
        assert local.http.post("/counts", content=iter([b" " * 600] * 2)).status_code == 413


def test_the_stores_zone_is_kept_and_never_changed_silently(tmp_path):
    with LocalService(tmp_path, timezone="Asia/Tokyo") as local:
        local.post("/counts", [{"segment_id": "a", "timestamp": AT, "count": 5}])
    with LocalService(tmp_path) as local:
        assert local.get("/status")["timezone"] == "Asia/Tokyo"
    with pytest.raises(ValueError, match="set-timezone Europe/Rome"):
        LocalService(tmp_path, timezone="Europe/Rome")
