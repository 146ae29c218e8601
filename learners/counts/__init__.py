"""The count forecaster: pure functions of a window of counts and of weights.

`encode` and `predict` forecast. `train_shared` and `train_own` learn each night.
`race` repairs.
"""

from learners.counts.fleet_training import Report, train_shared
from learners.counts.forecast import Forecast, community_shares, encode, outlook, predict, usual
from learners.counts.network import HEAD_PARTS, OWN_SIZE, Encoded
from learners.counts.observations import COMMUNITIES, CONTEXT_DAYS, Observations
from learners.counts.own_training import CANDIDATES, Race, offset_of, race, train_own, whole_weights
from learners.counts.pulse import fleet_pulse
from learners.counts.shared import Shared

__all__ = [
    "CANDIDATES",
    "COMMUNITIES",
    "CONTEXT_DAYS",
    "HEAD_PARTS",
    "OWN_SIZE",
    "Encoded",
    "Forecast",
    "Observations",
    "Race",
    "Report",
    "Shared",
    "community_shares",
    "encode",
    "fleet_pulse",
    "offset_of",
    "outlook",
    "predict",
    "race",
    "train_own",
    "train_shared",
    "usual",
    "whole_weights",
]
