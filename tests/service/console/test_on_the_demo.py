"""Each view, against `roadcast demo`. At real speed the town stands still while the tests look."""

import csv
import re
from datetime import datetime
from urllib.parse import quote

import numpy as np
import pytest
from playwright.sync_api import expect

from service.calendar import interval_of
from tests.support.browser import MARKUP, assert_fits, assert_markup_is_inert, tile, traces
from tests.support.counts import messages
from tests.support.processes import Server, eventually

TOKEN = "a-long-enough-token-for-the-tests"
BRIDGE = "Town-Bridge-E"


@pytest.fixture(scope="module")
def demo(browser, tmp_path_factory):
    """The town, and beside it a detector that is named in markup and has stuck."""
    with Server(tmp_path_factory.mktemp("demo"), ("demo", "--speed", "1"), api_token=TOKEN) as town:
        town.http.headers["Authorization"] = f"Bearer {TOKEN}"
        eventually(lambda: "Console" in town.log, every=1)
        now = interval_of(datetime.fromisoformat(town.get("/status")["stream_time"]))
        counts = np.random.default_rng(0).poisson(90, (1, 192)).astype(float)
        counts[:, -24:] = 77
        town.post("/counts", messages([MARKUP], counts, now - 191))
        place = {"segment_id": MARKUP, "longitude": 9.0, "latitude": 49.0, "road_class": MARKUP}
        town.http.put("/segments", json={"segments": [place]}).raise_for_status()
        eventually(lambda: town.get("/status")["caught_up"], seconds=900, every=1)
        eventually(lambda: town.get("/status")["sensors"]["stuck"])
        yield town


def segment_url(demo, segment_id):
    return f"{demo.url}/#/segment/{quote(segment_id, safe='')}"


def listed(page):
    return page.get_by_role("region", name="Segments").locator("tbody tr td:first-child")


def point_at(page, demo, road):
    """Move the mouse to the middle of a road, which the map has fitted with equal margins."""
    roads = demo.get("/map/roads")
    ends = np.reshape(roads["ends"], (-1, 2, 2)) * [np.cos(np.radians(roads["ends"][0][1])), -1]
    low, high = ends.min((0, 1)), ends.max((0, 1))
    box = page.locator("canvas").bounding_box()
    size = np.array([box["width"], box["height"]])
    offset = ends[roads["segment_id"].index(road)].mean(0) - (low + high) / 2
    x, y = [box["x"], box["y"]] + size / 2 + offset * ((size - 56) / (high - low)).min()
    page.mouse.move(x, y + 3)  # eastbound traffic keeps to the south side


def test_the_fleet_shows_the_services_figures_with_the_fault_first(demo, page):
    page.goto(demo.url)
    status = demo.get("/status")
    faulty = status["segments"] - status["sensors"]["ok"]

    expect(page.locator("h1:visible")).to_contain_text(f"287 segments, with {faulty} faulty sensor")
    shown = float(tile(page, "Mean error, in vehicles").inner_text())
    assert shown == pytest.approx(status["overall"]["errors"]["served"]["mae"], abs=0.051)
    expect(page.locator(".chart .trace")).to_have_count(3)
    expect(page.get_by_role("list", name="Decisions")).to_contain_text("Retrained")
    worst = demo.get("/segments", sort="worst", limit=25)["segments"]
    expect(listed(page)).to_have_text([segment["segment_id"] for segment in worst])
    assert MARKUP in listed(page).all_inner_texts()[:faulty]
    assert_markup_is_inert(page)


def test_the_table_is_searched_sorted_and_paged_by_keyboard_and_survives_a_reload(demo, page):
    page.goto(demo.url)
    page.get_by_role("button", name="Next").press("Enter")
    expect(page.get_by_text("26–50 of 287")).to_be_visible()

    page.get_by_label("Search by id").press_sequentially("bridge-e")
    page.get_by_role("button", name="Segment", exact=True).press("Enter")
    bridges = ["North-Bridge-E", "South-Bridge-E", "Town-Bridge-E"]
    expect(listed(page)).to_have_text(bridges)
    page.keyboard.press("Enter")
    expect(listed(page)).to_have_text(bridges[::-1])
    page.reload()
    expect(listed(page)).to_have_text(bridges[::-1])

    page.get_by_label("Search by id").fill("<i>no such road")
    expect(page.get_by_text("No id here contains “<i>no such road”.")).to_be_visible()


def test_the_faulty_sensors_download(demo, page):
    page.goto(demo.url)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download faults").click()
    with download.value.path().open(encoding="utf-8") as file:
        assert {line["segment_id"]: line["fault"] for line in csv.DictReader(file)}[
            MARKUP
        ] == "stuck"


