"""A lock that is granted in the order of asking."""

import threading
from collections import deque


class FairLock:
    """Re-entrant. Long work that lets it go between pieces gives every waiting thread a turn.

    Python's own locks do not: the thread that let go has them back before another has woken.
    """

    def __init__(self) -> None:
        self._moved = threading.Condition()
        self._line: deque[int] = deque()
        """The holder is at the front, once for each time that it has entered."""

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._moved:
            if self._line and self._line[0] == thread:
                self._line.appendleft(thread)
            else:
                self._line.append(thread)
                self._moved.wait_for(lambda: self._line[0] == thread)

    def __exit__(self, *error: object) -> None:
        with self._moved:
            self._line.popleft()
            self._moved.notify_all()
