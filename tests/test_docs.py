"""The manual names every setting, route and command, and its links lead somewhere."""

import re
from pathlib import Path

from service.cli.main import roadcast
from service.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def test_every_setting_is_documented():
    names = {f"ROADCAST_{name.upper()}" for name in Settings.model_fields}
    assert names - set(re.findall(r"ROADCAST_\w+", MANUAL)) == set()


def test_every_command_is_documented():
    assert {name for name in roadcast.commands if f"roadcast {name}" not in MANUAL} == set()


def test_every_route_is_documented(local):
    reference = (ROOT / "docs/api.md").read_text()
    paths = {re.sub(r"\{\w+\}", "{id}", path) for path in local.get("/openapi.json")["paths"]}
    assert {path for path in paths if path not in reference} == set()


def test_links_lead_to_files():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
