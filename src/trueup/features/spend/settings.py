"""The `spend` section of trueup.yml."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from trueup.core.connection_settings import SecretName
from trueup.core.settings import Seconds, Section, Settings, Url, Word
from trueup.features.spend.types import KEPT_DAYS

_BARE = BeforeValidator(lambda given: {} if given is None else given)  # a key with nothing under it


class AwsSettings(Settings):
    url: Url = "https://ce.us-east-1.amazonaws.com"
    """Cost Explorer's endpoint."""
    region: str = Field("us-east-1", pattern=r"^[a-z0-9-]+$")
    """Its region."""
    services: tuple[Word, ...] = ()
    """Only these services."""
    metric: Literal["UnblendedCost", "NetUnblendedCost", "AmortizedCost", "NetAmortizedCost"] = (
        "UnblendedCost"
    )
    """The kind of cost."""
    access_key_env: SecretName = "AWS_ACCESS_KEY_ID"
    """The variable with the key's id."""
    secret_key_env: SecretName = "AWS_SECRET_ACCESS_KEY"
    """The variable with its secret."""
    session_token_env: SecretName = "AWS_SESSION_TOKEN"
    """The variable with a session token."""
    budget: Seconds = 60
    """Seconds for one reading."""


class SpendSettings(Settings):
    price: float | None = Field(None, strict=True, gt=0, le=1e9)
    """Of one credit, TiB, slot-hour or second."""
    currency: str = Field("USD", pattern=r"^[A-Z]{3}$")
    """The price's currency."""
    days: int = Field(30, strict=True, ge=1, le=KEPT_DAYS)
    """Days in the report."""
    targets: tuple[Word, ...] = ()
    """Only these dbt targets count for a model."""
    warehouses: tuple[Word, ...] = ()
    """Only these Snowflake warehouses."""
    billing: Literal["bytes", "slots"] = "bytes"
    """How BigQuery bills."""
    jump_ratio: float = Field(2, strict=True, gt=1, le=1000)
    """A jump is this many times the usual cost."""
    jump_share: float = Field(0.05, strict=True, ge=0, le=1)
    """And at least this share of a median day's total."""
    jump_floor: float | None = Field(None, strict=True, ge=0, le=1e9)
    """And at least this many units."""
    unread_days: int = Field(35, strict=True, ge=1, le=KEPT_DAYS)
    """Days without a reader after which a model is unused."""
    lookback_days: int = Field(3, strict=True, ge=1, le=90)
    """The days that a proposed incremental model rebuilds."""
    aws: Annotated[AwsSettings | None, _BARE] = None


SPEND = Section[Annotated[SpendSettings | None, _BARE]]("spend", None)
