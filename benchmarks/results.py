"""What a timing benchmark yields, and the table and the file that it ends in."""

import json
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from rich.table import Table


@dataclass(frozen=True)
class Result:
    what: str
    size: int | None
    ours: float
    unit: str
    """A rate, of which more is better, ends in "/s"."""
    peer_name: str = ""
    peer: float | None = None
    size_in: str = "segments"

    @property
    def ratio(self) -> float | None:
        """Above 1, Roadcast is ahead."""
        if self.peer is None:
            return None
        return self.ours / self.peer if self.unit.endswith("/s") else self.peer / self.ours

    def cells(self) -> list[str]:
        size = f"{self.size:,} {self.size_in}" if self.size else ""
        cells = [self.what, size, f"{_rounded(self.ours)} {self.unit}"]
        if self.peer is not None:
            cells += [self.peer_name, f"{_rounded(self.peer)} {self.unit}", _rounded(self.ratio)]
        return cells


@dataclass(frozen=True)
class LeftOut:
    what: str
    because: str

    def cells(self) -> list[str]:
        return [self.what, "", "left out", self.because]


Line = Result | LeftOut


def seconds(
    work: Callable[[], object], repeats: int = 1, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The median time, by the wall unless another clock is given."""
    times = []
    for _ in range(repeats):
        started = clock()
        work()
        times.append(clock() - started)
    return statistics.median(times)


def table(lines: Sequence[Line]) -> Table:
    shown = Table("What", "Size", "Roadcast", "Peer", "Peer's figure", "Times ahead")
    for line in lines:
        shown.add_row(*line.cells())
    return shown


def save(lines: Sequence[Line], path: Path) -> None:
    records = [
        asdict(line) | {"ratio": line.ratio} if isinstance(line, Result) else asdict(line)
        for line in lines
    ]
    path.write_text(json.dumps(records, indent=2))


def load(path: Path) -> list[Line]:
    records = json.loads(path.read_text())
    for record in records:
        record.pop("ratio", None)
    return [LeftOut(**record) if "because" in record else Result(**record) for record in records]


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
