"""A trained model as one file: a NumPy archive of the weights, with the network as JSON."""

import json
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from learners.flows.shared import SharedModel, SharedNetwork
from sim.network.roads import Link, RoadNetwork
from sim.vehicles.demand import LEVELS

FORMAT = "roadcast-whatif-1"


def is_model(path: Path) -> bool:
    """Goes by the name of the archive's first member, so that a truncated model is still one."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(45).endswith(b"description.npy")


def save_model(path: Path, network: RoadNetwork, learned: SharedModel) -> None:
    description = {"format": FORMAT, "geographic": network.geographic, "links": network.links()}
    arrays: dict[str, Any] = {
        "description": np.frombuffer(json.dumps(description).encode(), np.uint8),
        "position": network.position,
        "drift": learned.drift,
        **{name: weight.numpy() for name, weight in learned.network.state_dict().items()},
    }
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        np.savez_compressed(file, **arrays)
    partial.replace(path)


def load_model(path: Path) -> tuple[RoadNetwork, SharedModel]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        description = json.loads(arrays.pop("description").tobytes())
        if description["format"] != FORMAT:
            raise ValueError(f"its format is {description['format']}")
        bare = RoadNetwork.from_links([Link(*link) for link in description["links"]], {})
        network = replace(
            bare, position=arrays.pop("position"), geographic=description["geographic"]
        )
        learned = SharedModel(SharedNetwork(len(network), sum(LEVELS)), arrays.pop("drift"))
        learned.network.load_state_dict({name: torch.tensor(a) for name, a in arrays.items()})
    except (ValueError, KeyError, TypeError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"{path} is not a usable model ({cause}): train it again") from error
    return network, learned
