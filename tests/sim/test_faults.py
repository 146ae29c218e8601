import numpy as np
import pytest

from sim import faults

COUNTS = np.full((50, 1000), 100, np.float32)


@pytest.mark.parametrize(
    ("inject", "value"),
    [(faults.silence, np.nan), (faults.stick, 0), (lambda *at: faults.rescale(*at, 0.6), 60)],
)
def test_a_fault_touches_only_its_place_in_a_copy(inject, value):
    faulty = inject(COUNTS, np.s_[3, 10:20])
    np.testing.assert_array_equal(faulty[3, 10:20], value)
    assert (faulty != 100).sum() == 10
    assert (COUNTS == 100).all()


def test_random_faults_take_their_share():
    rng = np.random.default_rng(0)
    assert np.isnan(faults.drop_at_random(COUNTS, 0.05, rng)).mean() == pytest.approx(0.05, 0.1)
    values, times = np.unique(faults.spike_at_random(COUNTS, 0.02, rng), return_counts=True)
    assert values.tolist() == [20, 100, 500]
    assert times / COUNTS.size == pytest.approx([0.01, 0.98, 0.01], 0.15)
