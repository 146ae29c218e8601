from service.cli.periods import period_commands

command = period_commands(
    "exclusions", "Keep periods out of training, profiles and scores.", needs_segment=False
)
