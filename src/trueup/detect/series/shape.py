"""What kind of series this is, as far as the earlier points tell."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from statistics import median_low
from typing import NamedTuple

MINUTE, HOUR, DAY = 60, 3600, 86400
WEEK = 7 * DAY

Time = datetime | date
Slot = tuple[int, int]  # the weekday, and the period within the day


def clock(time: Time) -> float:
    """Seconds on the wall clock, so that 09:00 stays 09:00 when summer time starts."""
    seconds = time.toordinal() * DAY
    if isinstance(time, datetime):
        return seconds + time.hour * HOUR + time.minute * MINUTE + time.second
    return seconds


def day_of(time: Time) -> date:
    return time.date() if isinstance(time, datetime) else time


class Period(NamedTuple):
    at: float  # its start on the wall clock
    day: date
    slot: Slot
    length: float  # against a usual period
    holiday: str | None
    near_holiday: bool


@dataclass(frozen=True)
class Grain:
    step: int = DAY
    regular: bool = True

    @property
    def per_day(self) -> int:
        return max(1, DAY // self.step)

    @property
    def has_weekdays(self) -> bool:
        return self.step <= DAY

    def slot(self, time: Time) -> Slot:
        if not self.has_weekdays:
            return 0, 0
        if self.step == DAY or not self.regular:
            return time.weekday(), 0
        # A quarter of a period early still counts, since schedulers are not punctual.
        days, seconds = divmod(int(clock(time) + self.step / 4), DAY)
        return (days - 1) % 7, seconds // self.step

    def length(self, time: Time) -> float:
        """This period against a usual one: 23/24 on a short day, 28/30 in February."""
        if self.regular and 28 * DAY <= self.step <= 31 * DAY and time.day == 1:
            following = date(time.year + time.month // 12, time.month % 12 + 1, 1)
            return (following - day_of(time)).days / 30.4
        if self.step == DAY and isinstance(time, datetime) and time.tzinfo:
            end = datetime.combine(date.fromordinal(time.toordinal() + 1), time.timetz())
            return (end.timestamp() - time.timestamp()) / DAY
        return 1.0


@dataclass(frozen=True)
class Shape:
    grain: Grain = Grain()
    sign: int | None = None  # 1 or -1; 0 once both were seen; None while there were only zeros
    whole: bool = True


def shapes(points: Sequence[tuple[Time, float]]) -> Iterator[Shape]:
    """For each point, the shape of the points before it.

    A new shape means learning again from the start, so it may change only a few times: the grain
    is looked at when the number of points doubles, and the other two never change back.
    """
    shape = Shape()
    gaps: deque[float] = deque(maxlen=64)
    for index, (time, value) in enumerate(points):
        yield shape
        if index and (gap := clock(time) - clock(points[index - 1][0])) > 0:
            gaps.append(gap)
        if gaps and index & (index - 1) == 0:
            shape = replace(shape, grain=_grain(gaps))
        if shape.whole and value % 1:
            shape = replace(shape, whole=False)
        if value and shape.sign not in (0, sign := 1 if value > 0 else -1):
            shape = replace(shape, sign=sign if shape.sign is None else 0)


def _grain(gaps: Sequence[float]) -> Grain:
    # Missing periods only lengthen gaps, so the period is among the short ones.
    short = sorted(gaps)[len(gaps) // 4]
    steps = [m * MINUTE for m in (1, 2, 5, 10, 15, 20, 30)] + [h * HOUR for h in (1, 2, 3, 4, 6, 8)]
    step = min([*steps, 12 * HOUR, DAY, WEEK, 30 * DAY], key=lambda step: abs(step / short - 1))
    on_grid = sum(abs(gap / step - max(1, round(gap / step))) < 0.1 for gap in gaps)
    if on_grid >= 0.75 * len(gaps):
        return Grain(step)
    return Grain(max(1, round(median_low(gaps))), regular=False)
