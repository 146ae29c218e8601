import numpy as np
from click.testing import CliRunner

from learners.counts import Shared
from service.cli.commands.build_prior import command
from tests.support.fleets import last_day_errors, observe, simulate


def test_even_a_short_build_gives_weights_that_beat_last_week(tmp_path):
    out = tmp_path / "prior.npz"
    result = CliRunner().invoke(command, ["--out", str(out), "--cities", "3", "--steps", "60"])
    assert result.exit_code == 0, result.exception
    with np.load(out) as arrays:
        prior = Shared.from_arrays(arrays)
    counts = simulate(12, 10)
    last_week = np.abs(counts[:, -96:] - counts[:, -8 * 96 : -7 * 96]).mean()
    assert last_day_errors(prior, observe(counts)).mean() < 0.9 * last_week


def test_a_bad_destination_is_refused_before_the_work(tmp_path):
    result = CliRunner().invoke(command, ["--out", str(tmp_path / "absent" / "prior.npz")])
    assert "a folder that exists" in str(result.exception)
