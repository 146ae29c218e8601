"""Reading and checking incident messages, and writing those that pass."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from learners.arrays import Bools
from service.counts import INTERVAL_SECONDS
from service.incidents.batch import DAY, SECOND, IncidentBatch, moment_at
from service.incidents.history import stream_time
from service.intake import MAX_INTERVALS_AHEAD, Delivery
from service.messages import Cause, Reject, parse_segment_id, parse_timestamp
from service.messages.rejects import bad_value
from service.messages.unpacking import Outcomes, Unpacker, read_messages, split_json
from service.messages.values import required
from service.store.database import Transaction
from service.store.incidents import add_incidents, newest_incident

if TYPE_CHECKING:
    from service.runtime import Service


class IncidentIntake:
    def __init__(self, service: "Service") -> None:
        self._service, self._unpacker = service, Unpacker(service.settings)

    def admit_request(self, body: bytes) -> Delivery:
        return self._admit(read_messages(enumerate(split_json(body)), self._read))

    def admit_records(self, records: Sequence[bytes | None]) -> Delivery:
        return self._admit(self._unpacker.read_records(enumerate(records), self._read))

    def _read(self, message: object) -> tuple[str, int]:
        if not isinstance(message, dict):
            raise bad_value(Cause.MALFORMED, "the message", message, "is not an object")
        segment_id = parse_segment_id(required(message, "segment_id", Cause.SEGMENT_ID))
        stamp = required(message, "timestamp", Cause.TIMESTAMP)
        return segment_id, round(parse_timestamp(stamp, self._service.zone) * SECOND)

    def _admit(self, outcomes: Outcomes[tuple[str, int]]) -> Delivery:
        read, rejects = outcomes
        sources = np.array([source for source, _ in read], np.int64)
        batch = IncidentBatch.of([name for _, (name, _) in read], [at for _, (_, at) in read])
        passed = np.ones(len(batch), bool)
        for cause, (faulty, reason) in self._faults(batch).items():
            rejects += [
                Reject(source, cause, reason) for source in sources[faulty & passed].tolist()
            ]
            passed &= ~faulty
        accepted = batch[passed]

        def write(transaction: Transaction) -> None:
            present, places = np.unique(accepted.segments, return_inverse=True)
            names = [accepted.segment_ids[index] for index in present.tolist()]
            rows = self._service.register.rows(transaction, names)
            add_incidents(transaction, rows[places], accepted.microseconds)

        return Delivery(write, sorted(rejects), sources[passed], label_suffix="_incidents")

    def _faults(self, batch: IncidentBatch) -> dict[str, tuple[Bools, str]]:
        service, now = self._service, self._service.clock()
        with service.store.read() as connection:
            until = stream_time(service.fleet.clock, newest_incident(connection), now)
        oldest = until - service.settings.incident_retention_days * DAY
        return {
            "future": (
                batch.microseconds > (now + MAX_INTERVALS_AHEAD * INTERVAL_SECONDS) * SECOND,
                "timestamp is over an hour ahead of the clock",
            ),
            "too_old": (
                batch.microseconds <= oldest,
                f"timestamp is too old to keep, being before {moment_at(max(oldest, 0)):%FT%TZ} "
                "(ROADCAST_INCIDENT_RETENTION_DAYS)",
            ),
            "too_many_segments": (
                service.intake.past_the_limit(batch.segment_ids)[batch.segments],
                "segment_id is new, and there is no room for more (ROADCAST_MAX_SEGMENTS)",
            ),
        }