def test_a_segment_shows_its_forecast_and_admits_that_history_had_none(demo, page):
    page.goto(segment_url(demo, BRIDGE))
    drawn = traces(page)

    forecast = demo.get("/predict", segment_id=BRIDGE)["forecast"]
    assert list(drawn["Forecast"].values()) == [step["count"] for step in forecast]
    assert [*drawn["Count"].values(), *drawn["Masked"].values()] == demo.stored(BRIDGE)[-97:]
    assert len(drawn["Usual"]) == 97 + 8
    expect(page.get_by_text("No forecasts were issued")).to_be_visible()
    expect(page.get_by_role("region", name="Retrains and repairs")).to_contain_text("Retrained")

    page.get_by_label("Week").check()
    eventually(lambda: len(traces(page)["Usual"]) == 7 * 96 + 9)


def test_an_alerts_link_opens_a_segment_named_in_markup(demo, page):
    page.goto(segment_url(demo, MARKUP))

    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page).to_have_title(f"{MARKUP} · Roadcast")
    expect(tile(page, "Sensor")).to_have_text("Stuck")
    assert set(traces(page)["Masked"].values()) == {77}
    expect(page.get_by_text("Masked as a sensor fault")).to_be_visible()
    assert_markup_is_inert(page)


def test_a_repair_asks_for_the_token_and_its_outcome_appears_by_itself(demo, page):
    page.goto(segment_url(demo, "North-Bridge-E"))
    page.get_by_role("button", name="Repair model").click()
    page.get_by_label("API token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("That token was not accepted.")).to_be_visible()
    assert "asked for a repair" not in demo.http.get("/events").text

    page.get_by_label("API token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_text("A repair is queued")).to_be_visible()
    outcome = page.get_by_role("listitem").filter(has_text="did best on held-out counts")
    expect(outcome.first).to_contain_text("By api_token")


def test_a_period_is_excluded_and_restored(demo, page):
    page.goto(segment_url(demo, MARKUP))
    page.get_by_role("button", name="Exclude a period").click()
    page.get_by_label("Reason").fill(MARKUP)
    page.keyboard.press("Enter")
    page.get_by_label("API token").fill(TOKEN)
    page.keyboard.press("Enter")

    periods = page.get_by_role("region", name="Exclusions and closures")
    expect(periods).to_contain_text(MARKUP)
    expect(page.get_by_text("Excluded or closed")).to_be_visible()
    flags = [count["flag"] for count in demo.get("/counts", segment_id=MARKUP)["counts"]]
    assert flags[-5:] == ["stuck", *["excluded"] * 4]
    assert_markup_is_inert(page)

    periods.get_by_role("button", name="Cancel").click()
    expect(periods).to_contain_text("None.")
    assert demo.get("/exclusions")["exclusions"] == []


def test_the_map_is_coloured_three_ways_and_leads_to_a_segment(demo, page):
    page.goto(f"{demo.url}/#/map")
    pictures = set()
    for layer, key in (
        ("Against usual", "Within"),
        ("Incident risk", "mean"),
        ("Health", "Faulty"),
    ):
        page.get_by_label(layer).check()
        expect(page.locator(".legend")).to_contain_text(key)
        pictures.add(page.locator("canvas").evaluate("canvas => canvas.toDataURL()"))
    assert len(pictures) == 3
    expect(page.locator("aside").get_by_role("row").filter(has_text=MARKUP)).to_contain_text(
        "stuck"
    )
    assert_markup_is_inert(page)

    page.locator("canvas").press("+")
    eventually(lambda: page.locator("canvas").evaluate("c => c.toDataURL()") not in pictures)
    page.get_by_role("button", name="Fit the map").click()
    eventually(lambda: page.locator("canvas").evaluate("c => c.toDataURL()") in pictures)
    point_at(page, demo, BRIDGE)
    expect(page.locator(".tip b")).to_have_text(BRIDGE)
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("h1")).to_have_text(BRIDGE)


def test_closing_a_bridge_sends_its_traffic_over_the_others(demo, page):
    page.goto(f"{demo.url}/#/map?by=closing")
    expect(page.locator(".legend")).to_contain_text("Closed")
    point_at(page, demo, BRIDGE)
    page.mouse.down()
    page.mouse.up()

    expect(page.locator(".chip")).to_have_count(2)
    other_bridges = page.locator("aside tr", has_text=re.compile("(North|South)-Bridge"))
    expect(other_bridges.first).to_contain_text("+")

    page.get_by_role("button", name="Open Town-Bridge-W").click()
    page.get_by_label("Both directions").uncheck()
    page.get_by_label("Road to close").fill("North-Bridge-E")
    page.keyboard.press("Enter")
    page.reload()
    expect(page.locator(".chip")).to_have_text([f"{BRIDGE} ×", "North-Bridge-E ×"])


def test_every_view_fits_a_phone(demo, page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    views = {demo.url: "tbody a", f"{demo.url}/#/map?by=health": "aside a"}
    for url, drawn in (views | {segment_url(demo, MARKUP): ".chart.tall .xtick"}).items():
        page.goto(url)
        page.wait_for_selector(drawn)
        assert_fits(page)
