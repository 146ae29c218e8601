"""How a feed spells its messages."""

from typing import Literal, Self

from pydantic import BaseModel, Field, SecretStr, field_validator, model_validator

from service.counts import INTERVAL_SECONDS


class MessageSettings(BaseModel):
    segment_field: str = Field("segment_id", description="The field that names the segment.")
    time_field: str = Field("timestamp", description="The field that holds the timestamp.")
    count_field: str = Field("count", description="The field that holds the count.")
    lane_field: str = Field("lane", description="The field that names a lane, if there is one.")
    period_field: str = Field(
        "period_seconds", description="The field that gives the seconds counted, if there is one."
    )
    period_seconds: int | None = Field(
        None, gt=0, description="The seconds counted by a message that does not say, if known."
    )
    stamp: Literal["start", "end"] = Field(
        "start", description="Which end of its period a message's timestamp marks."
    )
    per_hour: bool = Field(False, description="Messages hold vehicles per hour.")
    max_record_bytes: int = Field(8 << 20, gt=0, description="The largest Kafka record taken.")
    schema_registry_url: str | None = Field(None, description="The registry of Avro schemas.")
    schema_registry_user: str | None = Field(None, description="Its user name or API key.")
    schema_registry_password: SecretStr | None = Field(None, description="That user's secret.")
    schema_registry_token: SecretStr | None = Field(None, description="Or a bearer token.")
    schema_registry_options: dict[str, SecretStr] = Field(
        {}, description="Other properties of Confluent's registry client, for TLS or OAuth."
    )

    @field_validator("period_seconds")
    @classmethod
    def _divides_an_interval(cls, seconds: int | None) -> int | None:
        if seconds and INTERVAL_SECONDS % seconds:
            raise ValueError(f"must divide {INTERVAL_SECONDS}, as 60, 180 and 300 do")
        return seconds

    @model_validator(mode="after")
    def _fields_differ(self) -> Self:
        names = (self.segment_field, self.time_field, self.count_field, self.period_field)
        if len(set(names)) < len(names) or self.lane_field in names:
            raise ValueError("each of a message's fields needs a name of its own")
        return self
