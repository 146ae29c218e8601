"""Kafka records and HTTP bodies, decoded into counts."""

from service.messages.avro import RegistryUnavailable
from service.messages.decoder import CountDecoder, Decoded
from service.messages.rejects import BadMessage, Cause, Reject
from service.messages.settings import MessageSettings
from service.messages.values import parse_segment_id, parse_timestamp

__all__ = [
    "BadMessage",
    "Cause",
    "CountDecoder",
    "Decoded",
    "MessageSettings",
    "RegistryUnavailable",
    "Reject",
    "parse_segment_id",
    "parse_timestamp",
]
