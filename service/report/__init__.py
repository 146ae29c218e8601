"""A backtest as one self-contained page."""
