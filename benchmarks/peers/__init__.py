"""Other forecasters. Each `forecast(case, sample)` gives counts by segment, origin and step."""
