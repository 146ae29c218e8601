"""What schema validators cannot see: the files must agree with each other and with the service."""

import re
from pathlib import Path

import yaml

from service.settings import Settings

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]


def manifest(name):
    return yaml.safe_load((ROOT / f"deploy/kubernetes/{name}.yaml").read_text())


def test_every_setting_that_they_name_exists():
    files = [ROOT / "Dockerfile", ROOT / "docs/deployment.md", *ROOT.glob("deploy/**/*.yaml")]
    named = {name for file in files for name in re.findall(r"ROADCAST_(\w+)", file.read_text())}
    assert named
    assert {name.lower() for name in named} <= Settings.model_fields.keys()


def test_compose_publishes_only_on_loopback():
    ports = [port for service in COMPOSE.values() for port in service.get("ports", [])]
    assert ports
    assert all(port.startswith("127.0.0.1:") for port in ports)
    assert "ports" not in COMPOSE["postgres"]


def test_compose_has_the_hosts_and_folders_that_monitoring_expects():
    configs = ["prometheus/prometheus.yml", "grafana/provisioning/datasources/prometheus.yml"]
    text = "".join((ROOT / "deploy" / name).read_text() for name in configs)
    for host, port in set(re.findall(r"(\w+):(\d{4})", text)) - {("localhost", "8000")}:
        assert any(published.endswith(f":{port}") for published in COMPOSE[host]["ports"])
    mounts = [mount for service in COMPOSE.values() for mount in service.get("volumes", [])]
    assert all((ROOT / "deploy" / m.split(":")[0]).is_dir() for m in mounts if m.startswith("./"))


def test_kubernetes_selectors_find_the_pods_and_probes_find_their_routes(local):
    pod = manifest("deployment")["spec"]["template"]
    labels = pod["metadata"]["labels"]
    assert manifest("service")["spec"]["selector"] == labels
    assert manifest("kustomization")["labels"] == [{"pairs": labels}]
    for name in ("deployment", "disruption-budget", "service-monitor"):
        assert manifest(name)["spec"]["selector"]["matchLabels"] == labels
    (container,) = pod["spec"]["containers"]
    assert container["ports"][0]["containerPort"] == local.settings.port
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert local.http.get(container[probe]["httpGet"]["path"]).is_success
