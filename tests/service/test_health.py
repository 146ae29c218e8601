"""Faults injected into the whole service, and what its users then see."""

import threading

import numpy as np
import pytest
import uvicorn

from service.engine.models import Source
from sim import faults
from tests.support.counts import START, calm_city, stamp
from tests.support.monitoring_stack import monitoring_stack
from tests.support.processes import eventually, free_port

NINE_AM = 2 * 96 + 36


class Town:
    """Three roads, fed to the service as far as nine on their third morning."""

    def __init__(self, local):
        self.local, self.sent = local, 0
        self.ids, self.counts = calm_city(3, 8)
        self.ids[0] = "High St/N"
        self.path = "/segments/High%20St%2FN"
        self.feed(NINE_AM)

    def feed(self, intervals, counts=None):
        columns = slice(self.sent, self.sent + intervals)
        grid = self.counts if counts is None else counts
        self.local.send(self.ids, grid[:, columns], START + self.sent)
        self.local.settle()
        self.sent = columns.stop

    def break_model(self, harm=faults.scramble):
        trainer, rows = self.local.trainer, np.array([0])
        broken = harm(trainer.fleet.own_weights(rows), np.random.default_rng(self.sent))
        trainer.fleet.models.install(rows, broken, Source.ADAPTED)
        trainer.save([])
        self.local.settle()

    def segment(self):
        return self.local.get(self.path)

    def flags(self, newest):
        stored = self.local.get("/counts", segment_id=self.ids[0])["counts"]
        return [count["flag"] for count in stored[-newest:]]

    def forecast(self):
        return np.array([step["count"] for step in self.local.predict(self.ids[0])["forecast"]])

    def forecast_error(self):
        """As a share of the traffic that is to come."""
        coming = self.counts[0, self.sent : self.sent + 8]
        return abs(self.forecast() - coming).sum() / coming.sum()

    def decisions(self, kind):
        return [event for event in self.local.get("/events")["events"] if event["kind"] == kind]


@pytest.fixture
def town(local):
    return Town(local)


@pytest.mark.parametrize("harm", [faults.scramble, faults.poison])
def test_a_broken_model_is_repaired_within_two_hours_and_the_others_are_left_alone(town, harm):
    town.break_model(harm)
    assert np.isfinite(town.forecast()).all()
    town.feed(8)
    assert town.forecast_error() < 0.25
    segment = town.segment()
    assert segment["model"]["source"] == "repaired"
    repair, fallback = segment["events"][:2]
    assert (repair["kind"], fallback["kind"]) == ("repair", "fallback")
    assert repair["figures"]["error_after"] < (repair["figures"]["error_before"] or np.inf)
    assert len(town.decisions("repair")) == 1


def test_a_relapse_falls_back_at_once_and_repeated_ones_escalate(town):
    sources = []
    for wait in (1, 17, 33, 1):
        assert not town.segment()["escalated"]
        town.break_model(faults.poison)
        town.feed(1)
        sources.append(town.segment()["model"]["source"])
        town.feed(wait)
    assert sources == ["repaired", "fallback", "fallback", "fallback"]
    assert town.segment()["escalated"]
    assert 'roadcast_segment_repair_escalated{segment_id="High St/N"' in metrics(town)


def test_an_operator_can_force_a_repair(town):
    town.break_model()
    town.local.post(f"{town.path}/repair")
    town.local.settle()
    (repair,) = town.decisions("repair")
    assert repair["actor"]
    assert town.forecast_error() < 0.25


def test_an_excluded_period_is_kept_but_neither_followed_nor_scored(town):
    period = {"start": stamp(START + NINE_AM), "end": stamp(START + NINE_AM + 12)}
    town.local.post("/exclusions", {"segment_id": town.ids[0], "reason": "Parade", **period})
    town.feed(1, faults.silence(town.counts, 0))
    scored = town.segment()["errors"]["mae"]
    town.feed(11, faults.rescale(town.counts, 0, 0.45))
    assert town.segment()["errors"]["mae"] == pytest.approx(scored, 1e-3)
    assert town.forecast_error() < 0.25
    assert len(town.flags(1000)) == town.sent - 1


def test_more_than_a_lane_can_carry_is_flagged_and_repairs_nothing(town):
    town.local.put(town.path, {"lanes": 1})
    town.counts[0, NINE_AM + 1] = 1500
    town.feed(3)
    assert town.flags(3) == ["ok", "impossible", "ok"]
    assert town.forecast_error() < 0.25
    assert not town.decisions("fallback")


@pytest.mark.parametrize(("value", "state"), [(87, "stuck"), (0, "dead")])
def test_a_broken_sensor_is_flagged_until_it_recovers(town, value, state):
    town.feed(16, faults.stick(town.counts, 0, value))
    assert town.segment()["sensor"] == state
    assert town.forecast_error() < 0.3
    town.feed(2)
    assert town.segment()["sensor"] == "ok"
    assert not town.decisions("fallback")


def test_dropped_counts_are_owned_up_to_and_never_scored(town):
    town.feed(1, faults.silence(town.counts, 0))
    scored = town.segment()["errors"]["mae"]
    town.feed(3, faults.silence(town.counts, 0))
    reply = town.local.predict(town.ids[0])
    assert (reply["stale"], reply["sensor"]) == (True, "silent")
    assert reply["last_count_at"] == stamp(START + NINE_AM - 1)
    assert town.segment()["errors"]["mae"] == pytest.approx(scored, 1e-3)


def test_a_retired_segment_leaves_the_metrics(town):
    town.feed(16, faults.stick(town.counts, 0))
    town.segment()
    assert "High St/N" in metrics(town)
    town.local.http.delete(town.path).raise_for_status()
    assert "High St/N" not in metrics(town)


def test_a_fault_reaches_the_webhook_and_an_outage_is_one_alert(town, tmp_path):
    local, port = town.local, free_port()
    config = uvicorn.Config(local.http.app, port=port, lifespan="off", log_config=None)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        with monitoring_stack(tmp_path, f"127.0.0.1:{port}") as stack:
            town.feed(16, faults.stick(town.counts, 0))
            local.publish()
            (alert,) = eventually(lambda: stack.received("RoadcastSensorFault"))
            assert (alert["labels"]["state"], alert["receiver"]) == ("dead", "tickets")
            assert alert["annotations"]["console"].endswith("/#/segment/High%20St%2FN")

            local.now += 3000
            (alert,) = eventually(lambda: stack.received("RoadcastFeedOutage"))
            assert alert["receiver"] == "on-call"
            local.now += 4 * 86_400 - 3000
            local.service.board.void_if_silent()
            local.publish()
            eventually(lambda: [alert["state"] for alert in stack.inhibited()].count("silent") == 3)
            assert len(stack.received("RoadcastSensorFault")) == 1
    finally:
        server.should_exit = True
        thread.join()

    town.feed(4 * 96)
    assert town.segment()["sensor"] == "ok"
    assert len(town.decisions("retrain")) == 6
    assert not town.decisions("fallback")


def metrics(town):
    return town.local.http.get("/metrics").text
