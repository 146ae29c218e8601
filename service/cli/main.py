"""The entry point: gathers the commands and turns bad input into a one-line error."""

import gc
import importlib
import os
import pkgutil
import sys
from types import ModuleType

import click

from service.cli import commands


def gather(group: click.Group, package: ModuleType) -> click.Group:
    for found in pkgutil.iter_modules(package.__path__):
        module = importlib.import_module(f"{package.__name__}.{found.name}")
        group.add_command(gather(module.command, module) if found.ispkg else module.command)
    return group


@click.group()
@click.version_option(package_name="roadcast")
def roadcast() -> None:
    """Streaming traffic forecasts for every road segment."""


gather(roadcast, commands)


def main() -> None:
    # Imports and ingest make millions of objects. Python would collect after every 700.
    gc.set_threshold(50_000)
    try:
        roadcast()
    except (ValueError, OSError) as error:
        if os.environ.get("ROADCAST_TRACEBACK"):
            raise
        raise SystemExit(f"Error: {error}") from error
    finally:
        # Collecting all that torch and Numba have loaded would hold up the exit. Triton, which
        # torch's optimisers load, reports a leak unless it is collected.
        if "triton" not in sys.modules:
            gc.freeze()
