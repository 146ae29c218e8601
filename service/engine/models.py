"""The weights being served: the fleet's shared ones, and each segment's offset from them."""

from enum import IntEnum

import numpy as np

from learners.arrays import Ints
from learners.counts import COMMUNITIES, OWN_SIZE, Shared
from service.engine.tables import SegmentTable

PANEL_SIZE = 256


class Source(IntEnum):
    """Where a segment's weights came from."""

    SHARED = 0
    ADAPTED = 1
    FALLBACK = 2
    """The shared weights, standing in for a model that went bad."""
    REPAIRED = 3


MODELS = np.dtype(
    [
        ("own", "f4", OWN_SIZE),
        ("source", "u1"),
        ("version", "i4"),  # rises with every change of weights
        ("retrains", "i4"),
        ("trained_through", "i4"),  # a local day
        ("due_through", "i4"),  # the same, counting days that had nothing to train on
        # What a new neighbour can borrow.
        ("level", "f4"),
        ("shares", "f4", COMMUNITIES),
    ],
    align=True,
)


class Models:
    def __init__(self) -> None:
        self.shared = Shared.prior()
        self.panel: Ints = np.zeros(0, np.int64)
        """The segments whose recent counts tell every forecast how the whole fleet is running."""
        self.table = SegmentTable(MODELS)

    def install(self, rows: Ints, own: np.ndarray | float, source: Source | Ints) -> None:
        records = self.table.records
        records["own"][rows] = own
        records["source"][rows] = source
        records["version"][rows] += 1
        self.table.touch(rows)
