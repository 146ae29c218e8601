"""Planted graphs and event sequences."""

import numpy as np

from learners.hawkes.sequences import Sequences


def planted_links(labels, rng, within=6.0, between=0.5):
    """Random links, about `within` a node inside its community and `between` to anyone."""
    links = [rng.integers(len(labels), size=(int(between * len(labels) / 2), 2))]
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        links.append(rng.choice(members, (int(within * len(members) / 2), 2)))
    return np.concatenate(links)


def sequences_of(lists, start, end):
    owners = np.repeat(np.arange(len(lists)), [len(times) for times in lists])
    return Sequences.from_events(owners, np.concatenate([[], *lists]), len(lists), start, end)
