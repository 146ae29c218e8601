import click


@click.group("experiment")
def command() -> None:
    """Reproduce the tables of the papers behind Roadcast."""
