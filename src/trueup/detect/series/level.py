"""The level of a series: it follows gradual drift, and holds still through an abrupt step."""

import math
from collections import deque
from statistics import median

from trueup.detect.series.shape import DAY
from trueup.detect.series.step import Step

SLOW, FAST = 0.1, 0.8  # the share of each error that moves the slow and the fast average
MEMORY = 112  # days (or longer periods) of past levels
STEADY = 2.5  # a drop is held if it is this many times what the level has lately wandered
TREND = 6  # a trend counts if it covers this many times the wander around it

Levels = list[tuple[float, float]]


class Level:
    def __init__(self, per_day: int, at: float, value: float, slope: float) -> None:
        self._per_day = per_day
        self._at, self._slow, self._slope = at, value, slope
        self._lead = 0.0  # the fast average less the slow one
        self._fit = (0.0, 0.0)  # sums that regress the next error on the lead
        self._past: deque[tuple[float, float]] = deque([(at, value)], maxlen=MEMORY)
        self._usual = value - slope * at
        self._count = 0
        self.step: Step | None = None

    def expected(self, at: float) -> float:
        """Between the two averages: near the fast one if errors have tended to carry over."""
        xy, xx = self._fit
        share = min(1.0, max(0.0, xy / xx)) if xx and self._count > 10 else 0.3
        stale = self._per_day > 1 and at - self._at > DAY / 4
        return self.slow(at) + (0.0 if stale else share * self._lead)

    def slow(self, at: float) -> float:
        return self._slow + self._slope * (at - self._at)

    def usual(self, at: float) -> float:
        """The median level of the last four weeks, which a passing dip does not move."""
        return self._usual + self._slope * at

    def accept(self, at: float, value: float) -> None:
        """Moves the past along with the level, so that a steady series still counts as one."""
        shift = value - self.slow(at)
        self._past = deque(((time, level + shift) for time, level in self._past), maxlen=MEMORY)
        self._usual += shift
        self._at, self._slow, self._lead, self.step = at, value, 0.0, None

    def learn(self, at: float, error: float, side: int, width: float, hold: bool) -> None:
        """Takes a point's error, and the side on which it left the band (0: it did not)."""
        if self.step and side == -self.step.side and not self.step.lasting:
            self.step = None
        if side and not self.step:
            self.step = Step(side, self._per_day, self._least_held(at, side) if hold else math.inf)
        if self.step is None:
            self._follow(at, error)
        elif (shift := self.step.release(error, side, width)) is not None:
            self.step = None
            if shift:
                self._at, self._slow, self._lead = at, self.expected(at) + shift, 0.0
            else:
                self._follow(at, error)

    def _follow(self, at: float, error: float) -> None:
        miss = error + self.expected(at) - self.slow(at)
        xy, xx = self._fit
        self._fit = (0.98 * xy + miss * self._lead, 0.98 * xx + self._lead * self._lead)
        slow = SLOW / math.sqrt(self._per_day)  # one odd evening must not become the level
        self._at, self._slow = at, self.slow(at) + slow * miss
        self._lead += FAST * (miss - self._lead) - slow * miss
        self._count += 1
        if self._count % self._per_day == 0:
            self._past.append((at, self._slow))
            past = list(self._past)
            if self._count % (7 * self._per_day) == 0 and len(past) > 14:
                self._slope = _trend(past)
            self._usual = median([level - self._slope * time for time, level in past[-28:]])

    def _least_held(self, at: float, side: int) -> float:
        """How far the series must step to be clear of everywhere it has lately been."""
        past = list(self._past)
        slope = _slope(past) if self._slope and len(past) > 14 else self._slope
        middle, wander = _line(past, slope)
        back = middle + slope * at - self.expected(at)
        # Real rises are common, and faulty ones (duplicates, units) are large.
        return max(0.0, side * back) + STEADY * max(wander, abs(back)) * (2 if side > 0 else 1)


def _trend(levels: Levels) -> float:
    slope = _slope(levels)
    covered = abs(slope) * (levels[-1][0] - levels[0][0])
    return _slope(levels[-MEMORY // 2 :]) if covered > TREND * _line(levels, slope)[1] else 0.0


def _slope(levels: Levels) -> float:
    pairs = zip(levels, levels[len(levels) // 2 :], strict=False)
    return median([(b - a) / (end - start) for (start, a), (end, b) in pairs if end > start] or [0])


def _line(levels: Levels, slope: float) -> tuple[float, float]:
    """The intercept of a line with this slope, and how far the levels wander from it."""
    flat = [level - slope * time for time, level in levels]
    middle = median(flat)
    return middle, sorted(abs(level - middle) for level in flat)[int(0.97 * len(flat))]
