"""`roadcast convert` on a large CSV, beside polars merely reading it; and message decoding."""

import json
import os
import time
from collections.abc import Callable, Iterator
from tempfile import TemporaryDirectory

import click
import numpy as np
import polars as pl

from benchmarks.cost import python
from benchmarks.results import Result, seconds
from benchmarks.running import timing
from service.counts import CountBatch
from service.files import counts_frame, write_table
from service.messages import CountDecoder, MessageSettings

SEGMENT_IDS = [f"detector-{number:04}" for number in range(1000)]
FIRST_INTERVAL = 1_900_000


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


def time_files(rows: int, order: str) -> Iterator[Result]:
    """Each side is a fresh process, so start-up and imports count on both."""
    read = "import polars, sys; polars.read_csv(sys.argv[1], try_parse_dates={})"
    with TemporaryDirectory() as folder:
        source = f"{folder}/in.csv"
        write_table(source, frames(rows, by_segment=order == "segment"))
        os.sync()
        as_text, parsed = (python("-c", read.format(parse), source) for parse in (False, True))
        to_parquet, to_csv = (
            python("-m", "service", "convert", source, "--out", f"{folder}/out.{kind}")
            for kind in ("parquet", "csv")
        )
    what, parsing = f"roadcast convert, a CSV in {order} order", "polars reading it, times parsed"
    for name, *figures in (
        ("to Parquet", to_parquet.seconds, "s", parsing, parsed.seconds),
        ("to Parquet", to_parquet.seconds, "s", "polars, times left as text", as_text.seconds),
        ("to CSV", to_csv.seconds, "s", parsing, parsed.seconds),
        ("peak memory", max(to_parquet.peak_mb, to_csv.peak_mb), "MB", parsing, parsed.peak_mb),
    ):
        yield Result(f"{what}, {name}", rows, *figures, size_in="rows")


def time_messages() -> Iterator[Result]:
    decoder = CountDecoder(MessageSettings(), None)
    stamp = "2027-01-04T08:15:00+01:00"
    messages = [{"segment_id": f"A{n}", "timestamp": stamp, "count": n % 300} for n in range(5000)]
    clean = [json.dumps(message).encode() for message in messages]
    dirty = [b"{" if number % 100 == 0 else record for number, record in enumerate(clean)]
    lanes = [json.dumps(message | {"lane": 1}).encode() for message in messages]
    body = json.dumps(messages).encode()

    def each(decode: Callable[[], object]) -> float:
        return 1e6 * seconds(decode, repeats=20, clock=time.process_time) / len(messages)

    peer = "json.loads alone", each(lambda: list(map(json.loads, clean)))
    for what, decode in {
        "a clean record": lambda: decoder.decode_records(clean),
        "a record, with 1% broken": lambda: decoder.decode_records(dirty),
        "a count in a request": lambda: decoder.decode_request(body),
        "a lane's record": lambda: decoder.decode_records(lanes),
    }.items():
        yield Result(f"Decoding {what}", len(messages), each(decode), "CPU µs", *peer, "messages")


@timing
@click.option("--rows", default=10_000_000)
def main(rows: int) -> Iterator[Result]:
    for order in ("time", "segment"):
        yield from time_files(rows, order)
    yield from time_messages()


if __name__ == "__main__":
    main()
