"""What trueup.yml says about owners, assets and limits."""

from functools import cache
from typing import Annotated, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints

from trueup.domain.base import Frozen
from trueup.domain.errors import suggest

_zones = cache(available_timezones)


def _time_zone(name: str) -> str:
    if name != "UTC" and name not in _zones():
        hint = suggest(name, _zones()) or " Use a name such as Europe/Paris."
        raise ValueError(f"{name} is not a time zone.{hint}")
    return name


def _address(text: str) -> str:
    user, _, host = text.partition("@")
    if not user or not host or "@" in host or any(c.isspace() or c in ",;<>" for c in text):
        raise ValueError(f"{text!r} is not one e-mail address. Write [a@example.com, ...].")
    return text


TimeZone = Annotated[str, AfterValidator(_time_zone)]
Address = Annotated[str, AfterValidator(_address)]
Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Seconds = Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)]


class Settings(Frozen):
    model_config = ConfigDict(extra="forbid")


class Domain(Settings):
    select: tuple[Word, ...] = Field(("*",), min_length=1)
    owners: tuple[Address, ...] = Field(min_length=1)
    escalate_to: tuple[Address, ...] = ()
    level: int = Field(2, strict=True, ge=0, le=4)
    autonomous: tuple[Word, ...] = ()

    def is_owned_by(self, person: str) -> bool:
        return person.casefold() in (owner.casefold() for owner in self.owners)


class ScanSettings(Settings):
    history_days: int = Field(180, strict=True, ge=1, le=36500)
    query_timeout: Seconds = 120
    budget: Seconds = 900


class AssetSettings(Settings):
    """Overrides for what trueup would otherwise infer about one asset."""

    event_time: Word | None = None
    loaded_at: Word | None = None
    timezone: TimeZone | None = None
    delay_hours: float | None = Field(None, ge=0, le=24 * 31)
    key: tuple[Word, ...] = ()
    direction: Literal["both", "down", "up"] = "both"
    sensitive: tuple[Word, ...] = ()
    ignore: bool = Field(False, strict=True)
