"""From a record or a request to the messages in it, whatever they are about."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

import msgspec

from service.messages.avro import MAGIC, FramedRecords
from service.messages.rejects import BadMessage, Cause, Reject
from service.messages.settings import MessageSettings

T = TypeVar("T")
Outcomes = tuple[list[tuple[int, T]], list[Reject]]
"""What was read, each with the index of its record or its place in a request; and what was not."""

UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)
MAX_REJECTS_PER_RECORD = 10
"""The rest are told in one more reject, since each reject may be published with its record."""


class _Notification(msgspec.Struct):
    """How a FIWARE context broker wraps the entities that it sends to a subscriber."""

    subscriptionId: str
    data: list[msgspec.Raw]


class Unpacker:
    """`read` turns one decoded message into a value, or raises BadMessage."""

    def __init__(self, settings: MessageSettings) -> None:
        self._limit = settings.max_record_bytes
        self._framed = FramedRecords(settings)

    def read_records(
        self, records: Iterable[tuple[int, bytes | None]], read: Callable[[object], T]
    ) -> Outcomes[T]:
        """Numbered Kafka values. Raises RegistryUnavailable if a schema is out of reach."""
        values: list[tuple[int, T]] = []
        rejects: list[Reject] = []
        for index, record in records:
            try:
                messages = self._messages_in(record or b"")
            except BadMessage as fault:
                rejects.append(Reject(index, fault.cause, str(fault)))
                continue
            taken, refused = read_messages(enumerate(messages), read)
            values += [(index, value) for _, value in taken]
            rejects += _of_record(index, refused, len(messages) > 1)
        return values, rejects

    def _messages_in(self, record: bytes) -> Sequence[object]:
        if len(record) > self._limit:
            raise BadMessage(Cause.TOO_LARGE, f"the record is larger than {self._limit:,} bytes")
        value = self._framed.decode(record) if record.startswith(MAGIC) else split_json(record)
        if value == []:
            raise BadMessage(Cause.MALFORMED, "the record is an empty array")
        return value if isinstance(value, list) else [value]


def _of_record(index: int, refused: Sequence[Reject], is_array: bool) -> Iterator[Reject]:
    for place, cause, reason in refused[:MAX_REJECTS_PER_RECORD]:
        yield Reject(index, cause, f"item {place}: {reason}" if is_array else reason)
    if rest := refused[MAX_REJECTS_PER_RECORD:]:
        yield Reject(index, rest[0].cause, f"and {len(rest):,} more items, from {rest[0].index} on")


def read_messages(
    messages: Iterable[tuple[int, object]], read: Callable[[object], T]
) -> Outcomes[T]:
    """Numbered messages, decoded or as `split_json` leaves them."""
    values: list[tuple[int, T]] = []
    rejects: list[Reject] = []
    for index, message in messages:
        try:
            decoded = msgspec.json.decode(message) if type(message) is msgspec.Raw else message
            values.append((index, read(decoded)))
        except BadMessage as fault:
            rejects.append(Reject(index, fault.cause, str(fault)))
        except UNREADABLE as fault:
            rejects.append(Reject(index, Cause.MALFORMED, f"not valid JSON: {fault}"))
    return values, rejects


def split_json(text: bytes) -> list[msgspec.Raw]:
    """An array, an object or a FIWARE notification. Unparsed, a bad item spoils no other."""
    text = text.removeprefix(b"\xef\xbb\xbf").lstrip()
    try:
        if text.startswith(b"["):
            return msgspec.json.decode(text, type=list[msgspec.Raw])
        if text.startswith(b"{"):
            if b'"subscriptionId"' in text:
                with suppress(msgspec.ValidationError):
                    return msgspec.json.decode(text, type=_Notification).data
            return [msgspec.json.decode(text, type=msgspec.Raw)]
    except UNREADABLE as fault:
        raise BadMessage(Cause.MALFORMED, f"not valid JSON: {fault}") from None
    raise BadMessage(Cause.MALFORMED, f"not a JSON array or object: {text[:40]!r}")
