"""Incident risk beside Gamma-Poisson and one pooled Hawkes process: time, memory and accuracy.

The simulated fleet is a street grid whose risk runs along corridors. With ROADCAST_REFERENCE_DATA
set, MathOverflow is timed too. Each fit is scored on the last tenth of the time, held out.
"""

import argparse
import json
import os
import resource
import sys
import time
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from rich.table import Table

from learners.communities.graph import adjacency
from learners.hawkes.predictors import standard_error
from learners.hawkes.process import simulate
from service.experiments.harmless.methods import METHODS, Problem
from service.experiments.harmless.real import as_sequences
from service.files import ReadOptions
from service.incidents.files import read_incident_files, read_links_file

DAYS = 1096
FITTED_PART = 0.9


def street_grid(segments, events):
    """`events` is about how many fall in the fitted part."""
    rng, width = np.random.default_rng(0), int(segments**0.5)
    rows = np.arange(segments)
    links = np.concatenate([np.c_[rows[:-step], rows[step:]] for step in (1, width)])
    rates = rng.gamma(3, 1, segments) * np.where(rows // width % 12 < 3, 5, 1)
    branching = rng.uniform(0.05, 0.35, segments)
    rates *= events / (rates.sum() * DAYS * FITTED_PART)
    parameters = np.c_[rates * (1 - branching), branching, rng.uniform(0.2, 2, segments)]
    return simulate(parameters, DAYS, rng), adjacency(links, segments)


def mathoverflow(folder):
    events = read_incident_files([folder / "mathoverflow.events.csv"], ReadOptions())
    return as_sequences(events, read_links_file(folder / "mathoverflow.links.csv"))


def measure(name, sequences, graph):
    past = sequences.until(sequences.start + FITTED_PART * sequences.span)
    yardstick = None
    for method in ("gamma_poisson", "mle_com", "harmless"):
        wall, cpu = time.perf_counter(), time.process_time()
        predictor = METHODS[method](Problem(past, graph, communities=1, seed=0))
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        scores = predictor.log_density(sequences, past.end, sequences.end)
        yardstick = scores if yardstick is None else yardstick
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        yield {
            "data": name,
            "segments": len(past),
            "events": len(past.times),
            "method": method,
            "seconds": round(wall, 2),
            "cpu_seconds": round(cpu, 2),
            "process_peak_mb": peak >> (20 if sys.platform == "darwin" else 10),
            "gain_per_site": round((scores - yardstick).mean(), 4),
            "gain_se": round(standard_error(scores - yardstick), 4),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=50_000)
    parser.add_argument("--events", type=int, default=500_000)
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    torch.set_num_threads(1)
    list(measure("compiling", *street_grid(4, 20)))

    results = []
    if folder := os.environ.get("ROADCAST_REFERENCE_DATA"):
        results += measure("mathoverflow", *mathoverflow(Path(folder) / "events"))
    results += measure("street grid", *street_grid(options.segments, options.events))
    table = Table(*results[0], box=None)
    for result in results:
        table.add_row(*map(str, result.values()))
    Console(width=130).print(table)
    if options.json:
        options.json.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
