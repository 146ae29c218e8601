"""Filardi's experiments on constraint-aware meta-learning, with baselines and ablations."""
