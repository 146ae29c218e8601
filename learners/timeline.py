"""Local time as arrays, for code that otherwise knows only UTC interval numbers."""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Bools, Ints

SLOTS_PER_DAY = 96
WEEK = 7 * SLOTS_PER_DAY
STEPS = 8
"""How many intervals ahead the network forecasts."""


@dataclass(frozen=True)
class Timeline:
    """Where consecutive 15-minute intervals fall in local time.

    Column 0 starts a local day. When the clocks change a day has 92 or 100 columns, so four of its
    slots are absent or appear twice.
    """

    day: Ints
    """Local days since 1970-01-01."""
    slot: Ints
    """Quarter-hours on the local clock, from 0 to 95."""
    holiday: Bools

    @classmethod
    def regular(cls, first_day: int, days: int) -> "Timeline":
        """Days without clock changes or holidays."""
        day, slot = np.divmod(np.arange(days * SLOTS_PER_DAY), SLOTS_PER_DAY)
        return cls(day + first_day, slot, np.zeros(len(day), bool))

    @property
    def weekday(self) -> Ints:
        """Monday is 0."""
        return (self.day + 3) % 7

    def __len__(self) -> int:
        return len(self.day)

    def __getitem__(self, columns: slice) -> "Timeline":
        return Timeline(self.day[columns], self.slot[columns], self.holiday[columns])
