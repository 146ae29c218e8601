"""The daily retrain, memory, restart, and each route."""

import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from benchmarks.results import LeftOut, Line, Result, seconds
from benchmarks.service.fleet import Fleet, array_of
from benchmarks.service.peers import seconds_per_paper_fit
from tests.support.processes import eventually, free_port, is_listening

ROTATE_IDS = """
local ids, at = {%s}, 0
request = function()
  at = at %% #ids + 1
  return wrk.format(nil, wrk.path .. "?segment_id=" .. ids[at])
end
"""


def retrain(fleet: Fleet) -> Iterator[Result]:
    """From asking to the new models serving."""
    peak, done = fleet.memory(), threading.Event()

    def watch_memory() -> None:
        nonlocal peak
        while not done.wait(1):
            peak = max(peak, fleet.memory())

    threading.Thread(target=watch_memory, daemon=True).start()
    took = seconds(partial(_retrain, fleet))
    fleet.wait_until_idle()
    done.set()
    peer = seconds_per_paper_fit() * fleet.size
    yield Result("Daily retrain", fleet.size, took, "s", "scikit-learn, one by one", peer)
    yield Result("Peak memory, trainer included", fleet.size, peak / 2**20, "MB")


def routes(fleet: Fleet, store: str = "") -> Iterator[Result]:
    http, posting, fresh = fleet.server.http, [], []
    for _ in range(3):
        fleet.wait_until_idle()
        body = array_of(fleet.next_burst())
        posting.append(seconds(lambda body=body: fleet.post(body)))
        fresh.append(posting[-1] + seconds(lambda: http.post("/predict", json={})))
    fleet.wait_until_idle()
    yield Result(f"POST /counts, one each{store}", fleet.size, 1000 * sorted(posting)[1], "ms")
    yield Result(f"From that burst to every forecast{store}", fleet.size, sorted(fresh)[1], "s")
    single = array_of(fleet.next_burst()[:1])
    fleet.next_interval -= 1
    for what, work in {
        f"POST /counts, one count{store}": lambda: fleet.post(single),
        f"GET /counts{store}": lambda: fleet.server.get("/counts", segment_id=fleet.ids[0]),
        "POST /predict, all": lambda: http.post("/predict", json={}),
        "GET /metrics": lambda: http.get("/metrics"),
        "The console's first view": lambda: [
            http.get(path) for path in ("/status", "/segments?sort=worst&limit=50")
        ],
    }.items():
        if store in what:
            yield Result(what, fleet.size, 1000 * seconds(work, repeats=5), "ms")


def predict(fleet: Fleet) -> Iterator[Line]:
    if not shutil.which("wrk"):
        yield LeftOut("GET /predict", "it needs wrk")
        return
    fleet.wait_until_idle()
    url, port = f"{fleet.server.url}/predict", free_port()
    ours = _load(url, fleet.ids).rate
    reply = fleet.server.http.get("/predict", params={"segment_id": fleet.ids[0]}).text
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.service.peers", str(port), reply]
    ) as app:
        try:
            eventually(lambda: is_listening(port))
            for path, name in (
                ("/torch", "a torch model per request"),
                ("/constant", "constant bytes"),
            ):
                peer = _load(f"http://127.0.0.1:{port}{path}", fleet.ids).rate
                yield Result(
                    "GET /predict", fleet.size, ours, "requests/s", f"FastAPI, {name}", peer
                )
        finally:
            app.terminate()
    if fleet.size >= 10_000:  # a smaller retrain is over before it can be felt
        yield from _latencies(fleet, url)


def _latencies(fleet: Fleet, url: str) -> Iterator[Result]:
    idle = _load(url, fleet.ids, connections=4)
    busy = _load(url, fleet.ids, 4, partial(_retrain, fleet))
    yield Result("GET /predict p99 in a retrain", fleet.size, busy.p99, "ms", "idle", idle.p99)
    yield Result("Slowest GET /predict in a retrain", fleet.size, busy.slowest, "ms")
    fleet.wait_until_idle()
    busy = _load(url, fleet.ids, 4, partial(_take_burst, fleet, array_of(fleet.next_burst())))
    yield Result("Slowest GET /predict in a burst", fleet.size, busy.slowest, "ms")


def restart(fleet: Fleet) -> Iterator[Result]:
    fleet.wait_until_idle()
    fleet.server.kill()
    started = time.perf_counter()
    fleet.server.start().get("/predict", segment_id=fleet.ids[-1])
    yield Result("kill -9 to first forecast", fleet.size, time.perf_counter() - started, "s")


def _retrain(fleet: Fleet) -> None:
    """Until the last segment's new model serves."""

    def version() -> int:
        return int(fleet.server.get("/predict", segment_id=fleet.ids[-1])["model"]["version"])

    before = version()
    fleet.server.post("/retrain")
    eventually(lambda: version() > before, seconds=900, every=0.05)


def _take_burst(fleet: Fleet, body: bytes) -> None:
    fleet.post(body)
    fleet.server.http.post("/predict", json={})


class _Load(NamedTuple):
    rate: float
    p99: float
    slowest: float
    """Both are in milliseconds."""


def _load(
    url: str,
    ids: list[str],
    connections: int = 16,
    during: Callable[[], object] = lambda: time.sleep(3),
) -> _Load:
    with NamedTemporaryFile(suffix=".lua") as script:
        spread = ",".join(f'"{name}"' for name in ids[:: max(len(ids) // 1000, 1)])
        Path(script.name).write_text(ROTATE_IDS % spread)
        options = ["-t1", f"-c{connections}", "-d1h", "--timeout=1m", "--latency"]
        command = ["wrk", *options, "-s", script.name, url]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
            try:
                during()
            finally:
                wrk.send_signal(signal.SIGINT)
            printed = wrk.communicate()[0]
    if "Non-2xx" in printed:
        raise RuntimeError(printed)

    def milliseconds(after: str) -> float:
        figure, unit = re.findall(after + r"\s+([\d.]+)(\w+)", printed)[0]
        return float(figure) * {"us": 0.001, "ms": 1, "s": 1000}[unit]

    rate = float(re.findall(r"Requests/sec:\s+([\d.]+)", printed)[0])
    return _Load(rate, milliseconds("99%"), milliseconds(r"Latency\s+\S+\s+\S+"))
