"""Time columns. Bounds are converted to the column's own type and zone, never the reverse."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from trueup.sql.build import Node, all_of, any_of, col, fill, lit

TimeKind = Literal["date", "timestamp", "timestamptz", "text", "epoch_s", "epoch_ms"]

TYPED: dict[str, TimeKind] = {
    "date": "date",
    "timestamp": "timestamp",
    "timestamptz": "timestamptz",
}
DAY = timedelta(days=1)
FIRST_REAL_DAY = date(1971, 1, 1)  # earlier ones are placeholders, such as the epoch
ISO_TIME = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?$"
# Only the form, without the zeros that MySQL accepts. The engine knows which days a month has.
ISO_DAY = "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
_TIME_FORM = rf"^{ISO_DAY}([ T]([01]\d|2[0-4]):[0-5]\d.*)?$"
_OFFSET = r":\d\d.*(Z|UTC|[+-]\d\d(:?\d\d)?)$"


def midnight(day: date, zone: str) -> datetime:
    return datetime.combine(day, time(), ZoneInfo(zone)).astimezone(UTC)


def runs(days: Iterable[date]) -> list[tuple[date, date]]:
    """Days as half-open ranges."""
    ranges: list[tuple[date, date]] = []
    for day in sorted(set(days)):
        if ranges and ranges[-1][1] == day:
            ranges[-1] = (ranges[-1][0], day + DAY)
        else:
            ranges.append((day, day + DAY))
    return ranges


@dataclass(frozen=True)
class TimeColumn:
    name: str
    kind: TimeKind
    zone: str  # the zone that values without one are written in
    business: str  # the zone whose days are the periods
    of: str | None = None  # the table alias

    @property
    def node(self) -> Node:
        return col(self.name, self.of)

    @property
    def has_hours(self) -> bool:
        return self.kind != "date"

    def _typed(self) -> tuple[Node, bool]:
        """The value as a date or timestamp, and whether that carries a zone."""
        if self.kind == "text":
            # Some engines have a year 0, which no Python date can hold.
            template = """case when not regexp_matches($c, $iso) or $c like '0000%' then null
                               when regexp_matches($c, $offset)
                                 then try_cast($c as timestamptz) at time zone $zone
                               else try_cast($c as timestamp) end"""
            return fill(
                template, c=self.node, iso=_TIME_FORM, offset=_OFFSET, zone=self.zone
            ), False
        if self.kind in ("epoch_s", "epoch_ms"):
            scale = 1000.0 if self.kind == "epoch_ms" else 1
            return fill("to_timestamp($c / $scale)", c=self.node, scale=scale), True
        return self.node, self.kind == "timestamptz"

    def wall(self, zone: str | None = None) -> Node:
        """The value as a plain timestamp on a zone's wall clock, by default the business's."""
        value, aware = self._typed()
        zone = zone or self.business
        if self.kind == "date":
            value = fill("cast($v as timestamp)", v=value)
        if not aware:
            own = self.business if self.kind == "date" else self.zone
            if own == zone:
                return value
            value = fill("$v at time zone $zone", v=value, zone=own)
        return fill("$v at time zone $zone", v=value, zone=zone)

    def utc(self) -> Node:
        return self.wall("UTC")

    def seconds(self) -> Node:
        return fill("epoch($v)", v=self.utc())

    def day(self) -> Node:
        return self.node if self.kind == "date" else fill("cast($v as date)", v=self.wall())

    def compare(self, operator: Literal[">=", "<"], moment: datetime) -> Node:
        left, aware = self._typed()
        if self.kind in ("epoch_s", "epoch_ms"):
            scale = 1000 if self.kind == "epoch_ms" else 1
            left, right = self.node, lit(int(moment.timestamp() * scale))
        elif self.kind == "date":
            local = moment.astimezone(ZoneInfo(self.business))
            right = lit(local.date() if local.time() == time() else local.date() + DAY)
        elif aware:
            right = lit(moment.astimezone(UTC))
        else:
            right = lit(moment.astimezone(ZoneInfo(self.zone)).replace(tzinfo=None))
        return fill(f"$left {operator} $right", left=left, right=right)

    def between(self, start: datetime | None, end: datetime | None) -> Node:
        bounds = [self.compare(">=", start)] if start else []
        return all_of([*bounds, self.compare("<", end)] if end else bounds)

    def from_day(self, first: date | None, stop: date | None = None) -> Node:
        start, end = (midnight(day, self.business) if day else None for day in (first, stop))
        return self.between(start, end)

    def on_days(self, days: Iterable[date]) -> Node:
        return any_of([self.from_day(first, stop) for first, stop in runs(days)])
