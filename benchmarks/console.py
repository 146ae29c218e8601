"""How long the console's requests and views take on a large fleet.

The service runs in this process, with 18 hours of counts and made-up scores. What a request costs
depends on the size of the fleet and not on its figures.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from benchmarks.results import LeftOut, Line, Result, seconds
from benchmarks.running import timing
from service import operations
from service.counts import CountBatch
from service.intake import write_counts
from sim.counts import Traffic
from tests.support.browser import CHROMIUM, chromium, listening
from tests.support.counts import MONDAY, START
from tests.support.local import LocalService

FAULTY_SHARE = 0.02


def fill(local: LocalService, segments: int) -> str:
    """Returns one segment's id."""
    service, traffic, rng = local.service, Traffic(segments, 0), np.random.default_rng(0)
    places = rng.normal((9, 49), 0.3, (segments, 2)).tolist()
    registrations = [
        operations.Registration(name, {"longitude": x, "latitude": y})
        for name, (x, y) in zip(traffic.segment_ids, places, strict=True)
    ]
    operations.register(service, registrations, "benchmark")
    counts = traffic.day(MONDAY)[:, 60:]
    counts = np.hstack([counts, traffic.day(MONDAY + 1)[:, :36]])
    counts[rng.random(segments) < FAULTY_SHARE, -8:] = np.nan
    with service.store.write() as transaction:
        batch = CountBatch.from_grid(traffic.segment_ids, START + 60, counts)
        write_counts(transaction, service.register, [batch], local.now)
    service.sync()
    totals = service.fleet.scores.records["totals"]
    totals[:] = rng.uniform(80, 100, totals.shape)
    service.fleet.models.table.records["retrains"] = 1
    local.publish()
    return traffic.segment_ids[0]


def requests(local: LocalService, segment_id: str) -> Iterator[tuple[str, float]]:
    def get(path: str) -> None:
        local.http.get(path).raise_for_status()

    local.get("/usual", segment_id=segment_id)  # loads the kernels
    local.get("/status")
    yield "GET /map, the first time in a day", seconds(partial(get, "/map"))
    queries = ("sort=worst", "sort=segment_id", "sort=mae", "search=12", "state=faulty")
    listings = [f"/segments?limit=25&{query}" for query in queries]
    for path in ("/map", "/status", "/faults.csv", *listings):
        yield f"GET {path}", seconds(partial(get, path))


def views(local: LocalService, segment_id: str) -> Iterator[tuple[str, float]]:
    with listening(local.service) as url, chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(120_000)

        def visit(address: str, drawn: str) -> None:
            page.goto(f"{url}/#/{address}")
            page.wait_for_selector(drawn)

        def pan() -> None:
            page.locator("canvas").press("ArrowLeft")
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

        for what, work in {
            "the fleet's table": lambda: visit("", "tbody a"),
            "a segment": lambda: visit(f"segment/{segment_id}", ".tall .xtick"),
            "the map": lambda: visit("map", "aside a"),
            "a pan of the map": pan,
        }.items():
            yield f"The console in Chromium: {what}", seconds(work)


@timing
@click.option("--segments", default=50_000)
def main(segments: int) -> Iterator[Line]:
    with TemporaryDirectory() as folder, LocalService(Path(folder)) as local:
        segment_id = fill(local, segments)
        for part in (requests, views) if CHROMIUM else (requests,):
            for what, took in part(local, segment_id):
                yield Result(what, segments, 1000 * took, "ms")
    if not CHROMIUM:
        yield LeftOut("The console's views", "it needs chromium")


if __name__ == "__main__":
    main()
