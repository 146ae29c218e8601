from pathlib import Path
from tempfile import TemporaryDirectory

import click


@click.command("warm-up")
def command() -> None:
    """Compile the numeric kernels now, so that the first start is as quick as later ones."""
    from service.demo import rehearse

    with TemporaryDirectory(prefix="roadcast-warm-up-") as folder:
        rehearse(Path(folder))
