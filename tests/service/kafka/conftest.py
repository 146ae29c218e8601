import threading
from contextlib import contextmanager

import pytest

from tests.support.local import LocalService


@pytest.fixture
def consuming(tmp_path):
    """A `LocalService` whose consumer runs. Keywords are settings."""

    @contextmanager
    def start(folder=tmp_path, **settings):
        with LocalService(folder, **settings) as local:
            stop = threading.Event()
            thread = threading.Thread(target=local.service._consumer.run, args=[stop], daemon=True)
            thread.start()
            try:
                yield local
            finally:
                stop.set()
                thread.join()

    return start
