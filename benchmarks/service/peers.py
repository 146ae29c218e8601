"""What an engineer would write in an afternoon instead."""

import json
import pickle
import sys
import time
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
import uvicorn
from fastapi import FastAPI, Response
from kafka import KafkaConsumer
from numpy.lib.stride_tricks import sliding_window_view
from river.time_series import HoltWinters
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from benchmarks.service.fleet import SEED
from sim.counts import Traffic

COMMIT_SECONDS = 5
"""Kafka's own default. Saving every model after each poll would flatter Roadcast."""


def seconds_per_paper_fit(sample: int = 40) -> float:
    """The 8-5-5-8 network on ten days, warm-started from the day before, on one core."""
    traffic = Traffic(sample, SEED)
    counts = np.concatenate([traffic.day(day) for day in range(20_000, 20_011)], axis=1)
    total = 0.0
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        for seed, row in enumerate(counts.astype(float)):
            network = MLPRegressor(
                hidden_layer_sizes=(5, 5), solver="lbfgs", warm_start=True, random_state=seed
            )
            for window in (row[:-96], row[96:]):
                started = time.perf_counter()
                examples = sliding_window_view(window, 16)
                network.fit(examples[:, :8], examples[:, 8:])
            total += time.perf_counter() - started
    return total / sample


def consume(address: str, topic: str, total: int, state: Path | None) -> float:
    """Records a second, from the first poll. With no `state` file the consumer does nothing."""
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
    polled = consumer.poll(10_000, max_records=1)
    while not polled:
        polled = consumer.poll(10_000, max_records=1)
    started = committed_at = time.perf_counter()
    seen = 0
    while True:
        for records in polled.values():
            seen += len(records)
            for record in records if state else ():
                message = json.loads(record.value)
                models[message["segment_id"]].learn_one(message["count"])
        if seen >= total or time.perf_counter() - committed_at > COMMIT_SECONDS:
            if state:
                state.write_bytes(pickle.dumps(dict(models)))
            consumer.commit()
            committed_at = time.perf_counter()
        if seen >= total:
            break
        polled = consumer.poll(1000)
    for model in models.values():
        if model._initialized:
            model.forecast(8)
    rate = total / (time.perf_counter() - started)
    consumer.close()
    return rate


def plain_app(reply: bytes) -> FastAPI:
    app = FastAPI()
    layers = [torch.nn.Linear(8, 5), torch.nn.ReLU(), torch.nn.Linear(5, 5), torch.nn.ReLU()]
    model, recent = torch.nn.Sequential(*layers, torch.nn.Linear(5, 8)), [100.0] * 8
    torch.set_num_threads(1)

    @app.get("/constant")
    async def constant(segment_id: str) -> Response:
        return Response(reply, media_type="application/json")

    @app.get("/torch")
    async def with_model(segment_id: str) -> dict[str, object]:
        with torch.inference_mode():
            return {"segment_id": segment_id, "forecast": model(torch.tensor(recent)).tolist()}

    return app


if __name__ == "__main__":
    port, reply = sys.argv[1:]
    uvicorn.run(plain_app(reply.encode()), port=int(port), access_log=False, log_level="warning")
