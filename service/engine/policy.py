"""The choices about training and repair that users may make."""

from pydantic import BaseModel, Field


class Policy(BaseModel):
    window_days: int = Field(10, ge=2, le=28)
    """Days of counts that each retrain learns from."""
    repair: bool = True
    """Whether bad models are replaced unattended."""
    repair_shrink: float = Field(0.1, ge=0, le=1)
    repair_noise: float = Field(0.1, ge=0, le=1)
