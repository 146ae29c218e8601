"""Choosing and ordering the segments of a list."""

from typing import Literal

import numpy as np
from pydantic import Field

from learners.arrays import Bools, Ints
from monitoring.scores import summarise
from service.http.common import Body
from service.http.views import is_faulty, served_mean, under_repair
from service.runtime import Service

State = Literal["active", "faulty", "repairing", "retired"]
Order = Literal["worst", "segment_id", "mae", "geh", "last_count_at"]
TRAILING = 1.25
"""Below this, error ratios differ by chance, and GEH says more about which segment is worse."""


class Listing(Body):
    search: str = Field("", max_length=200, description="Part of the id, in any letter case.")
    state: State = "active"
    sort: Order = Field("segment_id", description="`worst` puts faults and high errors first.")
    reverse: bool = False
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(1000, ge=1, le=10_000)


def select_rows(service: Service, listing: Listing) -> Ints:
    """All that match, whatever the offset and limit."""
    if listing.state == "faulty":
        service.board.renew(service.fleet.segments.active())
    with service.follower.lock:
        rows, ids = _in_state(service, listing.state), service.fleet.segments.ids
        if needle := listing.search.casefold():
            rows = rows[np.array([needle in ids[row].casefold() for row in rows], bool)]
        rows = _sorted(service, rows, listing.sort)
    return rows[::-1] if listing.reverse else rows


def _in_state(service: Service, state: State) -> Ints:
    segments = service.fleet.segments
    active = segments.active()
    match state:
        case "active":
            return active
        case "faulty":
            return active[_faulty(service, active)]
        case "repairing":
            return active[under_repair(service.fleet)[active]]
        case "retired":
            return np.setdiff1d(np.array(list(segments.rows.values()), np.int64), active)


def _sorted(service: Service, rows: Ints, order: Order) -> Ints:
    fleet, scores = service.fleet, service.fleet.scores.records
    match order:
        case "segment_id":
            return np.array(sorted(rows.tolist(), key=fleet.segments.ids.__getitem__), np.int64)
        case "last_count_at":
            keys = [service.board.issued.records["last_count_at"][rows]]
        case "mae":
            keys = [-served_mean(scores, "absolute_error")[rows]]
        case "geh":
            keys = [-served_mean(scores, "geh")[rows]]
        case "worst":
            badness = summarise(scores).badness[rows]
            keys = [
                ~under_repair(fleet)[rows],
                ~_faulty(service, rows),
                -np.where(badness >= TRAILING, badness, 0),
                -served_mean(scores, "geh")[rows],
            ]
    return rows[np.lexsort(keys[::-1])]


def _faulty(service: Service, rows: Ints) -> Bools:
    return is_faulty(service.fleet, rows, service.board.issued.records["sensor"][rows])
