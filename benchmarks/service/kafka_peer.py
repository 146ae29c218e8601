"""A plain kafka-python loop, which prints how many records it read in a second."""

import gc
import json
import pickle
import time
from collections import defaultdict
from pathlib import Path

import click
from kafka import KafkaConsumer
from river.time_series import HoltWinters

LONGEST_SECONDS = 30
"""A slower loop is rated on what it has read by then."""


@click.command(help=__doc__)
@click.argument("address")
@click.argument("topic")
@click.argument("total", type=int)
@click.option("--state", type=Path, help="Keep a model per segment, and save them all here.")
@click.option("--commit-seconds", default=0.0)
def main(address: str, topic: str, total: int, state: Path | None, commit_seconds: float) -> None:
    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=address,
        group_id=f"peer-{time.time()}",
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        max_poll_records=20_000,
    )
    models: dict[str, HoltWinters] = defaultdict(
        lambda: HoltWinters(alpha=0.3, beta=0.01, gamma=0.3, seasonality=96)
    )
    gc.freeze()  # as the service does
    gc.set_threshold(50_000)
    while not (polled := consumer.poll(10_000, max_records=1)):
        pass
    started = committed_at = time.perf_counter()
    seen, is_done = 0, False
    while not is_done:
        for records in polled.values():
            seen += len(records)
            for record in records if state else ():
                message = json.loads(record.value)
                models[message["segment_id"]].learn_one(message["count"])
        now = time.perf_counter()
        is_done = seen >= total or now - started > LONGEST_SECONDS
        if is_done or now - committed_at > commit_seconds:
            if state:
                state.write_bytes(pickle.dumps(dict(models)))
            consumer.commit()
            committed_at = time.perf_counter()
        polled = {} if is_done else consumer.poll(1000)
    for model in models.values():
        if model._initialized:
            model.forecast(8)
    click.echo(seen / (time.perf_counter() - started))
    consumer.close()


if __name__ == "__main__":
    main()
