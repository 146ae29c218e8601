"""How to reach the broker, and which topics to use."""

import ssl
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
            **self._login(),
            "ssl_context": self._tls() if self.kafka_security_protocol.endswith("SSL") else None,
        }

    def _login(self) -> dict[str, str]:
        if not self.kafka_security_protocol.startswith("SASL"):
            if self.kafka_username:
                raise ValueError("a Kafka user needs ROADCAST_KAFKA_SECURITY_PROTOCOL=SASL_SSL")
            return {}
        if not (self.kafka_username and self.kafka_password):
            raise ValueError("SASL needs ROADCAST_KAFKA_USERNAME and ROADCAST_KAFKA_PASSWORD")
        return {
            "sasl_mechanism": self.kafka_sasl_mechanism,
            "sasl_plain_username": self.kafka_username,
            "sasl_plain_password": self.kafka_password.get_secret_value(),
        }

    def _tls(self) -> ssl.SSLContext:
        """Made here so that a bad file stops the start, rather than failing each connection."""
        try:
            context = ssl.create_default_context(cafile=self.kafka_ca_file)
        except OSError as error:
            raise ValueError(f"ROADCAST_KAFKA_CA_FILE: {error}") from None
        if self.kafka_cert_file:
            # Given no password at all, OpenSSL would ask for one at the terminal.
            password = self.kafka_key_password.get_secret_value() if self.kafka_key_password else ""
            try:
                context.load_cert_chain(self.kafka_cert_file, self.kafka_key_file, password)
            except OSError as error:
                where = "ROADCAST_KAFKA_CERT_FILE, its key or the key's password"
                raise ValueError(f"{where}: {error}") from None
        return context
