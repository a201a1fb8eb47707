"""Tells a fault from a change in the world, once a series has left its band.

A fault starts at once and then stays the same size. The world moves over days and keeps moving.
"""

from collections import deque
from statistics import median

DRIFT = 0.4  # a step that gradually changes by this share of itself is no fault


class Step:
    """Holds the level still. A "day" is one point if the points are a day or more apart."""

    def __init__(self, side: int, per_day: int, least_held: float) -> None:
        self.side = side
        self.size = 0.0  # how far from the held level the series is; 0 until its second day
        self._day = per_day
        self._least_held = least_held
        self._errors: deque[float] = deque(maxlen=7 * per_day)
        self._outside: deque[bool] = deque(maxlen=max(3, per_day))
        self._count = 0

    @property
    def lasting(self) -> bool:
        return self._count > 7 * self._day

    def release(self, error: float, side: int, width: float) -> float | None:
        """None to go on holding the level; else how far to shift it, which is 0 after a blip."""
        self._errors.append(error)
        self._outside.append(side == self.side)
        self._count += 1
        if self._over():
            return median(list(self._errors)[-len(self._outside) :]) if self.lasting else 0.0
        if self._count < 2 * self._day:
            return None
        if not self.lasting:
            # The first day does not count, since a fault can start at any hour of it.
            size = median(list(self._errors)[self._day :])
            if self.side * size < self._least_held:
                return self._recent(2)
            if self._count <= 4 * self._day:
                self.size = size
        tolerance = max(DRIFT * abs(self.size), width)
        if self._count > 3 * self._day and abs(self._recent(3) - self.size) > tolerance:
            if not (self.lasting and self._jumped(tolerance)):
                return self._recent(2)
            self.size = self._recent(2)  # the fault got worse, or was half repaired
        return None

    def _over(self) -> bool:
        """The longer it has lasted, the more calm points it takes to believe that it ended."""
        calm = max(1, self._day // 4) * (2 if self._count > 3 * self._day else 1)
        outside = list(self._outside) if self.lasting else list(self._outside)[-calm:]
        return sum(outside) <= len(outside) // 4

    def _recent(self, days: int, ago: int = 0) -> float:
        end = len(self._errors) - ago * self._day
        return median(list(self._errors)[end - days * self._day : end])

    def _jumped(self, tolerance: float) -> bool:
        days = [self._recent(1, ago) for ago in range(3)]
        return max(abs(days[0] - days[1]), abs(days[1] - days[2])) > tolerance / 2
