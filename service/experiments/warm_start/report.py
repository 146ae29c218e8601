"""The study's results as the paper's tables and figures, and its findings put to the test."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from rich.table import Table

from learners.arrays import Floats
from learners.paper_network import Optimiser
from service.experiments.warm_start.study import (
    BAD,
    CLEAN,
    DEFAULT_SETTING,
    GOOD,
    MISSING,
    OUTLIERS,
    RANDOM,
    WARM,
    Results,
    Runs,
)

AllResults = Mapping[Optimiser, Results]
_STATISTICS = ("mean", "sd", "min", "max")
_CLEAR_GAP = 1.05
"""One error must be this many times another for a finding to call it worse."""


def tables(results: AllResults) -> dict[str, dict[str, dict[str, float]]]:
    """Validation RMSE over the seeds, by table and row."""
    lbfgs, adam = results[Optimiser.LBFGS], results[Optimiser.ADAM]
    runs: dict[str, Runs] = {
        "Table 1: a good warm start against random weights": {
            f"{optimiser}, {start}": of_one.from_good[start]
            for optimiser, of_one in results.items()
            for start in (WARM, RANDOM)
        },
        "Table 2: recovering a bad model, L-BFGS": lbfgs.from_bad,
        "Table 3: recovering a bad model, Adam": adam.from_bad,
        "Table 4: disturbing a good model, L-BFGS": lbfgs.from_good,
        "Random weights on spoilt data": {
            f"{optimiser}, {data}": errors
            for optimiser, of_one in results.items()
            for data, errors in of_one.first_day.items()
        },
        "The last day of recovery": {
            f"{optimiser}, {treatment}": errors[-1]
            for optimiser, of_one in results.items()
            for treatment, errors in of_one.recovery.items()
        },
    }
    return {
        title: {name: _statistics(errors) for name, errors in rows.items()}
        for title, rows in runs.items()
    }


def findings(results: AllResults) -> dict[str, dict[str, bool]]:
    """Whether each of the paper's findings holds on these runs, by optimiser."""
    verdicts: dict[str, dict[str, bool]] = {}
    for optimiser, of_one in results.items():
        for finding, (better, worse) in _comparisons(of_one).items():
            holds = bool(worse.mean() > _CLEAR_GAP * better.mean())
            verdicts.setdefault(finding, {})[optimiser] = holds
    return verdicts


def _comparisons(results: Results) -> dict[str, tuple[Floats, Floats]]:
    first, later = results.first_day, results.recovery
    good, bad = results.from_good, results.from_bad
    return {
        "A good warm start beats random weights": (good[WARM], good[RANDOM]),
        "Missing counts make random starts worse": (first[CLEAN], first[MISSING]),
        "Outliers make random starts worse": (first[CLEAN], first[OUTLIERS]),
        "A bad warm start is still bad on the last day": (later[GOOD][-1], later[BAD][-1]),
        "Shrink-perturb rescues a bad model": (bad[DEFAULT_SETTING], bad[WARM]),
        "Random weights rescue a bad model": (bad[RANDOM], bad[WARM]),
        "Shrink-perturb harms a good model": (good[WARM], good[DEFAULT_SETTING]),
    }


def printable(results: AllResults) -> Iterator[Table]:
    for title, rows in tables(results).items():
        table = Table("RMSE", *_STATISTICS, title=title)
        for name, figures in rows.items():
            table.add_row(name, *(f"{figure:7.2f}" for figure in figures.values()))
        yield table
    table = Table("Finding", *results, title="Do the paper's findings hold, by 5% or more?")
    for finding, verdicts in findings(results).items():
        table.add_row(finding, *("yes" if holds else "no" for holds in verdicts.values()))
    yield table


def plot(results: AllResults, path: Path) -> None:
    figure = Figure(figsize=(15, 8), layout="constrained")
    for (optimiser, of_one), row in zip(results.items(), figure.subplots(2, 3), strict=True):
        starts = {start: of_one.from_good[start] for start in (WARM, RANDOM)}
        for axes, title, runs in (
            (row[0], "second day, by start", starts),
            (row[1], "first day, by quality of data", of_one.first_day),
        ):
            axes.hist(list(runs.values()), bins=30, label=list(runs))
            axes.set(title=f"{optimiser}: {title}", xlabel="Validation RMSE", ylabel="Runs")
            axes.legend()
        for treatment, errors in of_one.recovery.items():
            row[2].plot(np.arange(len(errors)) + 1, errors.mean(1), marker=".", label=treatment)
        row[2].set(title=f"{optimiser}: recovery", xlabel="Days", ylabel="Mean validation RMSE")
        row[2].legend()
    figure.savefig(path, dpi=80)


def _statistics(errors: Floats) -> dict[str, float]:
    figures = (errors.mean(), errors.std(), errors.min(), errors.max())
    return {name: float(figure) for name, figure in zip(_STATISTICS, figures, strict=True)}
