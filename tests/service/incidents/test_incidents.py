from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from sqlalchemy import exc

from service.incidents.fitted import Fitted
from service.incidents.refit import RiskTrainer
from service.store.database import Deposed
from tests.support.counts import START
from tests.support.local import NOW, LocalService

DAY = 86_400
PAST = NOW - 400 * DAY
"""Long enough ago to be taken for a replay."""


@pytest.fixture(autouse=True)
def quick_fits(monkeypatch):
    monkeypatch.setattr("learners.hawkes.risk.COMMUNITY_COUNTS", (2,))
    monkeypatch.setattr("learners.hawkes.harmless.META_STEPS", 3)


def report(local, segment_id, *seconds):
    messages = [{"segment_id": segment_id, "timestamp": float(at)} for at in seconds]
    assert local.post("/incidents", messages) == {"accepted": len(seconds), "rejected": []}


def report_history(local, end=PAST, **counts):
    """Each segment's incidents, spread over the 100 days to `end`."""
    rng = np.random.default_rng(0)
    for segment_id, count in counts.items():
        report(local, segment_id, *(end - rng.uniform(0, 100 * DAY, count)).round())


def risk(local, segment_id=None, **params):
    return local.get(
        "/predict/incidents", **params, **{"segment_id": segment_id} if segment_id else {}
    )


def trainer_of(local):
    return RiskTrainer(local.settings, local.service.store, local.service.leadership.contend())


def stamps(local, segment_id):
    return [
        each["timestamp"] for each in local.get("/incidents", segment_id=segment_id)["incidents"]
    ]


def seconds(moment):
    return datetime.fromisoformat(moment).timestamp()


def test_risk_follows_each_segments_history_before_and_after_a_fit(local):
    report_history(local, busy=100, middling=20, quiet=2)
    local.put("/segments/spotless", {})
    for fitted in (False, True):
        assert not fitted or trainer_of(local).step(NOW)
        ranking = risk(local, hours=240)
        assert bool(ranking["trained_through"]) is fitted
        found = {each["segment_id"]: each for each in ranking["segments"]}
        assert list(found) == ["busy", "middling", "quiet", "spotless"]
        assert found["busy"]["expected"] == pytest.approx(10, rel=0.3)
        for name, each in found.items():
            assert 0 < each["probability"] < min(each["expected"], 1)
            assert sum(each["communities"]) == pytest.approx(1)
            assert risk(local, name, hours=240)["expected"] == pytest.approx(each["expected"])
    assert len(risk(local, limit=2)["segments"]) == 2


def test_a_new_incident_and_a_new_segment_show_at_once(local):
    report_history(local, a=30, b=5)
    report(local, "a", PAST)
    trainer_of(local).step(NOW)
    before = risk(local, "b")["expected"]
    report(local, "b", PAST)
    report(local, "new", PAST - DAY)
    assert risk(local, "b")["expected"] > before
    assert 0 < risk(local, "new")["expected"] < risk(local, "a")["expected"]


def test_an_incident_is_keyed_by_its_segment_and_exact_time(local):
    spellings = ["2025-03-01T10:00:00.25Z", "2025-03-01T11:00:00.250+01:00", 1740823200250]
    others = [("7", "2025-03-01T10:00:00.251Z"), ("8", spellings[0])]
    messages = [{"segment_id": s, "timestamp": t} for s, t in [(7, t) for t in spellings] + others]
    for _ in range(2):
        assert local.post("/incidents", messages)["accepted"] == 5
        assert stamps(local, "7") == ["2025-03-01T10:00:00.250000Z", "2025-03-01T10:00:00.251000Z"]
        assert [each["past_incidents"] for each in risk(local)["segments"]] == [2, 1]


