"""Judges each point of a time series against a band learned from the points before it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime
from statistics import median

from trueup.domain.series import Direction, Point

MIN_EFFECT = 0.1


def judge(
    points: Sequence[tuple[datetime | date, float]],
    *,
    holidays: str | None = None,
    direction: Direction = "both",
    counts: bool | None = None,
    accepted: Sequence[date] = (),
    min_effect: float = MIN_EFFECT,
    caution: float = 1.0,
) -> list[Point]:
    """One `Point` for each of `points`, in the same order."""
    slots: dict[tuple[int, int], list[float]] = defaultdict(list)
    errors: list[float] = []
    judged = []
    for index, (time, value) in enumerate(points):
        earlier = slots[time.weekday(), time.hour if isinstance(time, datetime) else 0]
        point = Point(time=time, value=value)
        if earlier:
            expected = median(earlier[-6:])
            if index >= 12 and errors:
                width = caution * max(min_effect, 7 * median(errors[-56:])) * abs(expected)
                low = max(expected - width, expected / 100) if expected > 0 else expected - width
                point = point.but(
                    expected=expected,
                    low=None if direction == "up" else low,
                    high=None if direction == "down" else expected + width,
                )
            if expected and not point.anomalous:
                errors.append(abs(value / expected - 1))
        if not point.anomalous:
            earlier.append(value)
        judged.append(point)
    return judged
