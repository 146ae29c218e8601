"""The counts that the engine can see: a sliding range of UTC days, each an array of the fleet."""

from collections.abc import Callable

import numpy as np
import torch

from learners.arrays import Floats, Ints
from learners.timeline import SLOTS_PER_DAY
from service.engine.tables import BLOCK, groups_of

DayLoader = Callable[[int], Floats]
_END_OF_TIME = 2**40


def with_rows(grid: Floats, rows: int) -> Floats:
    """The grid, lengthened with missing counts if it has fewer rows."""
    if rows <= len(grid):
        return grid
    return np.pad(grid, ((0, rows - len(grid)), (0, 0)), constant_values=np.nan)


class History:
    """Counts are held at half precision: exact to 2,048 vehicles and within 0.05% above."""

    def __init__(self, load_day: DayLoader | None = None) -> None:
        self.days_with_counts: set[int] = set()
        self._load_day = load_day
        self._held = range(0 if load_day else _END_OF_TIME)
        self._grids: dict[int, Floats] = {}

    def hold(self, first: int, last: int = _END_OF_TIME) -> None:
        """Keep the days that touch these intervals in memory, and no others.

        Without a loader to fetch them again, later days are kept too.
        """
        last = last if self._load_day else _END_OF_TIME
        self._held = range(first // SLOTS_PER_DAY, last // SLOTS_PER_DAY + 1)
        self._grids = {day: grid for day, grid in self._grids.items() if day in self._held}
        if self._load_day:
            for day in self.days_with_counts - self._grids.keys():
                if day in self._held:
                    self._grids[day] = _converted(self._load_day(day), torch.float16)

    def write(self, rows: Ints, intervals: Ints, counts: Floats) -> None:
        days, columns = np.divmod(intervals, SLOTS_PER_DAY)
        for day, at in groups_of(days):
            if day in self._held and day not in self.days_with_counts:
                self._grids[day] = np.empty((0, SLOTS_PER_DAY), np.float16)
            self.days_with_counts.add(day)
            if day in self._grids:
                whole_blocks = (int(rows[at].max()) // BLOCK + 1) * BLOCK
                grid = self._grids[day] = with_rows(self._grids[day], whole_blocks)
                grid[rows[at], columns[at]] = counts[at]

    def read(self, rows: Ints, first: int, stop: int) -> Floats:
        days = range(first // SLOTS_PER_DAY, (stop - 1) // SLOTS_PER_DAY + 1)
        window = np.empty((len(rows), len(days), SLOTS_PER_DAY), np.float16)
        needed = int(rows.max(initial=0)) + 1
        for index, day in enumerate(days):
            grid = self._grids.get(day)
            window[:, index] = np.nan if grid is None else with_rows(grid, needed)[rows]
        start = first % SLOTS_PER_DAY
        flat = window.reshape(len(rows), len(days) * SLOTS_PER_DAY)
        return _converted(flat[:, start : start + stop - first], torch.float32)

    def next_with_counts(self, interval: int) -> int:
        """`interval` if its UTC day has counts, else the start of the next day that has."""
        later = [day for day in self.days_with_counts if day >= interval // SLOTS_PER_DAY]
        return max(interval, min(later) * SLOTS_PER_DAY) if later else _END_OF_TIME


def _converted(counts: Floats, dtype: torch.dtype) -> Floats:
    # torch converts half precision with vector instructions, ten times quicker than NumPy.
    converted: Floats = torch.from_numpy(counts).to(dtype).contiguous().numpy()
    return converted