def test_a_bad_message_is_refused_with_its_reason_and_spoils_nothing(tmp_path):
    cases = [
        (5, "not an object"),
        ({"timestamp": PAST}, "no segment_id"),
        ({"segment_id": "a"}, "no timestamp"),
        ({"segment_id": "a", "timestamp": "2025-03-01T10:00"}, "no UTC offset"),
        ({"segment_id": "a", "timestamp": NOW + 3700}, "ahead of the clock"),
        ({"segment_id": "a", "timestamp": PAST - 1100 * DAY}, "too old"),
        ({"segment_id": "b", "timestamp": PAST}, "no room"),
    ]
    with LocalService(tmp_path, max_segments=1) as local:
        report(local, "a", PAST)
        good = {"segment_id": "a", "timestamp": PAST - 1}
        receipt = local.post("/incidents", [*(message for message, _ in cases), good])
        assert receipt["accepted"] == 1
        assert [each["index"] for each in receipt["rejected"]] == list(range(len(cases)))
        for refusal, (_, reason) in zip(receipt["rejected"], cases, strict=True):
            assert reason in refusal["reason"]
        assert [each["segment_id"] for each in risk(local)["segments"]] == ["a"]
        assert local.http.post("/incidents", content=b"[{").status_code == 400


def test_with_no_incidents_there_is_no_risk_and_no_fit(local):
    assert risk(local)["segments"] == []
    assert local.post("/incidents", []) == {"accepted": 0, "rejected": []}
    local.put("/segments/a", {})
    assert risk(local, "a")["expected"] == risk(local, "a")["probability"] == 0
    assert not trainer_of(local).step(NOW)


@pytest.mark.parametrize(
    ("query", "status"),
    [("segment_id=nowhere", 404), ("hours=0", 422), ("hours=nan", 422), ("hours=1e9", 422)],
)
def test_bad_questions_are_refused(local, query, status):
    assert local.http.get(f"/predict/incidents?{query}").status_code == status


def test_one_incident_a_second_old_is_not_a_rate_of_one_a_second(local):
    report(local, "a", NOW - 1)
    assert risk(local, "a")["expected"] < 2


def test_a_burst_of_reports_gives_a_finite_risk(local):
    report_history(local, calm=10)
    report(local, "a", *(PAST + np.arange(500) / 1000))
    trainer_of(local).step(NOW)
    assert risk(local, "a", hours=8760)["expected"] < 1e5
    assert risk(local, "calm")["expected"] < 0.5


def test_a_mistyped_year_does_not_thin_out_the_rates(local):
    report_history(local, a=60, b=10)
    before = risk(local, "a")["expected"]
    report(local, "b", PAST - 730 * DAY)
    assert risk(local, "a")["expected"] == pytest.approx(before, rel=0.02)


def test_risk_starts_from_stream_time_or_if_live_from_the_clock(local):
    counted_to = (START + 4) * 900
    report(local, "a", counted_to - DAY)
    assert seconds(risk(local)["origin"]) == counted_to - DAY
    local.send(["a"], np.ones((1, 4)))
    assert seconds(risk(local)["origin"]) == counted_to
    report(local, "a", NOW - DAY)
    assert seconds(risk(local)["origin"]) == NOW - DAY
    local.now += 3600  # the counts have fallen silent
    assert seconds(risk(local)["origin"]) == NOW + 3600


def test_a_refit_is_due_daily_and_after_a_large_change(tmp_path):
    noon = datetime(2025, 6, 1, 2, tzinfo=UTC).timestamp()
    with LocalService(tmp_path, timezone="Australia/Brisbane") as local:
        report_history(local, noon, a=20, b=9)
        report(local, "a", noon)
        trainer = trainer_of(local)
        assert trainer.step(NOW)
        report(local, "a", noon + 11.9 * 3600)
        assert not trainer.step(NOW)
        assert not trainer_of(local).step(NOW)  # nor after a restart
        report(local, "a", noon + 12.1 * 3600)
        assert trainer.step(NOW)
        report(local, "b", *(noon - np.arange(20)))
        assert trainer.step(NOW)
        local.put("/segments/a", {"neighbours": ["b"]})
        assert trainer.step(NOW)
        assert not trainer.step(NOW)


