"""The report's charts, as SVG that takes its colours from the page and so follows its theme.

No text of the user's goes into a chart.
"""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from io import StringIO
from typing import Any

import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from learners.arrays import Floats

_STAND_INS = {
    name: f"#0000{number:02x}"
    for number, name in enumerate(("accent", "faint", "second", "ink", "muted", "line", "bad"), 1)
}
"""Matplotlib draws in these, and each is then swapped for the style sheet's variable."""
_SHADES = {"last_value": "faint", "last_week": "second", "roadcast": "accent"}
_RATIO_BINS = np.linspace(0, 1.5, 31)


def by_step(figures: Mapping[str, Floats], share: bool = False) -> Markup:
    """`figures` holds each forecaster's values, as in the next two."""
    hours = np.arange(1, len(figures["roadcast"]) + 1) / 4
    axes = _compared(hours, figures, share)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], min_n_ticks=1))
    axes.xaxis.set_major_formatter(lambda x, _: f"{60 * x:.0f} min" if x < 1 else f"{x:g} h")
    return _svg(axes)


def by_hour(figures: Mapping[str, Floats], share: bool = False, aim: float | None = None) -> Markup:
    axes = _compared(np.arange(24) + 0.5, figures, share)
    if aim is not None:
        axes.axhline(aim, color=_STAND_INS["ink"], linewidth=0.8, linestyle=":")
        axes.set_ylim(top=1, bottom=min(axes.get_ylim()[0], 0.7))
    axes.set_xticks(range(0, 25, 6), [f"{hour:02}:00" for hour in range(0, 25, 6)])
    return _svg(axes)


def by_day(dates: Sequence[date], figures: Mapping[str, Floats]) -> Markup:
    axes = _compared(np.array(dates, "datetime64[D]"), figures, share=False)
    span = (dates[-1] - dates[0]).days
    if span < 7:
        axes.set_xticks(np.array(dates, "datetime64[D]"))
    else:
        evenly = AutoDateLocator(minticks=3, maxticks=7, interval_multiples=False)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(evenly)
    axes.xaxis.set_major_formatter(DateFormatter("%d %b" if span < 200 else "%b %Y"))  # type: ignore[no-untyped-call]
    return _svg(axes)


def ratios(values: Floats) -> Markup:
    """How many segments have each ratio of Roadcast's error to the better baseline's."""
    segments, _ = np.histogram(np.minimum(values, _RATIO_BINS[-1]), _RATIO_BINS)
    starts, axes = _RATIO_BINS[:-1], _axes()
    colours = [_STAND_INS["accent" if start < 0.999 else "bad"] for start in starts]
    axes.bar(starts + 0.025, segments, 0.043, color=colours)
    axes.set_xticks([0, 0.5, 1, 1.5], ["0%", "50%", "100%", "150%+"])
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _svg(axes)


def one_day(
    times: Sequence[datetime], curves: Mapping[str, Floats], band: Floats | None = None
) -> Markup:
    """`curves` holds the counts under "count", and forecasts under their forecasters' names."""
    axes, places = _axes(), np.arange(len(times))
    if band is not None:
        axes.fill_between(places, *band, color=_STAND_INS["accent"], alpha=0.2, linewidth=0)
    for name, values in curves.items():
        width = 1.6 if name == "roadcast" else 1.0
        colour = _STAND_INS[_SHADES.get(name, "ink")]
        axes.plot(places, values, color=colour, linewidth=width, **_dots_where_alone(values))
    ticks = [at for at, time in enumerate(times) if time.minute == 0 and time.hour % 6 == 0]
    axes.set_xticks(ticks, [f"{times[at]:%H:%M}" for at in ticks])
    axes.set_ylim(bottom=0)
    return _svg(axes)


def _compared(x: np.ndarray, figures: Mapping[str, Floats], share: bool) -> Axes:
    axes = _axes()
    for name, shade in _SHADES.items():
        if (values := figures.get(name)) is not None:
            width, dots = 2.0 if name == "roadcast" else 1.2, _dots_where_alone(values)
            axes.plot(x, values, color=_STAND_INS[shade], linewidth=width, **dots)
    if share:
        axes.yaxis.set_major_formatter(lambda y, _: f"{100 * y:g}%")
    else:
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    return axes


def _dots_where_alone(values: Floats) -> dict[str, Any]:
    """A value with no neighbour has no line to show it."""
    missing = np.pad(np.isnan(values), 1, constant_values=True)
    return {"marker": "o", "markersize": 2.5, "markevery": missing[:-2] & missing[2:]}


def _axes() -> Axes:
    axes = Figure((5.9, 2.3), frameon=False).add_axes((0.085, 0.11, 0.875, 0.86), frame_on=False)
    axes.grid(axis="y", color=_STAND_INS["line"])
    axes.set_axisbelow(True)
    axes.tick_params(length=0, pad=5, labelsize=9, labelcolor=_STAND_INS["muted"])
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.margins(x=0.02)
    return axes


def _svg(axes: Axes) -> Markup:
    drawn = StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "roadcast"}):
        axes.figure.figure.savefig(drawn, format="svg", metadata=no_metadata)
    svg = drawn.getvalue()
    for name, stand_in in _STAND_INS.items():
        svg = svg.replace(stand_in, f"var(--{name})")
    return Markup(svg[svg.index("<svg") :])
