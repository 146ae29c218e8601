import numpy as np
import pytest

from service.store.archive import read_forecasts
from service.store.counts import read_days
from tests.support.counts import MONDAY, START, calm_city, stamp
from tests.support.local import LocalService
from tests.support.routine import forecast_of, run_against


def neighbours(local, segment_id):
    return sorted(local.get(f"/segments/{segment_id}")["neighbours"])


def active(local):
    return [segment["segment_id"] for segment in local.get("/segments")["segments"]]


def test_metadata_and_links_load_from_files(local, tmp_path):
    table, links = tmp_path / "segments.csv", tmp_path / "links.csv"
    header = "segment_id,Lat,lon,from_node,to_node,lanes,street\n"
    table.write_text(header + "007,56.2,10.1,1,2,2,High St\nb,,,2,3,,\nc,,,3,4,,\n")
    links.write_text("from_segment_id,to_segment_id\n007,d\n")
    assert "not used: street" in run_against(local, "segments", "load", table, "--links", links)
    first = local.get("/segments/007")
    assert (first["latitude"], first["longitude"], first["lanes"]) == (56.2, 10.1, 2)
    assert neighbours(local, "007") == ["b", "d"]

    run_against(local, "segments", "retire", "c")
    table.write_text(header + "007,,,1,9,,\nc,,,3,4,,\n")
    run_against(local, "segments", "load", table)
    assert local.get("/segments/007")["latitude"] == 56.2
    assert neighbours(local, "007") == ["d"]
    assert active(local) == ["007", "b", "d"]
    run_against(local, "segments", "register", "c")
    assert "c" in active(local)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("id,lat\na,1\n", "no column segment_id"),
        ("segment_id,lat\na,1\na,2\n", "'a' is in it twice"),
        ("segment_id,lat\na,1\nb,200\n", "latitude"),
        ("segment_id,replaces\na,b\nb,a\n", "its own successor"),
        ("segment_id,replaces\na,a\n", "cannot replace itself"),
        ("segment_id,replaces\na,\nb,a\nc,a\n", "replaced already, by 'b'"),
        ("segment_id,replaces\na,b\n", "'b' has never been seen"),
        ("segment_id,to_node\n" + "".join(f"s{n},0\n" for n in range(201)), "to_node '0'"),
    ],
)
def test_a_bad_file_of_segments_changes_nothing(local, tmp_path, text, complaint):
    (tmp_path / "segments.csv").write_text(text)
    with pytest.raises(ValueError, match=complaint):
        run_against(local, "segments", "load", tmp_path / "segments.csv")
    local.put("/segments/z")
    assert active(local) == ["z"]


@pytest.mark.parametrize("segment_id", ["..", "a/repair", "50% ?#é"])
def test_any_id_can_be_named_on_the_command_line(local, segment_id):
    run_against(local, "segments", "register", segment_id)
    assert active(local) == [segment_id]
    run_against(local, "segments", "retire", segment_id)
    assert active(local) == []


def test_a_swap_carries_over_profile_model_links_and_closures(local):
    (old, other), grid = calm_city(2, 3)
    local.send([old, other], grid[:, :230])
    local.put(f"/segments/{old}", {"lanes": 3, "latitude": 1, "neighbours": [other]})
    when = {"start": stamp(START + 236), "end": stamp(START + 240), "reason": "Works"}
    local.post("/closures", {"segment_id": old, **when})
    local.settle()
    before = local.predict(old)

    local.put("/segments/new", {"latitude": 2})
    for _ in range(2):
        run_against(local, "segments", "swap", old, "new")
    after, described = local.predict("new"), local.get("/segments/new")
    assert after["model"] == before["model"]
    np.testing.assert_allclose(forecast_of(after), forecast_of(before), rtol=0.05)
    assert (described["replaces"], described["lanes"], described["latitude"]) == (old, 3, 2)
    assert neighbours(local, other) == ["new"]
    assert local.http.get("/predict", params={"segment_id": old}).status_code == 404
    assert len(local.get("/counts", segment_id=old)["counts"]) == 230


