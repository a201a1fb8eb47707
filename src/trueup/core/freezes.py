"""Windows of time in which no plan starts."""

import re
from datetime import date, datetime, time, timedelta
from typing import Self
from zoneinfo import ZoneInfo

from pydantic import ConfigDict, Field, model_validator

from trueup.core.base import Frozen

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_RECURRING = re.compile(r"(?:([a-z]{3,9})\s+)?([01]?\d|2[0-3]):([0-5]\d)")
_FOREVER = date(9999, 12, 28)  # any later, and its end overflows in some time zone
_FORMS = "2026-12-24, 2026-12-24T18:00, Fri 18:00 or 18:00"


class Freeze(Frozen):
    """Once (`2026-12-24`, the last day included), weekly (`Fri 18:00`) or daily (`18:00`)."""

    model_config = ConfigDict(extra="forbid", serialize_by_alias=True)

    start: str = Field(alias="from")
    """When the freeze begins."""
    to: str
    """When it ends."""
    reason: str = ""
    """Shown when it holds a plan."""
    allow_owners: bool = Field(False, strict=True)
    """Whether an owner's approval still runs."""

    @model_validator(mode="after")
    def _readable(self) -> Self:
        start, end = _recurring(self.start), _recurring(self.to)
        if (start and start[0]) != (end and end[0]):
            raise ValueError(f"`from` and `to` must be of one form: {_FORMS}.")
        utc = ZoneInfo("UTC")
        if start == end if start else _moment(self.start, utc) >= _moment(self.to, utc, end=True):
            raise ValueError("`to` must come after `from`.")
        return self

    def until(self, now: datetime, zone: ZoneInfo) -> datetime | None:
        """When it ends, if it holds now."""
        start, end = _recurring(self.start), _recurring(self.to)
        if not (start and end):
            last = _moment(self.to, zone, end=True)
            return last if _moment(self.start, zone) <= now < last else None
        local, period = now.astimezone(zone), start[0]
        # On the wall clock, so that a window keeps its hours when the clocks change.
        position = timedelta(days=local.weekday()) + (local - _midnight(local.date(), zone))
        inside = (position - start[1]) % period < (end[1] - start[1]) % period
        return local + (end[1] - position) % period if inside else None


def _recurring(text: str) -> tuple[timedelta, timedelta] | None:
    """How often it comes round, and how far into that period it is."""
    match = _RECURRING.fullmatch(text.strip().lower())
    if not match:
        return None
    offset = timedelta(hours=int(match[2]), minutes=int(match[3]))
    if not match[1]:
        return timedelta(days=1), offset
    for number, day in enumerate(_DAYS):
        if day.startswith(match[1]):
            return timedelta(days=7), offset + timedelta(days=number)
    raise ValueError(f"{text!r} names no weekday. Write it as in Fri 18:00.")


def _moment(text: str, zone: ZoneInfo, end: bool = False) -> datetime:
    text = text.strip()
    try:
        if len(text) <= len("2026-12-24"):
            day = min(date.fromisoformat(text), _FOREVER)
            return _midnight(day + timedelta(days=end), zone)
        moment = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a time. Write it as in {_FORMS}.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def _midnight(day: date, zone: ZoneInfo) -> datetime:
    return datetime.combine(day, time(), zone)
