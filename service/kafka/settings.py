"""How to reach the broker, and which topics to use."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, SecretStr


class KafkaSettings(BaseModel):
    kafka_bootstrap: str | None = None
    kafka_group: str | None = None
    kafka_counts_topic: str = "traffic.counts"
    kafka_incidents_topic: str = "traffic.incidents"
    kafka_forecasts_topic: str = "traffic.forecasts"
    kafka_rejected_topic: str = "traffic.rejected"
    kafka_compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "lz4"
    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_ca_file: Path | None = None
    kafka_cert_file: Path | None = None
    kafka_key_file: Path | None = None
    kafka_key_password: SecretStr | None = None

    def client_options(self) -> dict[str, Any]:
        """What kafka-python's consumer and producer have in common."""
        return {
            "bootstrap_servers": [host.strip() for host in (self.kafka_bootstrap or "").split(",")],
            # Left to detect the version, a client whose broker is down fails and leaks a thread.
            "api_version": (2, 8),
            "reconnect_backoff_max_ms": 2000,
            "metadata_max_age_ms": 5000,
            "security_protocol": self.kafka_security_protocol,
            "sasl_mechanism": self.kafka_sasl_mechanism,
            "sasl_plain_username": self.kafka_username,
            "sasl_plain_password": _revealed(self.kafka_password),
            "ssl_cafile": self.kafka_ca_file and str(self.kafka_ca_file),
            "ssl_certfile": self.kafka_cert_file and str(self.kafka_cert_file),
            "ssl_keyfile": self.kafka_key_file and str(self.kafka_key_file),
            "ssl_password": _revealed(self.kafka_key_password),
        }


def _revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
