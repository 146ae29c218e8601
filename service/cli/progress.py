"""Progress bars. They go to standard error, so that a command's result can be piped."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

Item = TypeVar("Item")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    with _display() as display:
        yield from display.track(items, total, description=description)


@contextmanager
def progress_bar(description: str, start: int, end: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the position reached."""
    with _display() as display:
        task = display.add_task(description, total=end - start)
        yield lambda position: display.update(task, completed=position - start)


def _display() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)
