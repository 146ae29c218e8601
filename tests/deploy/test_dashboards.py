"""Every query and rule runs in a live Prometheus, against a fleet that has everything wrong."""

import json
import re

import numpy as np
import pytest
from prometheus_client import start_http_server

from deploy.grafana.build import dashboards
from monitoring.metrics import FleetStatus, Metrics
from monitoring.sensors import Flag
from tests.support.judging import Watched
from tests.support.monitoring_stack import DEPLOY, monitoring_stack
from tests.support.processes import eventually


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    watched, everyone = Watched(rows=2), np.ones(2, bool)
    watched.run(24)
    states = np.array([Flag.OK, Flag.DEAD])
    status = FleetStatus(
        ["A1", "A2"], watched.scores, states, everyone, everyone, 60, 1.8e9, broker_up=True
    )
    metrics = Metrics(lambda: status)
    metrics.counts_accepted.labels("http").inc()
    metrics.counts_rejected.labels("http", "bad_count").inc()
    metrics.request_seconds.labels("/predict", "200").observe(0.01)
    server, _ = start_http_server(0, "127.0.0.1", metrics.registry)
    target = f"127.0.0.1:{server.server_port}"
    with server, monitoring_stack(tmp_path_factory.mktemp("stack"), target) as running:
        eventually(lambda: running.query("rate(roadcast_counts_accepted_total[1m])"))
        yield running
        server.shutdown()


def test_the_committed_dashboards_are_the_scripts():
    assert {path: path.read_text() for path in DEPLOY.glob("grafana/dashboards/*")} == dashboards()


@pytest.mark.parametrize("path", dashboards(), ids=lambda path: path.stem)
def test_every_panel_has_data(stack, path):
    panels = [panel for panel in json.loads(path.read_text())["panels"] if panel["type"] != "row"]
    assert len(panels) > 10
    for panel in panels:
        for target in panel["targets"]:
            expression = target["expr"].replace("$deployment", "roadcast")
            series = stack.query(expression.replace("$__rate_interval", "1m"))
            assert series, panel["title"]
            for label in re.findall(r"{{(\w+)}}", target["legendFormat"]):
                assert label in series[0]["metric"], panel["title"]


def test_every_metric_in_the_rules_exists(stack):
    for name in set(re.findall(r"roadcast_\w+", (DEPLOY / "prometheus/alerts.yml").read_text())):
        assert stack.query(name), name
