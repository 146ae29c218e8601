"""Avro records behind a Confluent-style schema registry."""

import io
import json
import time
from collections.abc import Callable
from typing import Any

import fastavro
import msgspec

from service.messages.rejects import BadMessage, Cause
from service.messages.settings import MessageSettings

MAGIC = b"\0"
"""Starts a framed record, and can start no JSON text. The schema's id follows, in four bytes."""
_FRAME_BYTES = 5
_NO_SUCH_SCHEMA = 40403
_TIMEOUT_SECONDS = 5
_RECHECK_SECONDS = 60
_MAX_REFUSALS = 1000


class RegistryUnavailable(Exception):
    """The registry cannot answer for now. The records are not at fault: decode them again later."""


class FramedRecords:
    """Asks the registry once for each schema, so an outage holds up only records of a new one."""

    def __init__(self, settings: MessageSettings) -> None:
        self._client = _client(settings) if settings.schema_registry_url else None
        self._readers: dict[int, Callable[[bytes], object]] = {}
        self._refusals: dict[int, tuple[float, str]] = {}

    def decode(self, record: bytes) -> object:
        if len(record) <= _FRAME_BYTES:
            raise BadMessage(Cause.MALFORMED, f"neither JSON nor framed Avro: {record!r}")
        schema_id = int.from_bytes(record[1:_FRAME_BYTES])
        read = self._readers.get(schema_id) or self._reader(schema_id)
        try:
            return read(record[_FRAME_BYTES:])
        except Exception as fault:  # fastavro fails on damaged bytes in a dozen different ways
            reason = f"the record does not fit schema {schema_id}: {fault!r:.100}"
            raise BadMessage(Cause.MALFORMED, reason) from None

    def _reader(self, schema_id: int) -> Callable[[bytes], object]:
        until, reason = self._refusals.get(schema_id, (0, ""))
        if time.monotonic() < until:
            raise BadMessage(Cause.SCHEMA, reason)
        try:
            self._readers[schema_id] = self._fetch(schema_id)
        except BadMessage as refusal:
            if len(self._refusals) >= _MAX_REFUSALS:
                self._refusals.clear()
            self._refusals[schema_id] = time.monotonic() + _RECHECK_SECONDS, str(refusal)
            raise
        return self._readers[schema_id]

    def _fetch(self, schema_id: int) -> Callable[[bytes], object]:
        if self._client is None:
            raise BadMessage(
                Cause.SCHEMA,
                "the record looks like Avro, and ROADCAST_SCHEMA_REGISTRY_URL is unset",
            )
        try:
            schema = self._client.get_schema(schema_id)
            texts = self._with_references(schema)
        except Exception as fault:
            # Only a plain "no such schema" blames the record. A bad password or URL does not.
            if getattr(fault, "error_code", None) == _NO_SUCH_SCHEMA:
                raise BadMessage(Cause.SCHEMA, f"the registry has no schema {schema_id}") from None
            raise RegistryUnavailable(f"the schema registry failed: {fault}") from fault
        if schema.schema_type == "JSON":
            return msgspec.json.decode
        if schema.schema_type not in (None, "AVRO"):
            raise BadMessage(Cause.SCHEMA, f"schema {schema_id} is {schema.schema_type}, not Avro")
        try:
            return _avro_reader(texts)
        except Exception as fault:
            raise BadMessage(
                Cause.SCHEMA, f"schema {schema_id} is invalid: {fault!r:.100}"
            ) from None

    def _with_references(self, schema: Any) -> list[str]:
        """A schema's text, after those of the schemas that it refers to."""
        assert self._client is not None
        if schema.schema_str is None:
            raise ValueError("its answer holds no schema")
        texts = [
            text
            for reference in schema.references or ()
            for text in self._with_references(
                self._client.get_version(reference.subject, reference.version, True).schema
            )
        ]
        return list(dict.fromkeys([*texts, schema.schema_str]))


def _avro_reader(texts: list[str]) -> Callable[[bytes], object]:
    named: dict[str, Any] = {}
    *references, main = map(json.loads, texts)
    for reference in references:
        fastavro.parse_schema(reference, named)
    # Only a record keeps hold of the types it refers to, and wrapping in one changes no byte.
    wrapper = {"type": "record", "name": "_Value", "fields": [{"name": "it", "type": main}]}
    schema = fastavro.parse_schema(wrapper, named)

    def read(payload: bytes) -> object:
        stream = io.BytesIO(payload)
        value: Any = fastavro.schemaless_reader(stream, schema)
        if stream.read(1):
            raise ValueError("bytes are left over")
        return value["it"]

    return read


def _client(settings: MessageSettings) -> Any:
    from confluent_kafka.schema_registry import SchemaRegistryClient  # slow to import

    # The consumer does the waiting and retrying, since it must keep its place in the group.
    config: dict[str, Any] = {
        "url": settings.schema_registry_url,
        "timeout": _TIMEOUT_SECONDS,
        "max.retries": 0,
    }
    if user := settings.schema_registry_user:
        password = settings.schema_registry_password
        config["basic.auth.user.info"] = f"{user}:{password.get_secret_value() if password else ''}"
    if token := settings.schema_registry_token:
        config["bearer.auth.credentials.source"] = "STATIC_TOKEN"
        config["bearer.auth.token"] = token.get_secret_value()
        config["bearer.auth.logical.cluster"] = ""
    for name, value in settings.schema_registry_options.items():
        config[name] = value.get_secret_value()
    return SchemaRegistryClient(config)
