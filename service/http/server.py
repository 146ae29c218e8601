"""Running the service behind uvicorn."""

import gc
import logging
import signal
import socket
import sys
from collections.abc import Callable

import uvicorn

from service.http.app import create_app
from service.logs import configure_logging
from service.runtime import Service
from service.settings import Settings
from service.store.database import Store

log = logging.getLogger(__name__)


def serve(settings: Settings, on_start: Callable[[Service, str], None] | None = None) -> None:
    """Until SIGTERM or SIGINT. Requests in flight are answered, and then the lead is given up."""
    configure_logging(settings)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # until uvicorn takes over
    with _bound(settings) as listener:
        service = Service(settings)
        try:
            service.start()
            config = uvicorn.Config(
                create_app(service),
                log_config=None,
                access_log=False,
                lifespan="off",
                server_header=False,
                proxy_headers=False,
                # Longer than load balancers', or one may send on a connection as it is closed.
                timeout_keep_alive=75,
                timeout_graceful_shutdown=10,
            )
            # Ingest makes millions of short-lived objects, and each full collection would otherwise
            # walk everything that torch and the other libraries have loaded.
            gc.freeze()
            listener.listen(config.backlog)
            host = f"[{settings.host}]" if ":" in settings.host else settings.host
            url = f"http://{host}:{listener.getsockname()[1]}"
            log.info("serving %d segments on %s", len(service.fleet.segments.active()), url)
            if on_start:
                on_start(service, url)
            _Server(config, service.store).run([listener])
        finally:
            service.close()
    if service.store.rewound:
        raise OSError("the store has lost commits that this process had seen: start it again")


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, store: Store) -> None:
        super().__init__(config)
        self._store = store

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._store.rewound

    def handle_exit(self, sig: int, frame: object) -> None:
        # uvicorn would raise the signal again, ending the process before it has tidied up.
        self.should_exit = True


def _bound(settings: Settings) -> socket.socket:
    """Taken before the slow start, so that a busy port is reported at once."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    listener = socket.socket(family, proto=socket.IPPROTO_TCP)  # or asyncio leaves Nagle's delay on
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        raise OSError(
            f"cannot listen on {settings.host}:{settings.port}: {error.strerror} "
            "(see ROADCAST_HOST and ROADCAST_PORT)"
        ) from None
    return listener
