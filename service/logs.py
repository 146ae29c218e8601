"""Logging to standard error, as text or as one JSON object per line."""

import logging

from pythonjsonlogger.msgspec import MsgspecFormatter

from service.settings import Settings

REPEAT_SECONDS = 60


class _Repeats(logging.Filter):
    """During an outage every retry fails alike. Each complaint is let through once a minute."""

    def __init__(self) -> None:
        self._said: set[object] = set()
        self._since = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        if abs(record.created - self._since) > REPEAT_SECONDS:
            self._said, self._since = set(), record.created
        # kafka-python's messages differ in port numbers and the like.
        from_kafka = record.name.startswith("kafka.")
        complaint = (record.name, record.lineno if from_kafka else record.getMessage())
        is_new = complaint not in self._said
        self._said.add(complaint)
        return is_new


def configure_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_Repeats())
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
    logging.getLogger("kafka").setLevel(logging.ERROR)  # only it knows why a connection failed
    logging.captureWarnings(True)
