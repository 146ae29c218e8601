"""Amazon's Chronos-2, untuned. It is slow on a CPU, so it forecasts only the sample."""

import numpy as np
import torch
from chronos import Chronos2Pipeline

from benchmarks.accuracy_cases import Case
from learners.arrays import Bools, Floats
from learners.timeline import STEPS

CONTEXT = 2048


def forecast(case: Case, sample: Bools) -> Floats:
    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    forecasts, ages = case.blank(), case.ages
    for row, origin in np.argwhere(sample):
        context = case.counts[row, : origin + 1][-min(ages[row, origin], CONTEXT) :]
        quantiles, _ = pipeline.predict_quantiles(
            [torch.tensor(context)], prediction_length=STEPS, quantile_levels=[0.5]
        )
        forecasts[row, origin] = quantiles[0].flatten().clamp(min=0).numpy()
    return forecasts
