"""Settings, from environment variables that start with ROADCAST_, or from `.env`."""

import re
from datetime import date
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from sqlalchemy import URL, exc, make_url

from service.calendar import public_holidays, time_zone
from service.engine.policy import Policy
from service.kafka.settings import KafkaSettings
from service.messages.settings import MessageSettings


def _items(value: object) -> object:
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else value


def _named_tokens(value: object) -> object:
    if not isinstance(value, str):
        return value
    pairs = [item.strip().partition(":") for item in value.split(",")]
    if not all(name and token for name, _, token in pairs):
        raise ValueError("must be name:token, with commas between several")
    tokens = {name.strip(): token for name, _, token in pairs}
    if len(tokens) < len(pairs):
        raise ValueError("has two tokens of one name: give each a name of its own")
    return tokens


def _fit_for_a_header(secret: SecretStr) -> SecretStr:
    token = secret.get_secret_value().strip()  # a secret read from a file ends in a newline
    if not re.fullmatch("[ -~]+", token):
        raise ValueError("a token must be one line of printable ASCII")
    return SecretStr(token)


Dates = Annotated[list[date], NoDecode, BeforeValidator(_items)]
Token = Annotated[SecretStr, AfterValidator(_fit_for_a_header)]
Tokens = Annotated[dict[str, Token], NoDecode, BeforeValidator(_named_tokens)]


class Settings(BaseSettings, Policy, MessageSettings, KafkaSettings):
    model_config = SettingsConfigDict(
        env_prefix="ROADCAST_", env_file=".env", env_ignore_empty=True, extra="ignore"
    )

    data_dir: Path = Path("roadcast-data")
    database_url: SecretStr | None = None
    deployment: str = Field("roadcast", pattern="^[a-z][a-z0-9_]{0,49}$")
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    url: str | None = None
    timezone: str | None = None
    holidays: str | None = None
    special_days: Dates = []
    network: str | None = None
    network_detectors: Path | None = None

    api_token: Token | None = None
    write_tokens: Tokens = {}
    read_tokens: Tokens = {}

    max_request_bytes: int = Field(64 << 20, gt=0)
    max_segments: int = Field(250_000, gt=0)
    count_retention_days: int = Field(1830, ge=64)
    forecast_retention_days: int = Field(30, ge=0)
    event_retention_days: int = Field(400, ge=1)
    incident_retention_days: int = Field(1096, ge=1)
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        return name and time_zone(name).key

    @field_validator("holidays")
    @classmethod
    def _known_region(cls, region: str | None) -> str | None:
        if region:
            public_holidays(region)
        return region

    @field_validator("database_url")
    @classmethod
    def _known_database(cls, secret: SecretStr | None) -> SecretStr | None:
        try:
            url = secret and make_url(secret.get_secret_value())
        except (exc.ArgumentError, ValueError):
            raise ValueError("is not a URL such as postgresql://user:password@host/name") from None
        if url and url.get_backend_name() not in ("postgresql", "postgres", "sqlite"):
            raise ValueError("must start with postgresql:// or sqlite://")
        if url and url.get_backend_name() == "sqlite" and url.database in (None, "", ":memory:"):
            raise ValueError("must name a file, as the trainer is a process of its own")
        return secret

    @property
    def store_url(self) -> URL:
        if self.database_url:
            return make_url(self.database_url.get_secret_value())
        file = self.data_dir.expanduser().resolve() / "roadcast.sqlite"
        return URL.create("sqlite", database=str(file))

    @property
    def store_name(self) -> str:
        """Where the store is, without credentials."""
        url = self.store_url
        return f"{url.host}/{url.database}" if url.host else str(url.database)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def load_settings(**overrides: Any) -> Settings:
    """Options given as None are left to the environment. No error repeats a value."""
    try:
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        raise ValueError("; ".join(map(_explained, error.errors()))) from None


def _explained(fault: ErrorDetails) -> str:
    names = "".join(f"ROADCAST_{str(name).upper()}: " for name in fault["loc"][:1])
    return names + fault["msg"].removeprefix("Value error, ")