def test_the_rush_hour_is_local_whatever_the_season_and_follows_a_change_of_zone(tmp_path):
    """The history is mostly of summer time, and the question is asked in winter."""
    eight = datetime(2025, 11, 10, 8, tzinfo=ZoneInfo("Europe/Berlin"))
    mornings = [(eight - timedelta(days=day, minutes=-30)).timestamp() for day in range(1, 200)]
    with LocalService(tmp_path) as local:
        report(local, "a", *mornings)
        report(local, "b", eight.timestamp() - 3600)
        assert trainer_of(local).step(NOW)
        with local.service.store.write() as transaction:
            transaction.set_head(timezone="Europe/Berlin")
        assert trainer_of(local).step(NOW)
        assert risk(local, "a", hours=1)["expected"] < 0.05
        assert risk(local, "a", hours=2)["expected"] > 0.7


def test_a_deposed_leader_saves_no_model(local):
    report(local, "a", PAST)
    with pytest.raises(Deposed):
        RiskTrainer(local.settings, local.service.store, epoch=-1).step(NOW)
    with local.service.store.read() as connection:
        assert Fitted.load(connection) is None


def test_stored_links_put_a_spotless_segment_in_its_neighbours_community(local):
    for street, count in (("hot", 25), ("cold", 1)):
        names = [f"{street}{number}" for number in range(21)]
        rng = np.random.default_rng(count)
        for name in names[1:]:
            report(local, name, *(PAST - rng.uniform(0, 100 * DAY, count)))
        local.put(f"/segments/{names[0]}", {})
        for at, name in enumerate(names):
            local.put(
                f"/segments/{name}", {"neighbours": [names[(at + d) % 21] for d in (-2, -1, 1, 2)]}
            )
    trainer_of(local).step(NOW)
    with local.service.store.read() as connection:
        fitted = Fitted.load(connection)
    rows = local.service.fleet.segments.rows
    leaning = fitted.model.harmless.shares.argmax(axis=1)
    assert leaning[rows["hot0"]] == leaning[rows["hot1"]] != leaning[rows["cold0"]]


def test_incidents_past_retention_stop_counting_and_are_deleted(tmp_path):
    with LocalService(tmp_path, incident_retention_days=30) as local:
        report(local, "a", PAST - 40 * DAY, PAST - 20 * DAY)
        report(local, "a", PAST)
        assert risk(local, "a")["past_incidents"] == 2
        trainer_of(local).step(NOW)
        assert list(map(seconds, stamps(local, "a"))) == [PAST - 20 * DAY, PAST]


def test_a_restart_gives_the_same_answers(tmp_path):
    with LocalService(tmp_path) as local:
        report_history(local, a=30, b=5)
        trainer_of(local).step(NOW)
        report(local, "b", PAST)
        before = risk(local)
    with LocalService(tmp_path) as local:
        assert risk(local) == before


def test_history_passes_to_a_replacement_and_goes_with_an_erased_segment(local):
    report_history(local, first=9, gone=4, retired=3)
    trainer_of(local).step(NOW)
    local.put("/segments/second", {"replaces": "first"})
    local.put("/segments/third", {"replaces": "second"})
    local.http.delete("/segments/retired").raise_for_status()
    local.http.delete("/segments/gone?erase=true").raise_for_status()
    report(local, "gone", PAST)
    found = {each["segment_id"]: each["past_incidents"] for each in risk(local)["segments"]}
    assert found == {"third": 9, "gone": 1}
    assert "retired" in local.http.get("/predict/incidents?segment_id=retired").json()["detail"]


def test_replicas_on_postgresql_share_incidents_and_the_leaders_model(tmp_path, postgres):
    settings = postgres.fresh_settings()
    with LocalService(tmp_path, **settings) as leader, LocalService(tmp_path, **settings) as other:
        for replica in (leader, other):
            report_history(replica, a=30, b=5)
        assert risk(other, "b")["trained_through"] is None
        assert trainer_of(leader).step(NOW)
        report(leader, "b", PAST)
        assert risk(other) == risk(leader)
        assert risk(other, "b")["past_incidents"] == 6
        assert risk(other, "b")["trained_through"]


def test_risk_is_still_served_while_the_store_is_down(local, monkeypatch):
    report_history(local, a=30, b=5)
    before = risk(local)

    def refuse():
        raise exc.TimeoutError

    monkeypatch.setattr(local.service.store, "read", refuse)
    assert risk(local) == before
    assert local.http.post("/incidents", json=[]).status_code == 503
