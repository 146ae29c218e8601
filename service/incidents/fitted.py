"""The risk model as the store keeps it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from learners.arrays import Ints
from learners.hawkes.risk import RiskModel
from service.incidents.history import places_in
from service.store.arrays import load_arrays, pack

NAME = "incident_risk"


class Basis(NamedTuple):
    """What a fit was made from."""

    microsecond: int
    incidents: int
    segments: int
    graph_revision: int


@dataclass(frozen=True)
class Fitted:
    model: RiskModel
    rows: Ints
    """The segment of each of the model's sequences."""
    basis: Basis

    @classmethod
    def load(cls, connection: Connection, after: int = 0) -> "Fitted | None":
        """The stored fit, if it was saved since revision `after`."""
        for _, saved in load_arrays(connection, NAME, after):
            return cls(RiskModel.from_arrays(saved), saved["rows"], Basis(*saved["basis"].tolist()))
        return None

    def packed(self) -> bytes:
        return pack({**self.model.to_arrays(), "rows": self.rows, "basis": np.array(self.basis)})

    def model_of(self, rows: Ints) -> RiskModel:
        return self.model.take(places_in(self.rows, rows))
