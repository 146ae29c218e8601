import json
import random
from base64 import b64encode

import pytest

from service.messages import CountDecoder, MessageSettings, RegistryUnavailable
from tests.support.registry import COUNT_SCHEMA, Registry, framed

COUNT = {"segment_id": "a", "timestamp": 1_800_000_000_000, "count": 7}
RECORD = framed(1, COUNT_SCHEMA, COUNT)


def decoder_for(registry, **settings):
    settings = {f"schema_registry_{name}": value for name, value in settings.items()}
    return CountDecoder(MessageSettings(schema_registry_url=registry.url, **settings), None)


@pytest.mark.parametrize(
    ("header", "settings"),
    [
        (None, {}),
        (f"Basic {b64encode(b'key:se:cret').decode()}", {"user": "key", "password": "se:cret"}),
        (f"Basic {b64encode(b'a:b').decode()}", {"options": {"basic.auth.user.info": "a:b"}}),
        ("Bearer abc", {"token": "abc"}),
    ],
)
def test_avro_beside_json_with_one_request_for_the_schema(header, settings):
    with Registry(header) as registry:
        records = [RECORD, json.dumps(COUNT | {"count": 8}).encode(), RECORD]
        decoded = decoder_for(registry, **settings).decode_records(records)
    assert decoded.batch.counts.tolist() == [7, 8, 7]
    assert set(decoded.batch.intervals) == {2_000_000}
    assert registry.requests == 1


@pytest.mark.parametrize("status", [401, 403, 404, 429, 500, 503])
def test_a_failing_registry_rejects_nothing(status):
    with Registry() as registry:
        decoder = decoder_for(registry)
        registry.failing = status
        with pytest.raises(RegistryUnavailable):
            decoder.decode_records([RECORD])
        registry.failing = None
        assert len(decoder.decode_records([RECORD]).batch) == 1
    assert len(decoder.decode_records([RECORD]).batch) == 1


def test_a_registry_that_is_gone_is_unavailable_and_no_secret_shows():
    with Registry() as registry:
        decoder = decoder_for(registry, user="key", password="hunter2")
    with pytest.raises(RegistryUnavailable) as outage:
        decoder.decode_records([RECORD])
    assert "hunter2" not in str(outage.value)


def test_references_arrays_and_json_schemas():
    many = {"type": "array", "items": "Count"}
    with Registry() as registry:
        registry.routes |= {
            "/schemas/ids/2": {
                "schema": json.dumps(many),
                "references": [{"name": "Count", "subject": "count", "version": 1}],
            },
            "/subjects/count/versions/1": {
                **registry.routes["/schemas/ids/1"],
                "id": 1,
                "subject": "count",
                "version": 1,
            },
            "/schemas/ids/3": {"schema": "{}", "schemaType": "JSON"},
        }
        array = framed(2, many | {"items": COUNT_SCHEMA}, [COUNT, COUNT])
        records = [array, b"\0\0\0\0\3" + json.dumps(COUNT).encode()]
        decoded = decoder_for(registry).decode_records(records)
    assert (decoded.sources.tolist(), decoded.rejects) == ([0, 0, 1], [])


def test_records_at_fault_are_rejected_without_asking_twice():
    unknown, protobuf = b"\0\0\0\0\x09x", b"\0\0\0\0\x04x"
    with Registry() as registry:
        registry.routes["/schemas/ids/4"] = {"schema": "message A {}", "schemaType": "PROTOBUF"}
        records = [unknown, unknown, protobuf, RECORD[:-3], RECORD + b"x", b"\0", RECORD]
        decoded = decoder_for(registry).decode_records(records)
    assert [reject.cause for reject in decoded.rejects] == ["schema"] * 3 + ["malformed"] * 3
    assert (decoded.sources.tolist(), registry.requests) == ([6], 3)


def test_damaged_avro_is_read_or_rejected():
    chance = random.Random(0)
    records = [RECORD[:5] + chance.randbytes(chance.randint(1, 14)) for _ in range(2000)]
    with Registry() as registry:
        decoded = decoder_for(registry).decode_records(records)
    assert len(decoded.rejects) + len(decoded.batch) == 2000


def test_avro_with_no_registry_names_the_setting():
    (reject,) = CountDecoder(MessageSettings(), None).decode_records([RECORD]).rejects
    assert "ROADCAST_SCHEMA_REGISTRY_URL" in reject.reason
