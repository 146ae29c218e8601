"""Progress bars. They go to standard error, so that a command's result can be piped."""

from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    console = Console(stderr=True)
    return track(
        items, description, total, console=console, transient=True, disable=not console.is_terminal
    )
