"""Everything that the fleet learns together."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from learners.arrays import Floats
from learners.counts.calibration import UNCALIBRATED
from learners.counts.network import Network
from learners.counts.shapes import Shapes

PRIOR_PATH = Path(__file__).with_name("prior.npz")


@dataclass(frozen=True, eq=False)
class Shared:
    network: Network
    shapes: Shapes
    widths: Floats
    """Factors on the intervals' reach, by size of road and step."""

    @staticmethod
    @cache
    def prior() -> "Shared":
        """The start that ships with the package, trained on simulated traffic alone."""
        with np.load(PRIOR_PATH) as arrays:
            return Shared.from_arrays(arrays)

    @classmethod
    def untrained(cls, seed: int) -> "Shared":
        return cls(Network.random(torch.Generator().manual_seed(seed)), Shapes.flat(), UNCALIBRATED)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        weights = {name: tensor.numpy() for name, tensor in self.network._asdict().items()}
        shapes = {field.name: getattr(self.shapes, field.name) for field in fields(Shapes)}
        arrays = weights | shapes | {"widths": self.widths}
        return {name: array.copy() for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Shared":
        checked = {}
        for name, like in cls.untrained(0).to_arrays().items():
            if name not in arrays or arrays[name].shape != like.shape:
                raise ValueError(f"these weights are for another model: {name!r} does not fit")
            checked[name] = np.array(arrays[name], np.float32)
            if not np.isfinite(checked[name]).all():
                raise ValueError(f"the shared weights are damaged: {name!r} is not finite")
        return cls(
            Network(*(torch.from_numpy(checked[name]) for name in Network._fields)),
            Shapes(*(checked[field.name] for field in fields(Shapes))),
            checked["widths"],
        )
