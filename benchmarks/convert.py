"""`roadcast convert` on a large CSV, beside polars merely reading it; and message decoding.

python -m benchmarks.convert [--rows 10000000] [--json PATH]
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import polars as pl

from service.counts import CountBatch
from service.files import counts_frame, write_table
from service.messages import CountDecoder, MessageSettings

SEGMENT_IDS = [f"detector-{number:04}" for number in range(1000)]
FIRST_INTERVAL = 1_900_000
# A child's resource usage starts from its parent's peak memory, so a small process starts it.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run([sys.executable, "-c", *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def frames(rows: int, by_segment: bool) -> Iterator[pl.DataFrame]:
    random = np.random.default_rng(0)
    for start in range(0, rows, 1_000_000):
        places = np.arange(start, min(start + 1_000_000, rows))
        if by_segment:
            segments, intervals = np.divmod(places, -(-rows // len(SEGMENT_IDS)))
        else:
            intervals, segments = np.divmod(places, len(SEGMENT_IDS))
        counts = random.poisson(100, len(places)).astype(np.float32)
        batch = CountBatch(SEGMENT_IDS, segments, FIRST_INTERVAL + intervals, counts)
        yield counts_frame(batch).cast({"count": pl.Int32})


def run(code: str, *arguments: str) -> dict[str, float]:
    """A fresh interpreter each time, so start-up and imports count on both sides."""
    printed = subprocess.check_output([sys.executable, "-c", LAUNCHER, code, *arguments])
    return dict(zip(("wall_s", "cpu_s", "peak_mb"), map(float, printed.split()), strict=True))


def time_files(rows: int) -> Iterator[dict[str, object]]:
    read = "import polars, sys; polars.read_csv(sys.argv[1], try_parse_dates={})"
    convert = "from service.cli.main import main; main()"
    with TemporaryDirectory() as folder:
        source = f"{folder}/in.csv"
        for order in ("time", "segment"):
            write_table(source, frames(rows, by_segment=order == "segment"))
            os.sync()
            for task, arguments in {
                "polars reads, times left as text": (read.format(False), source),
                "polars reads, times parsed": (read.format(True), source),
                "convert to Parquet": (convert, "convert", source, "--out", f"{folder}/o.parquet"),
                "convert to CSV": (convert, "convert", source, "--out", f"{folder}/o.csv"),
            }.items():
                yield {"sorted_by": order, "task": task, **run(*arguments)}


def time_messages() -> Iterator[dict[str, object]]:
    decoder = CountDecoder(MessageSettings(), None)
    stamp = "2027-01-04T08:15:00+01:00"
    messages = [{"segment_id": f"A{n}", "timestamp": stamp, "count": n % 300} for n in range(5000)]
    clean = [json.dumps(message).encode() for message in messages]
    dirty = [b"{" if number % 100 == 0 else record for number, record in enumerate(clean)]
    lanes = [json.dumps(message | {"lane": 1}).encode() for message in messages]
    body = json.dumps(messages).encode()
    tasks: dict[str, Callable[[], object]] = {
        "json.loads alone": lambda: list(map(json.loads, clean)),
        "clean records": lambda: decoder.decode_records(clean),
        "records, 1% broken": lambda: decoder.decode_records(dirty),
        "clean request": lambda: decoder.decode_request(body),
        "records by lane": lambda: decoder.decode_records(lanes),
    }
    for task, decode in tasks.items():
        started = time.process_time()
        for _ in range(20):
            decode()
        each = (time.process_time() - started) / (20 * len(messages))
        yield {"task": task, "microseconds_each": each * 1e6}


@click.command()
@click.option("--rows", default=10_000_000, show_default=True)
@click.option("--json", "json_path", type=click.Path(path_type=Path))
def main(rows: int, json_path: Path | None) -> None:
    results = {"files": list(time_files(rows)), "messages": list(time_messages())}
    with pl.Config(float_precision=2, fmt_str_lengths=40, tbl_hide_dataframe_shape=True):
        for table in results.values():
            print(pl.DataFrame(table))
    if json_path:
        json_path.write_text(json.dumps({"rows": rows, **results}, indent=2))


if __name__ == "__main__":
    main()
