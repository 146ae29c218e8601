"""The console when there is little to show, or something is wrong."""

import json
import re
from contextlib import contextmanager

import numpy as np
from playwright.sync_api import expect

from service.calendar import interval_at
from tests.support.browser import listening, tile, traces
from tests.support.counts import START
from tests.support.local import LocalService
from tests.support.processes import free_port

CLOCKS_GO_BACK = interval_at(1_761_440_400)
"""2025-10-26 01:00 UTC, when 03:00 became 02:00 in Berlin."""


@contextmanager
def served(folder, **settings):
    with LocalService(folder, **settings) as local, listening(local.service) as url:
        yield local, url


def test_an_empty_service_shows_a_count_to_send_and_then_fills_in(page, tmp_path):
    with served(tmp_path) as (local, url):
        page.clock.set_fixed_time(local.now)
        page.goto(url)
        command = page.locator("pre").first.inner_text()
        assert command.startswith(f"curl {url}/counts")

        assert local.post("/counts", json.loads(re.search(r"-d '(.*)'", command)[1]))["accepted"]
        expect(page.get_by_role("link", name="A12-N")).to_be_visible()
        expect(page.get_by_text("No counts yet")).to_be_hidden()

        page.get_by_role("link", name="Map").click()
        expect(page.get_by_text("No segment has coordinates")).to_be_visible()
        example = re.search(r"-d '(.*)'", page.locator("pre").inner_text())[1]
        local.put("/segments", json.loads(example))
        page.reload()
        expect(page.locator("canvas")).to_be_visible()


def test_wrong_addresses_say_so(page, tmp_path):
    with served(tmp_path) as (_, url):
        for address, message in {
            "segment/nowhere": "There is no segment “nowhere”",
            "segment/100%": "There is no segment “100%”",
            "segment/": "There is no segment “”",
            "elsewhere": "There is no such page",
        }.items():
            page.goto(f"{url}/#/{address}")
            expect(page.get_by_text(message)).to_be_visible()


def test_an_outage_is_shown_and_recovered_from(page, local):
    port = free_port()
    local.send(["A"], np.full((1, 4), 20.0))
    with listening(local.service, port) as url:
        page.goto(url)
        page.get_by_role("link", name="A", exact=True).focus()
    expect(page.get_by_text("The service is not answering")).to_be_visible()

    local.send(["A", "B"], np.full((2, 5), 21.0))
    local.now += 3 * 3600
    with listening(local.service, port):
        expect(page.get_by_text("No new counts for 3 h")).to_be_visible()
        expect(page.get_by_text("The service is not answering")).to_be_hidden()
        expect(page.get_by_role("link", name="B", exact=True)).to_be_visible()
        expect(page.get_by_role("link", name="A", exact=True)).to_be_focused()


def test_a_read_token_opens_the_console_but_changes_nothing(page, tmp_path):
    writer, reader = "w" * 32, "r" * 32
    with served(tmp_path, api_token=writer, read_tokens={"wall": reader}) as (local, url):
        local.http.headers["Authorization"] = f"Bearer {writer}"
        local.send(["A"], np.full((1, 4), 20.0))
        page.goto(f"{url}/#/segment/A")
        page.get_by_role("button", name="Enter a token").click()
        page.get_by_label("API token").fill(reader)
        page.keyboard.press("Enter")

        page.get_by_role("button", name="Repair model").click()
        expect(page.get_by_text("Nothing was changed")).to_contain_text("may only read")


def test_times_are_the_roads_own_even_when_an_hour_repeats(page, tmp_path):
    with served(tmp_path, timezone="Europe/Berlin") as (local, url):
        local.send(["A"], np.arange(10.0, 22.0)[None], CLOCKS_GO_BACK - 4)
        page.goto(f"{url}/#/segment/A")

        counts = traces(page)["Count"]
        assert (counts["Sun 26 Oct 02:00 CEST"], counts["Sun 26 Oct 02:00 CET"]) == (10, 14)
        expect(page.locator("#pulse")).to_have_text("Counts up to Sun 26 Oct 2025, 04:00 CET")

        page.get_by_role("button", name="Exclude a period").click()
        page.get_by_label("Reason").fill("Roadworks")
        page.keyboard.press("Enter")
        expect(page.get_by_text("The period is excluded")).to_be_visible()
        (period,) = local.get("/exclusions")["exclusions"]
        assert (period["start"], period["end"]) == ("2025-10-26T02:00:00Z", "2025-10-26T03:00:00Z")


def test_past_forecasts_are_drawn_as_issued_at_the_time_they_were_for(page, tmp_path):
    with served(tmp_path) as (local, url):
        said = []
        for at, count in enumerate([30.0, 42, 51, 47, 66, 58]):
            local.send(["A"], np.array([[count]]), START + at)
            local.publish()
            said.append(local.predict("A")["forecast"][3]["count"])
        page.goto(f"{url}/#/segment/A")

        expected = {"Mon 6 Jan 01:00 UTC": said[0], "Mon 6 Jan 01:15 UTC": said[1]}
        assert traces(page)["Forecast 1 h ahead"] == expected
        expect(page.get_by_text("No forecasts were issued for 4 of these 6 counts")).to_be_visible()

        local.http.delete("/segments/A")
        expect(tile(page, "Next 15 minutes")).to_have_text("–")
        expect(page.get_by_role("button", name="Repair model")).to_be_hidden()


def test_ids_that_a_browser_would_tidy_out_of_a_path_still_open(page, tmp_path):
    with served(tmp_path) as (local, url):
        local.send([".", ".."], np.array([[20.0], [300.0]]))
        for segment_id, count in ((".", 20), ("..", 300)):
            page.goto(f"{url}/#/segment/{segment_id}")
            expect(page.locator("h1")).to_have_text(segment_id)
            assert list(traces(page)["Count"].values()) == [count]
