"""Who may read and write."""

import re

import pytest

from tests.support.counts import START, stamp
from tests.support.local import LocalService

COUNT = [{"segment_id": "a", "timestamp": stamp(START), "count": 1}]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def routes(local):
    """(method, path, whether it changes anything), for everything in the API."""
    for path, methods in local.get("/openapi.json")["paths"].items():
        for method in methods:
            changes = method != "get" and path not in ("/predict", "/predict/network")
            yield method, re.sub(r"\{.*?\}", "1", path), changes


def refusals(local, headers=None):
    """The statuses with which reads were turned away, and writes. None stands for let in."""
    found = {False: set(), True: set()}
    for method, path, changes in routes(local):
        if path not in ("/healthz", "/readyz"):
            status = local.http.request(method, path, headers=headers).status_code
            found[changes].add(status if status in (401, 403) else None)
    return found[False], found[True]


def test_it_listens_on_loopback_and_needs_no_token_there(local):
    assert local.settings.host == "127.0.0.1"
    assert refusals(local) == ({None}, {None})


def test_off_loopback_nothing_changes_while_no_token_is_set(tmp_path):
    with LocalService(tmp_path, host="0.0.0.0") as local:
        for headers in (None, bearer(""), bearer("guess")):
            assert refusals(local, headers) == ({None}, {403})


def test_with_read_tokens_alone_a_write_is_told_which_setting_is_missing(tmp_path):
    with LocalService(tmp_path, read_tokens="wall:r1") as local:
        assert refusals(local) == ({401}, {403})
        assert "ROADCAST_API_TOKEN" in local.http.post("/counts", json=COUNT).text


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0"])
def test_a_token_guards_writes_alone(tmp_path, host):
    with LocalService(tmp_path, host=host, api_token="open-sesame\n") as local:
        assert refusals(local) == refusals(local, bearer("open")) == ({None}, {401})
        assert refusals(local, bearer("open-sesame")) == ({None}, {None})


def test_read_tokens_guard_reads_and_grant_no_writes(tmp_path):
    with LocalService(tmp_path, read_tokens="wall:r1", write_tokens="ops:w1") as local:
        local.http.post("/counts", json=COUNT, headers=bearer("w1")).raise_for_status()
        local.http.get("/predict?segment_id=a", headers=bearer("r1")).raise_for_status()
        assert local.http.get("/predict?segment_id=a").status_code == 401
        assert refusals(local) == ({401}, {401})
        assert refusals(local, bearer("r1")) == ({None}, {403})
        assert refusals(local, bearer("w1")) == ({None}, {None})
        assert all(local.http.get(path).is_success for path in ("/", "/healthz", "/readyz"))


def test_each_action_is_stored_with_the_name_of_its_token(tmp_path):
    with LocalService(tmp_path, write_tokens="day-shift:w1, night-shift:w2") as local:
        local.http.put("/segments/a", json={}, headers=bearer("w1")).raise_for_status()
        local.http.delete("/segments/a", headers=bearer("w2")).raise_for_status()
        acts = [(event["reason"], event["actor"]) for event in local.get("/events")["events"]]
        assert acts == [("retired", "night-shift"), ("registered", "day-shift")]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Origin": "http://["},
        {"Origin": "http://rebound.example", "Host": "rebound.example"},
        {"Host": "public.example"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
)
def test_neither_a_web_page_nor_a_proxy_can_write_to_a_loopback_service(local, headers):
    assert refusals(local, headers) == ({None}, {403})


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1:8000", "[::1]:8000"])
def test_the_console_can_write_to_its_own_service(local, host):
    headers = {"Origin": f"http://{host}", "Host": host}
    assert local.http.post("/counts", json=COUNT, headers=headers).json()["accepted"] == 1
