"""From a backtest's findings to the page."""

import math
import os
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from learners.arrays import Floats, Ints
from monitoring.accuracy import GOOD_GEH
from monitoring.sensors import Flag
from service.backtest.tally import FORECASTERS
from service.calendar import date_of
from service.files import Reading
from service.files.header import listed
from service.report import charts
from service.report.findings import Findings, means

LEARNING_DAYS = 7
"""Until a week has passed, neither Roadcast nor "last week" has seen the day it forecasts."""
SHORT_LIST = 8
LONG_LIST = 1000
BAND = 0.9


def check_report_path(path: Path) -> None:
    """Lets the command refuse a path before it does the work."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"cannot write {path}: the report's name must end in .html")
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")


def render_report(
    findings: Findings, segment_ids: Sequence[str], reading: Reading, sources: Sequence[Path]
) -> str:
    """`segment_ids` goes by the fleet's rows."""
    overall = means(findings.by_step.sum(0))
    if not overall["scored"]:
        raise ValueError("there is nothing to report: no count is followed by another to score")
    environment = Environment(
        loader=PackageLoader("service.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _number, "percent": _percent}
    steps, hours = means(findings.by_step), means(findings.by_hour)
    learned = findings.calendar.day_of(reading.first) + LEARNING_DAYS
    return environment.get_template("report.html").render(
        title=listed([source.resolve().name for source in sources], 3),
        theme=Markup(files("service").joinpath("console/theme.css").read_text("utf-8")),
        version=version("roadcast"),
        names=FORECASTERS,
        findings=findings,
        segment_ids=segment_ids,
        how_read=_without_folders(reading.summary, sources),
        overall=overall,
        steps=[means(sums) for sums in findings.by_step],
        step_chart=charts.by_step(steps),
        hour_chart=charts.by_hour(hours),
        geh_chart=charts.by_step({name: steps[f"{name}_geh"] for name in FORECASTERS}, share=True),
        coverage_chart=charts.by_hour({"roadcast": hours["covered"]}, share=True, aim=BAND),
        days=_days(findings, learned),
        segments=_segments(findings, segment_ids),
    )


def _days(findings: Findings, learned: int) -> dict[str, Any]:
    numbers = np.arange(min(findings.days), max(findings.days) + 1)
    sums = np.zeros((len(numbers), findings.by_step.shape[1]))
    for number, day in findings.days.items():
        sums[number - numbers[0]] = day.sums
    daily, dates = means(sums), [date_of(int(number)) for number in numbers]
    # A few hours at either end of the file would otherwise pass for the best day or the worst.
    full = daily["scored"] >= np.median(daily["scored"][daily["scored"] > 0]) / 2
    mature = full & (numbers >= learned)
    skips_learning = mature.sum() >= 2 and numbers[0] < learned
    candidates = np.flatnonzero(mature if skips_learning else full)
    shares = daily["roadcast"] / np.maximum(daily["actual"], 1e-9)
    ranked = numbers[candidates[np.argsort(shares[candidates])]].tolist()
    extremes = {"Best day": ranked[0], "Worst day": ranked[-1]}
    if len(ranked) == 1:
        extremes = {"The only full day": ranked[0]}
    return {
        "first": dates[0],
        "last": dates[-1],
        "chart": charts.by_day(dates, {f: np.where(full, daily[f], np.nan) for f in FORECASTERS}),
        "after_learning": means(sums[numbers >= learned].sum(0)) if skips_learning else None,
        "extremes": {label: _day(findings, number) for label, number in extremes.items()},
    }


def _day(findings: Findings, number: int) -> dict[str, Any]:
    day = findings.days[number]
    times = [findings.local(interval) for interval in day.intervals]
    scored, *totals = np.asarray(day.fleet)
    count, forecast, last_week = totals / np.where(scored > 0, scored, np.nan)
    return {
        "date": date_of(number),
        "is_holiday": findings.calendar.is_holiday(number),
        "figures": means(day.sums),
        "busiest_id": day.busiest_id,
        "fleet_chart": charts.one_day(
            times, {"last_week": last_week, "count": count, "roadcast": forecast}
        ),
        "busiest_chart": charts.one_day(
            times, {"count": day.busiest[0], "roadcast": day.busiest[1]}, day.busiest[2:]
        ),
    }


def _segments(findings: Findings, segment_ids: Sequence[str]) -> dict[str, Any]:
    records = findings.segments.records
    figures, flags = means(records["sums"]), records["flags"]
    baseline = np.minimum(figures["last_value"], figures["last_week"])
    # Where a baseline is never wrong, as on a road that is always empty, there is no ratio.
    figures["ratio"] = figures["roadcast"] / np.where(baseline > 0, baseline, np.nan)
    figures["excess"] = figures["roadcast"] - baseline
    figures["masked"] = flags.sum(1) - flags[:, Flag.OK]
    figures["intervals"] = records["intervals"]
    figures["missing"] = records["intervals"] - flags.sum(1)
    scored = np.flatnonzero(figures["scored"] > 0)

    def ranked(rows: Ints, key: Floats, limit: int) -> Iterator[dict[str, Any]]:
        for row in rows[np.argsort(-key[rows], kind="stable")[:limit]]:
            commonest = Flag(1 + int(flags[row, 1:].argmax())).name.lower()
            line = {name: values[row] for name, values in figures.items()}
            yield line | {"id": segment_ids[row], "fault": commonest if line["masked"] else None}

    lost = figures["masked"] + figures["missing"]
    beaten = scored[figures["excess"][scored] > 0]
    return {
        "scored": len(scored),
        "won": int((figures["excess"] < 0).sum()),
        "beaten": len(beaten),
        "good_geh": (figures["geh"][scored] < GOOD_GEH).mean(),
        "chart": charts.ratios(figures["ratio"][np.isfinite(figures["ratio"])]),
        "weakest": list(ranked(beaten, figures["excess"], SHORT_LIST)),
        "every": list(ranked(scored, figures["roadcast"], LONG_LIST)),
        "least_sound": list(ranked(np.flatnonzero(lost), lost, SHORT_LIST)),
        "intervals": records["intervals"].sum(),
        "missing": (figures["missing"].sum(), np.count_nonzero(figures["missing"])),
        "flagged": {
            flag.name.lower(): (flags[:, flag].sum(), np.count_nonzero(flags[:, flag]))
            for flag in Flag
        },
    }


def _without_folders(text: str, sources: Sequence[Path]) -> str:
    """The page is meant to be forwarded, and where its maker keeps files is their own affair."""
    for folder in sorted({source.parent for source in sources}, reverse=True):
        if folder.name:
            text = text.replace(f"{folder}{os.sep}", "")
    return text


def _number(value: float | None, digits: int = 0) -> str:
    return "–" if value is None or not math.isfinite(value) else f"{value:,.{digits}f}"


def _percent(share: float, digits: int = 0) -> str:
    return f"{share:.{digits}%}" if math.isfinite(share) else "–"
