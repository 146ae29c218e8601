"""The short form of `python -m benchmarks.faults`."""

from tests.support.fault_run import FaultRun

FAULTS = [
    "kill_during_commit",
    "kill_during_retraining",
    "restart_database",
    "restart_broker",
    "freeze_leader",
]


def test_three_replicas_lose_nothing_and_keep_answering(broker, postgres, tmp_path):
    outcome = FaultRun(tmp_path, broker, postgres, seed=1).run(FAULTS)
    assert outcome.failures == [], outcome
    assert outcome.days > 1
    assert outcome.predictions_asked > 0
