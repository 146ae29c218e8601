"""Logging to standard error, as text or as one JSON object per line."""

import logging

from pythonjsonlogger.msgspec import MsgspecFormatter

from service.settings import Settings


def configure_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    layout = "%(asctime)s %(levelname)s %(name)s %(message)s"
    names = {"asctime": "time", "levelname": "level", "name": "logger"}
    handler.setFormatter(
        MsgspecFormatter(layout, "%Y-%m-%dT%H:%M:%S%z", rename_fields=names)
        if settings.log_format == "json"
        else logging.Formatter(layout, "%Y-%m-%d %H:%M:%S")
    )
    # Libraries stay at warnings: at debug level, some would print their credentials.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("service").setLevel(settings.log_level.upper())
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # it logs every retry; we log the outage
    logging.captureWarnings(True)
