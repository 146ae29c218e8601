"""What all the roads of one simulated city have in common."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class City:
    """The defaults are an ordinary city. Spreads are standard deviations of logarithms."""

    typical_count: float = 110.0
    """The median road's count in a daytime interval."""
    size_spread: float = 0.8
    quiet_share: float = 0.08
    """The share of lanes that carry a twentieth of the usual traffic."""
    dispersion: float = 1.2
    """The variance of counting noise over its mean."""
    clock_shift: float = 0.0
    """Hours by which the city's day runs late."""
    evening_shift: float = 0.0
    """Further hours by which its afternoons and evenings do."""
    peakiness: float = 1.0
    night_level: float = 0.04
    weekend_level: float = 0.9
    weekend: tuple[int, int] = (5, 6)
    """The lighter and the quieter day of rest. Monday is 0."""
    variety: float = 1.0
    """How much the roads' daily shapes differ."""
    texture: float = 0.02
    """The spread of ripples that recur every day."""
    wander: float = 0.035
    """The spread of a road's departures from its routine, which last for hours."""
    drift: float = 0.03
    """The spread of changes that take weeks."""
    weather: float = 0.025
    """The spread of departures that the whole city shares."""
    beat: float = 0.02
    """How much signal cycles, which do not divide the interval, swing a busy road's counts."""
    incident_rate: float = 0.03
    """Jams, diversions and events for each road and day."""
    change_rate: float = 0.0
    """The chance that roadworks or a new layout change a road's level in a given fortnight."""
    unusual_rate: float = 0.02
    """The share of days with a storm, or on which many people stay off work."""

    @classmethod
    def random(cls, seed: int) -> "City":
        """A city from a range much wider than real ones, for training models that must travel."""
        rng = np.random.default_rng([seed, 0xC17])

        def between(low: float, high: float) -> float:
            return float(np.exp(rng.uniform(np.log(low), np.log(high))))

        sampled = rng.random() < 0.3  # Bluetooth and the like see few vehicles, in bursts.
        return cls(
            typical_count=between(4, 40) if sampled else between(40, 900),
            size_spread=rng.uniform(0.3, 1.0),
            quiet_share=rng.uniform(0, 0.12),
            dispersion=between(1.3, 4) if sampled else between(0.7, 2.4),
            clock_shift=rng.normal(0, 0.5),
            evening_shift=rng.normal(-0.2, 0.7),
            peakiness=between(0.5, 1.8),
            night_level=between(0.012, 0.09),
            weekend_level=rng.uniform(0.55, 1.1),
            weekend=(5, 4) if rng.random() < 0.04 else (5, 6),
            variety=between(0.5, 1.4),
            texture=between(0.03, 0.1) if sampled else between(0.012, 0.045),
            wander=between(0.05, 0.25) if sampled else between(0.008, 0.06),
            drift=between(0.03, 0.2) if sampled else between(0.008, 0.09),
            weather=between(0.006, 0.055),
            beat=0 if sampled or rng.random() < 0.25 else between(0.015, 0.07),
            incident_rate=between(0.02, 0.3),
            change_rate=between(0.02, 0.4),
            unusual_rate=between(0.01, 0.12),
        )
