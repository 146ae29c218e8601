"""What an operator can do to segments and periods. Each act is one transaction, with its author."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from service.engine.events import Event, Kind
from service.engine.periods import Period
from service.runtime import Service
from service.store import journal, schema
from service.store.archive import erase_forecasts
from service.store.counts import erase_counts
from service.store.database import Transaction
from service.store.incidents import erase_incidents
from service.store.parts import count_parts, lane_spans
from service.store.segments import describe, link, unlink

DETAILS = ("from_node", "to_node", "latitude", "longitude", "lanes", "road_class")


class Conflict(ValueError):
    """The request makes sense, but not in the present state."""


class Unknown(ValueError):
    """The request names something that does not exist."""


@dataclass(frozen=True)
class Registration:
    segment_id: str
    details: Mapping[str, Any] = field(default_factory=dict)
    """Those of `DETAILS` that are to change."""
    neighbours: Sequence[str] | None = None
    replaces: str | None = None


def find_row(service: Service, segment_id: str) -> int:
    if segment_id not in service.fleet.segments.rows and service.store_up:
        service.sync()  # another replica may have met it a moment ago
    if (row := service.fleet.segments.rows.get(segment_id)) is None:
        raise Unknown(f"segment_id {segment_id[:200]!r} has never been seen or registered")
    return row


def register(
    service: Service,
    registrations: Sequence[Registration],
    actor: str,
    links: Sequence[tuple[str, str]] = (),
) -> None:
    """Add or update segments, bringing back any that were retired, and add links."""
    service.sync()
    known = service.fleet.segments.rows
    named = {entry.segment_id for entry in registrations}
    for entry in registrations:
        for other in entry.neighbours or ():
            if other not in named:
                find_row(service, other)
    names = sorted(named.union(*links, *(entry.neighbours or () for entry in registrations)))
    if len(known) + sum(name not in known for name in names) > service.settings.max_segments:
        raise Conflict(f"there may be {service.settings.max_segments:,} segments at most")
    swaps = {e.segment_id: _replaced(service, e) for e in registrations if e.replaces is not None}

    with service.store.write() as transaction:
        rows = dict(zip(names, service.register.rows(transaction, names).tolist(), strict=True))
        details: dict[int, dict[str, Any]] = {}
        pairs = [(rows[a], rows[b]) for a, b in links]
        for entry in registrations:
            row = rows[entry.segment_id]
            details[row] = {"retired": False}
            if entry.neighbours is not None:
                unlink(transaction, row)
                pairs += [(row, rows[other]) for other in entry.neighbours]
            if (old := swaps.get(entry.segment_id)) is not None:
                predecessor = service.fleet.segments[old]
                inherited = {name: getattr(predecessor, name) for name in DETAILS}
                details[row] |= {
                    name: value for name, value in inherited.items() if value is not None
                }
                details[row]["replaces"] = old
                details[old] = {"retired": True, "from_node": None, "to_node": None}
                moved = unlink(transaction, old)
                pairs += [(row if a == old else a, row if b == old else b) for a, b in moved]
                _note(transaction, f"replaced by {entry.segment_id}", old, actor)
                _note(transaction, f"replaces {entry.replaces}", row, actor)
            details[row] |= entry.details
        describe(transaction, details)
        link(transaction, pairs)
        if len(registrations) == 1 and not links:
            _note(transaction, "registered", rows[registrations[0].segment_id], actor)
        else:
            loaded = f"registered {len(registrations):,} segments and {len(links):,} links"
            _note(transaction, loaded, None, actor)
    service.sync()


def retire(service: Service, row: int, actor: str) -> None:
    with service.store.write() as transaction:
        describe(transaction, {row: {"retired": True}})
        _note(transaction, "retired", row, actor)
    service.sync()


def erase(service: Service, row: int, actor: str) -> None:
    """Delete a segment's id, description, counts, forecasts and records for good."""
    segment_id = service.fleet.segments.ids[row]
    with service.store.write() as transaction:
        execute = transaction.connection.execute
        blank = dict.fromkeys(("segment_id", "replaces", *DETAILS))
        describe(transaction, {row: {**blank, "retired": True}})
        unlink(transaction, row)
        for erase_from in (erase_counts, erase_forecasts, erase_incidents):
            erase_from(transaction, row)
        for table in (count_parts, lane_spans):
            execute(table.delete().where(table.c.segment_id == segment_id))
        for table in (schema.events, schema.requests):
            execute(table.delete().where(table.c.row == row))
        cancel = schema.periods.update().where(schema.periods.c.row == row)
        execute(cancel.values(cancelled=True, reason="", revision=transaction.revision))
        _note(transaction, "erased a segment", None, actor)
    service.sync()


def ask_trainer(service: Service, actor: str, row: int | None = None) -> None:
    """For a repair of one segment or, given none, for a retrain of the last closed day."""
    service.sync()
    fleet = service.fleet
    if row is None:
        oldest = fleet.clock.arrivals.records["oldest"]
        today = fleet.calendar.start_of(fleet.calendar.day_of(fleet.clock.time))
        if not ((oldest > 0) & (oldest < today)).any():
            raise Conflict("there is nothing to train on until the stream's first day has ended")
    elif row not in fleet.counted_before(fleet.clock.time):
        raise Conflict("the segment is retired, or has no counts to train on yet")
    with service.store.write() as transaction:
        journal.request(transaction, actor, row)


def add_period(service: Service, **fields: Any) -> Period:
    with service.store.write() as transaction:
        period = Period(journal.add_period(transaction, **fields), **fields)
        what = "planned a closure" if period.closed else "excluded a period"
        _note(transaction, f"{what}: {period.reason}", period.row, period.actor)
    service.sync()
    return period


def cancel_period(service: Service, period_id: int, closed: bool, actor: str) -> None:
    service.sync()
    what = "closure" if closed else "exclusion"
    period = service.fleet.periods.get(period_id)
    if period is None or period.closed != closed:
        raise Unknown(f"there is no {what} with id {period_id}")
    with service.store.write() as transaction:
        journal.cancel_period(transaction, period_id)
        _note(transaction, f"cancelled {what} {period_id}: {period.reason}", period.row, actor)
    service.sync()


def _replaced(service: Service, entry: Registration) -> int:
    segments = service.fleet.segments
    old = find_row(service, entry.replaces or "")
    ancestor: int | None = old
    while ancestor is not None:
        if segments.ids[ancestor] == entry.segment_id:
            raise Conflict("replaces: a segment cannot replace itself or its own successor")
        ancestor = segments[ancestor].replaces
    return old


def _note(transaction: Transaction, what: str, row: int | None, actor: str) -> None:
    journal.record(transaction, [Event(Kind.OPERATOR, what, row, actor=actor)])
