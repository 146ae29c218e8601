"""Running the comparison, and what is printed and drawn of it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from rich import box
from rich.table import Column, Table

from learners.flows.tasks import rmse
from learners.flows.training import Check
from service.experiments.ca_maml.datasets import Dataset, Size
from service.experiments.ca_maml.methods import BETWEENNESS, BRIDGES, DEFAULT, MEAN, TREE, methods


class Results:
    """Errors are the RMSE of a run's total flows, in vehicles, with one value for each seed."""

    def __init__(self, size: Size) -> None:
        self._size = size
        self.errors: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self.curves: dict[str, dict[str, list[list[Check]]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self.noise_floor: dict[str, float] = {}

    def add(
        self, data: Dataset, seed: int, progress: Callable[[Sequence[str], str], Iterable[str]]
    ) -> None:
        """The seed decides the split, the starting weights and the batches."""
        steps, split = self._size.steps, data.split(np.random.default_rng(seed))
        self.noise_floor |= {name: steps * error for name, error in data.noise_floor.items()}
        fits, title = methods(data, split, self._size, seed), next(iter(split.tests))
        for method in progress(list(fits), f"Training: {title}, seed {seed}"):
            predict, curve = fits[method]()
            for scenario, tasks in split.tests.items():
                self.errors[scenario][method].append(steps * rmse(predict, tasks))
            if curve:
                in_vehicles = [Check(step, steps * fit, steps * held) for step, fit, held in curve]
                self.curves[title][method].append(in_vehicles)

    def summary(self) -> dict[str, dict[str, dict[str, Any]]]:
        """`ratio` divides by the mean's error on the same split, so its spread is a paired one."""
        summary: dict[str, dict[str, dict[str, Any]]] = {}
        for scenario, by_method in self.errors.items():
            summary[scenario] = {}
            for method, errors in by_method.items():
                ratios = np.divide(errors, by_method[MEAN])
                summary[scenario][method.strip()] = {
                    "rmse": float(np.mean(errors)),
                    "ratio": float(ratios.mean()),
                    "ratio_sd": float(ratios.std(ddof=1)),
                    "by_seed": errors,
                }
        return summary

    def as_json(self) -> dict[str, Any]:
        curves = {
            title: {
                method.strip(): [
                    Check(*point)._asdict() for point in np.mean(runs, axis=0).tolist()
                ]
                for method, runs in by_method.items()
            }
            for title, by_method in self.curves.items()
        }
        return {"scenarios": self.summary(), "noise_floor": self.noise_floor, "curves": curves}

    def table(self) -> Table:
        summary = self.summary()
        title = "Test RMSE as a multiple of the mean's, ± its standard deviation over seeds"
        table = Table(Column(no_wrap=True), *summary, title=title, box=box.SIMPLE_HEAD)
        for method in dict.fromkeys(name for found in self.errors.values() for name in found):
            cells = [found.get(method.strip()) for found in summary.values()]
            table.add_row(
                method, *(f"{c['ratio']:.2f} ± {c['ratio_sd']:.2f}" if c else "" for c in cells)
            )
        table.add_section()
        means = {scenario: found[MEAN]["rmse"] for scenario, found in summary.items()}
        floors = (f"{self.noise_floor[scenario] / mean:.2f}" for scenario, mean in means.items())
        table.add_row("Simulator's noise floor", *floors)
        table.add_row("Mean's RMSE, in vehicles", *(f"{mean:.0f}" for mean in means.values()))
        return table

    def plot(self, path: Path) -> None:
        figure = Figure(figsize=(4.2 * len(self.curves), 4), layout="constrained")
        panels = figure.subplots(1, len(self.curves), squeeze=False)[0]
        for axes, (title, by_method) in zip(panels, self.curves.items(), strict=True):
            for colour, method in enumerate((DEFAULT, BETWEENNESS, BRIDGES)):
                if method in by_method:
                    step, training, validation = np.mean(by_method[method], axis=0).T
                    axes.plot(step / step[-1], validation, f"C{colour}", label=method)
                    axes.plot(step / step[-1], training, f"C{colour}:")
            for method, style in [(MEAN, "-."), (TREE, "--")]:
                level = float(np.mean(self.errors[title][method]))
                axes.axhline(level, color="grey", linestyle=style, label=f"{method} (test)")
            top = 1.25 * float(np.mean(self.errors[title][MEAN]))
            axes.set(title=title, xlabel="Share of training done", ylim=(0, top))
        panels[0].set_ylabel("RMSE in vehicles: validation, and training dotted")
        panels[0].legend(frameon=False, fontsize="small")
        figure.savefig(path, dpi=110)
