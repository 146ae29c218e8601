"""How long the console's requests and views take on a large fleet.

The service runs in this process, with 18 hours of counts and made-up scores. What a request costs
depends on the size of the fleet and not on its figures.
"""

import json
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from service import operations
from service.counts import CountBatch
from service.intake import write_counts
from sim.counts import Traffic
from tests.support.browser import chromium, listening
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


def measure(segments: int) -> dict[str, dict[str, float]]:
    figures = {}

    def record(what: str, work: Callable[[], object]) -> None:
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        figures[what] = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}

    with TemporaryDirectory() as folder, LocalService(Path(folder)) as local:
        name = fill(local, segments)
        local.get("/usual", segment_id=name)  # loads the kernels
        local.get("/status")
        record("GET /map, the first time in a day", lambda: local.http.get("/map"))
        for path in ("/map", "/status", "/faults.csv"):
            record(f"GET {path}", lambda path=path: local.http.get(path).raise_for_status())
        for query in ("sort=worst", "sort=segment_id", "sort=mae", "search=12", "state=faulty"):
            path = f"/segments?limit=25&{query}"
            record(f"GET /segments?{query}", lambda p=path: local.http.get(p).raise_for_status())

        with listening(local.service) as url, chromium() as browser:
            page = browser.new_page()
            page.set_default_timeout(120_000)

            def visit(address: str, drawn: str) -> None:
                page.goto(f"{url}/#/{address}")
                page.wait_for_selector(drawn)

            record("Chromium: the fleet's table", lambda: visit("", "tbody a"))
            record("Chromium: a segment", lambda: visit(f"segment/{name}", ".tall .xtick"))
            record("Chromium: the map", lambda: visit("map", "aside a"))
            frame = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
            pan = page.locator("canvas").press
            record("Chromium: a pan of it", lambda: (pan("ArrowLeft"), page.evaluate(frame)))
    return figures


@click.command(help=__doc__)
@click.option("--segments", default=50_000, show_default=True)
@click.option("--json", "json_path", type=Path)
def main(segments: int, json_path: Path | None) -> None:
    figures = measure(segments)
    click.echo(f"{f'Seconds, with {segments:,} segments':40}{'wall':>8}{'service CPU':>13}")
    for what, taken in figures.items():
        click.echo(f"{what:40}{taken['wall']:8.2f}{taken['cpu']:13.2f}")
    if json_path:
        json_path.write_text(json.dumps({"segments": segments, "seconds": figures}, indent=2))


if __name__ == "__main__":
    main()