def test_counts_from_a_closure_stay_marked_when_their_detector_is_swapped_during_it(local):
    local.send(["old"], np.array([[5.0, 7, 0, 1]]))
    when = {"start": stamp(START + 2), "end": stamp(START + 12), "reason": "Works"}
    closure = local.post("/closures", {"segment_id": "old", **when})
    local.put("/segments/new", {"replaces": "old"})
    local.put("/segments/newer", {"replaces": "new"})

    def flags():
        return [each["flag"] for each in local.get("/counts", segment_id="old")["counts"]]

    assert flags() == ["ok", "ok", "closed", "closed"]
    local.http.delete(f"/closures/{closure['id']}").raise_for_status()
    assert flags() == ["ok"] * 4


def test_a_closure_still_to_come_must_name_the_new_detector(local):
    local.send(["old"], np.full((1, 8), 5.0))
    local.put("/segments/new", {"replaces": "old"})
    past = {"segment_id": "old", "start": stamp(START), "end": stamp(START + 2), "reason": "Works"}
    local.post("/closures", past)
    reply = local.http.post("/closures", json=past | {"end": stamp(START + 12)})
    assert (reply.status_code, "replaced by 'new'" in reply.text) == (409, True)


def test_a_swap_made_the_wrong_way_round_can_be_mended(local):
    local.put("/segments", {"links": [{"from_segment_id": "old", "to_segment_id": "next"}]})
    local.put("/segments/new")
    run_against(local, "segments", "swap", "new", "old")
    with pytest.raises(ValueError, match="'old' has replaced 'new' already"):
        run_against(local, "segments", "swap", "next", "old")
    assert local.put("/segments/old", {"lanes": 2})["replaces"] == "new"
    assert local.put("/segments/old", {"replaces": None})["replaces"] is None
    run_against(local, "segments", "swap", "old", "new")
    assert (active(local), neighbours(local, "next")) == (["new", "next"], ["new"])


@pytest.mark.parametrize("last_words", [0, 55])
def test_a_replacement_has_its_own_level_and_none_of_the_old_fault(local, last_words):
    ids, grid = calm_city(1, 16)
    broke, swapped, now = 8 * 96, 15 * 96, 15 * 96 + 40
    old = grid[:, :swapped].copy()
    old[:, broke:] = last_words
    local.send(ids, old)
    local.put("/segments/new", {"replaces": ids[0]})
    local.send(["new"], np.round(0.6 * grid[:, swapped:now]), START + swapped)
    reply = local.predict("new", steps=48)
    assert reply["sensor"] == "ok"
    truth = 0.6 * grid[0, now : now + 48]
    assert np.abs(forecast_of(reply)[0] - truth).mean() < 0.2 * truth.mean()


def test_erasing_leaves_nothing_of_a_segment_and_all_of_the_others(tmp_path):
    with LocalService(tmp_path) as local:
        local.send(["a", "b"], np.full((2, 4), 5.0))
        local.settle()
        local.publish()
        local.send(["a"], np.full((1, 1), 6.0), START + 4)
        local.publish()
        local.put("/segments/heir", {"replaces": "a"})
        run_against(local, "segments", "erase", "a", "--yes")
        assert local.get("/segments/heir")["replaces"] is None
        reasons = [event["reason"] for event in local.get("/events")["events"]]
        assert reasons == ["erased a segment", "registered", "replaces an erased segment"]
        inherited = local.predict("heir")["forecast"]
        local.settle()
    with LocalService(tmp_path) as local:
        with local.service.store.read() as connection:
            counts = read_days(connection, range(MONDAY, MONDAY + 1))
            archived = [rows.tolist() for rows, _ in read_forecasts(connection, 0, 2**31)]
        assert np.isnan(counts[0]).all()
        assert np.nansum(counts[1]) == 20
        assert {row for rows in archived for row in rows} == {1}
        assert local.predict("heir")["forecast"] == inherited
        assert local.http.get("/segments/a").status_code == 404
        local.send(["a"], np.full((1, 1), 7.0), START + 4)
        assert [each["count"] for each in local.get("/counts", segment_id="a")["counts"]] == [7]


def test_repairs_and_retrains_that_are_asked_for_happen_once(local):
    ids, grid = calm_city(2, 2)
    local.send(ids, grid[:, :90])
    with pytest.raises(ValueError, match="409: there is nothing to train on"):
        run_against(local, "retrain")
    local.send(ids, grid[:, 90:], START + 90)
    local.settle()
    for _ in range(2):
        run_against(local, "retrain")
        run_against(local, "segments", "repair", ids[0])
    local.settle()
    done = [e["kind"] for e in local.get("/events")["events"] if e["actor"] and e["stream_time"]]
    assert sorted(done) == ["repair", "retrain"]
