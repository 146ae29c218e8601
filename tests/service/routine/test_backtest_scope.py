import numpy as np

from service.backtest.outcomes import Outcomes, Scope, backtest
from service.calendar import Calendar, moment_of
from service.counts import CountBatch
from service.engine.fleet import Fleet
from service.engine.policy import Policy
from tests.support.counts import START, calm_city
from tests.support.routine import forecast_of


def test_a_narrowed_backtest_scores_the_whole_day_that_the_service_gave(local):
    ids, grid = calm_city(3, 4)
    origin = 2 * 96 + 30
    scope = Scope(96, range(START + origin, START + origin + 14, 7), {ids[1]})
    batches = CountBatch.from_grid(ids, START, grid).split(100)
    found = backtest(Fleet(Calendar()), Policy(), batches, scope)
    (outcomes,) = (each for each in found if isinstance(each, Outcomes))
    table = outcomes.frame()
    assert (len(table), table["segment_id"].unique().to_list()) == (2 * 96, [ids[1]])
    assert table["origin"][-1] == moment_of(START + origin + 7)
    assert table["actual"][96:].to_list() == grid[1, origin + 8 : origin + 104].tolist()

    local.send(ids, grid[:, : origin + 1])
    local.settle()
    scored = table[:96].select("count", "lower", "upper").to_numpy().T
    served = forecast_of(local.predict(ids[1], steps=96))
    np.testing.assert_allclose(scored, served, atol=0.06, rtol=1e-3)
