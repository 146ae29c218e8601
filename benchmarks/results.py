"""One measured line, and the table of them."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.table import Table


@dataclass(frozen=True)
class Result:
    what: str
    segments: int | None
    ours: float
    unit: str
    peer_name: str = ""
    peer: float | None = None

    @property
    def ratio(self) -> float | None:
        """Above 1, Roadcast is ahead."""
        if self.peer is None:
            return None
        return self.ours / self.peer if self.unit.endswith("/s") else self.peer / self.ours


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def table(results: Sequence[Result]) -> Table:
    shown = Table("What", "Segments", "Roadcast", "Peer", "Peer's figure", "Times ahead")
    for result in results:
        shown.add_row(
            result.what,
            f"{result.segments:,}" if result.segments else "",
            f"{_rounded(result.ours)} {result.unit}",
            result.peer_name,
            f"{_rounded(result.peer)} {result.unit}" if result.peer else "",
            _rounded(result.ratio) if result.ratio else "",
        )
    return shown


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
