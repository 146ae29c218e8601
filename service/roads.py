"""Lends the engine what the configured road network knows."""

from service.settings import Settings
from service.store.follower import Follower


def attach_network(follower: Follower, settings: Settings) -> None:
    pass
