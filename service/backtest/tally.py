"""The running totals behind a backtest's table."""

from collections import Counter
from typing import Any

import numpy as np
from rich.table import Table

from learners.arrays import Floats
from monitoring.sensors import Flag
from service.backtest.outcomes import Outcomes
from service.engine.events import Event, Kind, figure

FORECASTERS = {"roadcast": "Roadcast", "last_value": "Last value", "last_week": "Last week"}
_SHOWN_STEPS = (*range(1, 9), 16, 32, 64, 96)


class Tally:
    def __init__(self, steps: int) -> None:
        self._scored, self._covered = np.zeros((2, steps))
        self._absolute, self._squared = np.zeros((2, len(FORECASTERS), steps))
        self._flags = np.zeros(len(Flag), np.int64)
        self._events: Counter[Kind] = Counter()

    def add(self, found: Outcomes | Event) -> None:
        if isinstance(found, Event):
            self._events[found.kind] += 1
            return
        scored, forecast, actual = found.scored, found.forecast, found.actual
        self._scored += _by_step(scored)
        self._covered += _by_step(scored & (forecast.lower <= actual) & (actual <= forecast.upper))
        for index, counts in enumerate((forecast.count, found.last_value, found.last_week)):
            error = np.where(scored, np.abs(counts - actual), 0)
            self._absolute[index] += _by_step(error)
            self._squared[index] += _by_step(np.square(error))
        self._flags += np.bincount(found.flags[~np.isnan(found.counts)], minlength=len(Flag))

    def summary(self) -> dict[str, Any]:
        steps = range(len(self._scored))
        return {
            **self.figures(slice(None)),
            "steps": [{"step": s + 1, **self.figures(slice(s, s + 1))} for s in steps],
            "retrains": self._events[Kind.RETRAIN],
            "repairs": self._events[Kind.REPAIR],
            "counts": dict(zip((f.name.lower() for f in Flag), self._flags.tolist(), strict=True)),
        }

    def table(self) -> Table:
        summary = self.summary()
        masked = self._flags[1:].sum() / max(self._flags.sum(), 1)
        table = Table(
            title="Mean absolute error (RMSE), in vehicles per 15 minutes",
            caption=f"{summary['scored']:,} forecasts scored, {summary['retrains']} retrains, "
            f"{summary['repairs']} repairs, {masked:.2%} of counts masked",
        )
        for heading in ("Ahead", *FORECASTERS.values(), "In 90% interval"):
            table.add_column(heading, justify="right")
        shown = [line for line in summary["steps"] if line["step"] in _SHOWN_STEPS]
        for line in (*shown, summary):
            if line["scored"]:
                table.add_row(
                    "All" if line is summary else f"{15 * line['step']} min",
                    *(
                        f"{line[name]['mae']:.2f} ({line[name]['rmse']:.2f})"
                        for name in FORECASTERS
                    ),
                    f"{line['coverage']:.1%}",
                    style="bold" if line is summary else None,
                )
        return table

    def figures(self, steps: slice) -> dict[str, Any]:
        scored = self._scored[steps].sum()
        divisor = scored or np.nan
        errors = {
            name: {
                "mae": figure(self._absolute[index, steps].sum() / divisor),
                "rmse": figure(np.sqrt(self._squared[index, steps].sum() / divisor)),
            }
            for index, name in enumerate(FORECASTERS)
        }
        coverage = figure(self._covered[steps].sum() / divisor)
        return {"scored": int(scored), **errors, "coverage": coverage}


def _by_step(values: np.ndarray) -> Floats:
    totals: Floats = values.sum((0, 1), dtype=np.float64)
    return totals
