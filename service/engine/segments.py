"""Who is in the fleet: each segment's row in the arrays, its description and its neighbours."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from scipy.sparse import csr_array

from learners.arrays import Floats, Ints
from service.engine.tables import SegmentTable

_COLUMNS = np.dtype([("active", "?"), ("lanes", "f4"), ("replaces", "i8"), ("draw", "u8")])


@dataclass(frozen=True, slots=True)
class Segment:
    row: int
    segment_id: str | None
    """None once erased."""
    retired: bool = False
    replaces: int | None = None
    from_node: str | None = None
    to_node: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    lanes: int | None = None
    road_class: str | None = None


class Segments:
    def __init__(self) -> None:
        self.rows: dict[str, int] = {}
        self.ids: list[str] = []
        """By row. An erased segment's id lingers here until restart, for its tombstone."""
        self.links: Ints = np.zeros((0, 2), np.int64)
        self._segments: list[Segment] = []
        self._columns = SegmentTable(_COLUMNS)
        self._adjacency: csr_array | None = None

    def __len__(self) -> int:
        return len(self._segments)

    def __getitem__(self, row: int) -> Segment:
        return self._segments[row]

    def put(self, segments: Iterable[Segment]) -> None:
        """Add or update segments. New ones must come in row order."""
        for segment in segments:
            row = segment.row
            if row == len(self):
                self.ids.append(segment.segment_id or "")
            self._segments[row : row + 1], name = [segment], self.ids[row]
            self._columns.grow(len(self))
            self._columns.records[row] = (
                not segment.retired,
                segment.lanes or np.nan,
                -1 if segment.replaces is None else segment.replaces,
                int.from_bytes(blake2b(name.encode(), digest_size=8).digest()),
            )
            self._adjacency = None
            if segment.segment_id is not None:
                self.rows[name] = row
            elif self.rows.get(name) == row:
                del self.rows[name]

    def set_links(self, links: Ints) -> None:
        self.links, self._adjacency = links, None

    def active_row(self, segment_id: str) -> int | None:
        row = self.rows.get(segment_id)
        return None if row is None or self._segments[row].retired else row

    def active(self) -> Ints:
        return np.flatnonzero(self._columns.records["active"])

    def lanes(self, rows: Ints) -> Floats:
        lanes: Floats = self._columns.records["lanes"][rows]
        return lanes

    def predecessors(self, rows: Ints) -> Ints:
        """The row of the detector that each one replaced, or -1."""
        predecessors: Ints = self._columns.records["replaces"][rows]
        return predecessors

    def sample(self, rows: Ints, size: int, seed: int = 0) -> Ints:
        """A pseudo-random choice that depends on the ids alone, not on their order of arrival."""
        odd = np.random.default_rng(seed).integers(2**63, dtype=np.uint64) * 2 + 1
        return rows[np.argsort(self._columns.records["draw"][rows] * odd)[:size]]

    def neighbours(self, rows: Ints) -> csr_array:
        """A rows-by-fleet matrix that is non-zero where two segments are linked either way."""
        if self._adjacency is None:
            ones = np.ones(len(self.links), np.float32)
            directed = csr_array((ones, self.links.T), shape=(len(self), len(self)))
            self._adjacency = (directed + directed.T).sign()
        return self._adjacency[rows]
