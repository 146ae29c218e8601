"""Lends the service what the configured road network knows."""

import math
from typing import Any

from service.engine.fleet import Fleet
from service.settings import Settings
from service.store.database import Store
from service.store.follower import Follower
from service.store.segments import describe
from service.whatif.model import NetworkModel


def attach_network(fleet: Fleet, settings: Settings) -> NetworkModel | None:
    if not settings.network:
        return None
    model = NetworkModel.load(settings.network, settings.network_detectors)
    fleet.network = model
    return model


def place_detectors(model: NetworkModel, follower: Follower, store: Store) -> None:
    """Give segments on the network their nodes, which links them, and whatever else they lack.

    Lanes are left alone: the network often guesses them, and sensors are judged by them.
    """
    network, details = model.network, {}
    midpoints = network.midpoints
    with follower.lock:
        segments = follower.fleet.segments
        candidates = [name for name in model.known_ids() if segments.active_row(name) is not None]
        for name, index in zip(candidates, model.locate(candidates), strict=True):
            segment = segments[segments.rows[name]]
            if segment.from_node is not None or segment.to_node is not None:
                continue
            found: dict[str, Any] = {
                "from_node": network.node_ids[network.tail[index]],
                "to_node": network.node_ids[network.head[index]],
                "road_class": segment.road_class or network.road_class[index] or None,
            }
            x, y = midpoints[index].tolist()
            if network.geographic and math.isfinite(x) and segment.latitude is None:
                found |= {"longitude": x, "latitude": y}
            details[segment.row] = found
    if details:
        with store.write() as transaction:
            describe(transaction, details)
        follower.catch_up()
