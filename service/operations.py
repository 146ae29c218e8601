"""What an operator can do to segments and periods. Each act is recorded with its author."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Connection

from service.engine.events import Event, Kind
from service.engine.periods import Period
from service.runtime import Service
from service.store import journal, schema
from service.store.archive import archived_origins, erase_forecasts
from service.store.counts import compacted_days, erase_days, erase_logged
from service.store.database import Transaction
from service.store.incidents import erase_incidents
from service.store.parts import count_parts, lane_spans
from service.store.segments import CrowdedNode, describe, link, read_segment, successors, unlink
from service.store.strays import strays

ERASED_AT_ONCE = 100
"""Days of counts, or origins of forecasts, in one transaction, so that ingest need not wait."""
REPLACES, REPLACED_BY = "replaces {}", "replaced by {}"
DETAILS = ("from_node", "to_node", "latitude", "longitude", "lanes", "road_class")


class Conflict(ValueError):
    """The request makes sense, but not in the present state."""


class Unknown(ValueError):
    """The request names something that does not exist."""


@dataclass(frozen=True)
class Registration:
    segment_id: str
    details: Mapping[str, Any] = field(default_factory=dict)
    """The columns that are to change: those of `DETAILS`, or `replaces` to clear it."""
    neighbours: Sequence[str] | None = None
    replaces: str | None = None
    revives: bool = False
    """Whether a retired segment is brought back. Loading a file again must not do that."""


def find_row(service: Service, segment_id: str) -> int:
    if segment_id not in service.fleet.segments.rows and service.store_up:
        service.sync_if_behind()  # another replica may have met it a moment ago
    if (row := service.fleet.segments.rows.get(segment_id)) is None:
        raise Unknown(f"segment_id {segment_id[:200]!r} has never been seen or registered")
    return row


def register(
    service: Service,
    registrations: Sequence[Registration],
    actor: str,
    links: Sequence[tuple[str, str]] = (),
) -> None:
    """Add or update segments and add links, all or nothing. Swaps come last, in order."""
    service.sync()
    known = service.fleet.segments.rows
    named = {entry.segment_id for entry in registrations}.union(*links)
    mentioned = {name for entry in registrations for name in entry.neighbours or ()}
    mentioned.update(entry.replaces for entry in registrations if entry.replaces is not None)
    rows = {name: find_row(service, name) for name in sorted(mentioned - named)}
    if len(known) + sum(name not in known for name in named) > service.settings.max_segments:
        raise Conflict(f"there may be {service.settings.max_segments:,} segments at most")

    with service.store.write() as transaction:
        names = sorted(named)
        rows.update(zip(names, service.register.rows(transaction, names).tolist(), strict=True))
        details: dict[int, dict[str, Any]] = {}
        pairs = [(rows[a], rows[b]) for a, b in links]
        for entry in registrations:
            row = rows[entry.segment_id]
            details.setdefault(row, {}).update(entry.details)
            if entry.revives:
                details[row]["retired"] = False
            if entry.neighbours is not None:
                unlink(transaction, row)
                pairs += [(row, rows[other]) for other in entry.neighbours]
        try:
            describe(transaction, details)
        except CrowdedNode as fault:
            raise Conflict(f"{fault}: leave a node out where it is not known") from None
        link(transaction, pairs)
        for entry in registrations:
            if entry.replaces is not None:
                now = service.fleet.clock.time
                _swap(transaction, rows[entry.replaces], rows[entry.segment_id], now, actor)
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
    """Delete a segment's id, description, counts, forecasts and records for good.

    The id goes last, so an erasure that was interrupted can be asked for again.
    """
    store, segment_id = service.store, service.fleet.segments.ids[row]
    retire(service, row, actor)
    with store.read() as connection:
        days, origins = sorted(compacted_days(connection)), archived_origins(connection)
    for erase_from, keys in ((erase_days, days), (erase_forecasts, origins)):
        for some in _in_groups(keys):
            with store.write() as transaction:
                erase_from(transaction, row, some)
    with store.write() as transaction:
        execute = transaction.connection.execute
        erase_days(transaction, row, erase_logged(transaction, row))
        erase_incidents(transaction, row)
        orphans = {heir: {"replaces": None} for heir in successors(transaction.connection, row)}
        describe(transaction, {row: dict.fromkeys(("segment_id", "replaces", *DETAILS)), **orphans})
        unlink(transaction, row)
        for table in (count_parts, lane_spans, strays):
            execute(table.delete().where(table.c.segment_id == segment_id))
        for table in (schema.events, schema.requests):
            execute(table.delete().where(table.c.row == row))
        for note in (REPLACES, REPLACED_BY):
            journal.reword(transaction, note.format(segment_id), note.format("an erased segment"))
        journal.change_periods(transaction, schema.periods.c.row == row, cancelled=True, reason="")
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
    """Sending the same period again gives back the first."""
    with service.store.write() as transaction:
        shapes_forecasts = fields["closed"] and fields["stop"] > service.fleet.clock.time
        if shapes_forecasts and (heir := _heir_of(transaction.connection, fields["row"])):
            raise Conflict(f"segment_id: it has been replaced by {heir!r}, so close that")
        if (period_id := journal.find_period(transaction.connection, **fields)) is None:
            period_id = journal.add_period(transaction, **fields)
            what = "planned a closure" if fields["closed"] else "excluded a period"
            _note(transaction, f"{what}: {fields['reason']}", fields["row"], fields["actor"])
    service.sync()
    return Period(period_id, **fields)


def find_period(service: Service, period_id: int, closed: bool) -> Period:
    service.sync()
    period = service.fleet.periods.get(period_id)
    if period is None or period.closed != closed:
        raise Unknown(f"there is no {'closure' if closed else 'exclusion'} with id {period_id}")
    return period


def end_period(service: Service, period: Period, stop: int, actor: str) -> Period:
    _change_period(service, period, "moved the end of", actor, stop=stop)
    return replace(period, stop=stop)


def cancel_period(service: Service, period: Period, actor: str) -> None:
    _change_period(service, period, "cancelled", actor, cancelled=True)


def _change_period(service: Service, period: Period, act: str, actor: str, **changes: Any) -> None:
    what = "closure" if period.closed else "exclusion"
    with service.store.write() as transaction:
        journal.change_periods(transaction, schema.periods.c.id == period.id, **changes)
        _note(transaction, f"{act} {what} {period.id}: {period.reason}", period.row, actor)
    service.sync()


def _swap(transaction: Transaction, old_row: int, new_row: int, now: int, actor: str) -> None:
    """The new detector takes the old one's description, links and unfinished closures."""
    connection = transaction.connection
    old, new = read_segment(connection, old_row), read_segment(connection, new_row)
    if new.replaces == old_row:
        return
    if new.replaces is not None:
        other = read_segment(connection, new.replaces).segment_id
        raise Conflict(
            f"replaces: {new.segment_id!r} has replaced {other!r} already: "
            "if that was a mistake, set its replaces to null first"
        )
    ancestor: int | None = old_row
    while ancestor is not None:
        if ancestor == new_row:
            raise Conflict("replaces: a segment cannot replace itself or its own successor")
        ancestor = read_segment(connection, ancestor).replaces
    if heir := _heir_of(connection, old_row):
        raise Conflict(f"replaces: {old.segment_id!r} has been replaced already, by {heir!r}")
    moved = unlink(transaction, old_row)
    inherited = {name: getattr(old, name) for name in DETAILS if getattr(new, name) is None}
    describe(
        transaction,
        {
            new_row: {**inherited, "replaces": old_row, "retired": False},
            old_row: {"retired": True, "from_node": None, "to_node": None},
        },
    )
    link(transaction, [(new_row, b) if a == old_row else (a, new_row) for a, b in moved])
    periods = schema.periods.c
    unfinished = (periods.row == old_row) & periods.closed & (periods.stop > now)
    journal.change_periods(transaction, unfinished, row=new_row)
    _note(transaction, REPLACED_BY.format(new.segment_id), old_row, actor)
    _note(transaction, REPLACES.format(old.segment_id), new_row, actor)


def _heir_of(connection: Connection, row: int) -> str | None:
    """The id of the detector that has taken a retired one's place."""
    heirs = successors(connection, row) if read_segment(connection, row).retired else []
    return read_segment(connection, heirs[0]).segment_id if heirs else None


def _in_groups(keys: Sequence[int]) -> Iterator[Sequence[int]]:
    return (keys[start : start + ERASED_AT_ONCE] for start in range(0, len(keys), ERASED_AT_ONCE))


def _note(transaction: Transaction, what: str, row: int | None, actor: str) -> None:
    journal.record(transaction, [Event(Kind.OPERATOR, what, row, actor=actor)])
