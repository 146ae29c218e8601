"""Avro records behind a Confluent-style schema registry."""


class RegistryUnavailable(Exception):
    """The registry cannot answer for now. The records are not at fault: decode them again later."""
