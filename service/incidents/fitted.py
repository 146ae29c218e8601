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
            model = RiskModel.from_arrays(saved, str(saved["zone"]))
            return cls(model, saved["rows"], Basis(*saved["basis"].tolist()))
        return None

    def packed(self) -> bytes:
        zone, basis = np.array(self.model.rhythm.zone), np.array(self.basis)
        return pack({**self.model.to_arrays(), "zone": zone, "rows": self.rows, "basis": basis})

    def model_of(self, rows: Ints) -> RiskModel:
        return self.model.take(places_in(self.rows, rows))
