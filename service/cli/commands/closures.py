from service.cli.periods import period_commands

command = period_commands(
    "closures", "Plan road closures, during which the forecast is zero.", needs_segment=True
)
