"""What an engineer would write in an afternoon instead."""

import sys
import time
import warnings

import numpy as np
import torch
import uvicorn
from fastapi import FastAPI, Response
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from benchmarks.service.fleet import SEED
from sim.counts import Traffic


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
