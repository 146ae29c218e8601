"""The experiments' figures as tables and a plot."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.table import Table

from service.experiments.harmless.methods import Figures
from service.experiments.harmless.synthetic import GROUPED, UNGROUPED, Results

MEASURES = {
    "exact": "held-out log-likelihood",
    "recovery": "community recovery (adjusted Rand index)",
}
AUTHORS_NOTE = (
    "± is one standard error, paired for the gains. The authors' score is not a density, and is "
    "here only to set beside the poster, whose best on MathOverflow is 1.8663."
)


def table_of(figures: Figures, title: str, caption: str | None = None) -> Table:
    """A row for each method, and a column for each measure with its standard error."""
    measures = [measure for measure in figures if not measure.endswith("_se")]
    headings = (measure.replace("_", " ") for measure in measures)
    table = Table("method", *headings, title=title, caption=caption, box=None, pad_edge=False)
    for name in dict.fromkeys(name for column in figures.values() for name in column):
        table.add_row(name, *(_cell(figures, measure, name) for measure in measures))
    for column in table.columns:
        column.overflow = "fold"
    return table


def synthetic_tables(results: Results) -> Iterator[Table]:
    for length, by_sparsity in results.items():
        for sparsity, by_measure in by_sparsity.items():
            yield table_of(
                by_measure["exact"]
                | {f"Rand {count}": found for count, found in by_measure["recovery"].items()},
                f"{length.title()} sequences, {sparsity}: {' and '.join(MEASURES.values())}",
            )


def plot(results: Results, path: Path) -> None:
    figure = Figure(figsize=(13, 12), layout="constrained")
    shape = len(results) * len(MEASURES), max(map(len, results.values()))
    rows = iter(figure.subplots(*shape, sharey="row", squeeze=False))
    for length, by_sparsity in results.items():
        for measure, meaning in MEASURES.items():
            for axes, (sparsity, by_measure) in zip(next(rows), by_sparsity.items(), strict=True):
                _draw(axes, by_measure[measure], UNGROUPED if measure == "exact" else ())
                axes.set_title(f"{length}, {sparsity}: {meaning}", fontsize=10)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=9)
    figure.savefig(path, dpi=80)


def _draw(axes: Axes, by_count: Figures, levels: Sequence[str]) -> None:
    """A curve over K for each grouped method, and a flat line for each of `levels`."""
    counts = [int(label.removeprefix("K=")) for label in by_count]
    for name in GROUPED:
        axes.plot(counts, [found[name] for found in by_count.values()], "o-", label=name)
    for colour, name in enumerate(levels, len(GROUPED)):
        axes.axhline(by_count["K=1"][name], ls="--", color=f"C{colour}", label=name)
    axes.set(xticks=counts, xlabel="K, the communities fitted")


def _cell(figures: Figures, measure: str, name: str) -> str:
    if name not in figures[measure]:
        return ""
    error = figures.get(f"{measure}_se", {}).get(name)
    return f"{figures[measure][name]:6.3f}" + (f" ±{error:.3f}" if error else "")
