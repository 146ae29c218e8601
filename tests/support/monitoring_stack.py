"""Prometheus and Alertmanager on loopback, configured as deployed but without the waits."""

import json
import shutil
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import yaml

from tests.support.processes import eventually, free_port, require

DEPLOY = Path(__file__).parents[2] / "deploy"


@dataclass
class Stack:
    prometheus: str
    alertmanager: str
    delivered: list
    """The alerts that reached the webhook, each with its `receiver`."""

    def query(self, expression):
        reply = httpx.get(f"{self.prometheus}/api/v1/query", params={"query": expression})
        assert reply.status_code == 200, (expression, reply.text)
        return reply.json()["data"]["result"]

    def received(self, name):
        return [alert for alert in self.delivered if alert["labels"]["alertname"] == name]

    def inhibited(self):
        alerts = httpx.get(f"{self.alertmanager}/api/v2/alerts").json()
        return [alert["labels"] for alert in alerts if alert["status"]["inhibitedBy"]]


@contextmanager
def monitoring_stack(folder, target):
    """Watch the service at `target`, a host and port."""
    prometheus = shutil.which("prometheus")
    alertmanager = shutil.which("alertmanager") or shutil.which("prometheus-alertmanager")
    require(prometheus and alertmanager, "Prometheus and Alertmanager")
    with ExitStack() as stack:
        delivered = []
        webhook = stack.enter_context(_webhook(delivered))
        routing = _save(folder / "alertmanager.yml", _routing(webhook))
        alerts_at = stack.enter_context(
            _serve(alertmanager, routing, f"--storage.path={folder}", "--cluster.listen-address=")
        )
        _save(folder / "alerts.yml", _rules())
        scraping = _save(folder / "prometheus.yml", _scraping(target, alerts_at))
        queries_at = stack.enter_context(
            _serve(prometheus, scraping, f"--storage.tsdb.path={folder / 'tsdb'}")
        )
        yield Stack(f"http://{queries_at}", f"http://{alerts_at}", delivered)


def _load(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def _save(path, config):
    path.write_text(yaml.safe_dump(config))
    return path


def _routing(webhook):
    config = _load("alertmanager/alertmanager.yml")
    for route in (config["route"], *config["route"]["routes"]):
        route.update(group_wait="1s", group_interval="1s")
    for receiver in config["receivers"]:
        receiver["webhook_configs"] = [{"url": webhook, "send_resolved": False}]
    return config


def _rules():
    config = _load("prometheus/alerts.yml")
    for group in config["groups"]:
        for rule in group["rules"]:
            rule.pop("for", None)
    return config


def _scraping(target, alertmanager):
    config = _load("prometheus/prometheus.yml")
    config["global"].update(scrape_interval="1s", evaluation_interval="1s")
    config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] = [alertmanager]
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [target]
    return config


@contextmanager
def _serve(program, config, *options):
    address = f"127.0.0.1:{free_port()}"

    def ready():
        assert process.poll() is None, log.read_text()
        try:
            return httpx.get(f"http://{address}/-/ready").is_success
        except httpx.TransportError:
            return False

    command = [program, f"--config.file={config}", f"--web.listen-address={address}", *options]
    log = config.with_suffix(".log")
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as process:
        try:
            eventually(ready)
            yield address
        finally:
            process.kill()


@contextmanager
def _webhook(delivered):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            delivered.extend(
                {**alert, "receiver": message["receiver"]} for alert in message["alerts"]
            )
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
