"""The engine that `serve`, `demo`, `import` and `backtest` all drive."""
