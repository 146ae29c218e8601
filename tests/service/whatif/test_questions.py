"""Putting a user's question into the model's terms."""

import numpy as np

from service.calendar import Calendar
from service.whatif.questions import recent_counts
from tests.support.tables import read, stamps, write


def test_a_mistyped_year_does_not_move_the_weeks_that_calibrate(tmp_path):
    lines = ["segment_id,timestamp,count", *(f"a,{at},7" for at in stamps(200))]
    clean, _ = recent_counts(read(write(tmp_path / "a.csv", *lines)), Calendar())
    typo = read(write(tmp_path / "b.csv", *lines, "a,2026-03-13 08:00,7"))
    assert typo.size == 201
    assert np.nansum(clean) == 1400
    np.testing.assert_array_equal(recent_counts(typo, Calendar())[0], clean)
