import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.processes import require

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "deploy/prometheus"
ALERTMANAGER = ROOT / "deploy/alertmanager/alertmanager.yml"
GROUPS = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"]
RULES = {rule["alert"]: rule for group in GROUPS for rule in group["rules"]}


def run(tool, *arguments):
    require(shutil.which(tool), tool)
    result = subprocess.run([tool, *arguments], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_rules_fire_and_keep_silent_when_they_should():
    run("promtool", "check", "config", PROMETHEUS / "prometheus.yml")
    run("promtool", "test", "rules", PROMETHEUS / "alerts.test.yml")


def test_every_alert_has_a_case_and_a_runbook_entry():
    cases = (PROMETHEUS / "alerts.test.yml").read_text()
    runbook = (ROOT / "docs/runbook.md").read_text()
    entries = dict(re.findall(r"^### (\w+)\n\n(\w+)\.", runbook, re.MULTILINE))
    assert entries == {name: rule["labels"]["severity"].title() for name, rule in RULES.items()}
    for name, rule in RULES.items():
        assert name in cases
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"


@pytest.mark.parametrize(
    ("severity", "receiver"), [("critical", "on-call"), ("warning", "tickets"), ("info", "record")]
)
def test_each_severity_has_its_receiver(severity, receiver):
    routes = ("config", "routes", "test", f"--config.file={ALERTMANAGER}")
    assert run("amtool", *routes, f"severity={severity}").strip() == receiver


def test_inhibitions_name_real_alerts():
    for pattern in re.findall(r"Roadcast[\w.*]+", ALERTMANAGER.read_text()):
        assert any(re.fullmatch(pattern, name) for name in RULES), pattern
