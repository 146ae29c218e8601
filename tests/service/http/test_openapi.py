"""Requests generated from the OpenAPI document, valid and not, never crash the service."""

import numpy as np
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

EXAMPLES_PER_OPERATION = 12


def test_every_answer_is_a_documented_one_and_none_is_a_server_error(local):
    local.send(["0", "A12-N"], np.full((2, 8), 50.0))
    document = schemathesis.openapi.from_asgi("/openapi.json", local.http.app)
    statuses = set()

    def check(case):
        response = case.call(headers={"Host": "127.0.0.1"})
        case.validate_response(response, checks=[not_a_server_error, response_schema_conformance])
        statuses.add(response.status_code)

    quick = settings(
        max_examples=EXAMPLES_PER_OPERATION,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    for found in document.get_all_operations():
        valid, invalid = (found.ok().as_strategy(generation_mode=mode) for mode in GenerationMode)
        quick(given(valid | invalid)(lambda case: check(case)))()
    assert {200, 404, 422} <= statuses
