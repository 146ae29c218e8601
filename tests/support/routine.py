"""Running the operators' commands inside the test's own process."""

import os
from unittest.mock import patch

import httpx
from click.testing import CliRunner

from service.cli.main import roadcast
from service.counts import CountBatch
from service.files import counts_frame, write_table
from tests.support.counts import START
from tests.support.processes import environment


def run(*arguments, **settings):
    """What the command printed. Keywords are settings, and bad input raises."""
    with patch.dict(os.environ, environment(**settings), clear=True):
        result = CliRunner().invoke(roadcast, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def run_against(local, *arguments):
    """The same, with its requests going to a `LocalService`."""
    with patch.object(httpx, "Client", lambda **_: local.http):
        local.http.headers["Content-Type"] = "application/json"
        return run(*arguments)


def counts_file(path, ids, grid, first=START):
    write_table(path, [counts_frame(CountBatch.from_grid(ids, first, grid))])
    return path


def forecast_of(reply):
    """[(count, lower, upper), step]"""
    return [[step[name] for step in reply["forecast"]] for name in ("count", "lower", "upper")]
