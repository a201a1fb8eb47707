"""How far each weekday, or each hour of the week, lies from the level."""

from collections import defaultdict, deque
from statistics import median

from trueup.detect.series.level import Level
from trueup.detect.series.noise import Noise
from trueup.detect.series.shape import Grain, Slot

WEEKS = 8


class Rhythm:
    def __init__(self, grain: Grain) -> None:
        self._weekly = grain.has_weekdays
        self._seen: dict[Slot, deque[float]] = defaultdict(lambda: deque(maxlen=WEEKS))
        self._doubted: set[Slot] = set()

    def learn(self, slot: Slot, offset: float) -> None:
        self._seen[slot].append(offset if self._weekly else 0.0)

    def doubt(self, slot: Slot, offset: float) -> None:
        """A young slot was flagged. If that happens again, the fault was in its first values."""
        if slot in self._doubted or self.unseen(slot):
            self.learn(slot, offset)
        self._doubted.add(slot)

    def forget(self, slot: Slot) -> None:
        self._seen[slot].clear()

    def offset(self, slot: Slot) -> float:
        """The mean of the middle half."""
        ordered = sorted(self._seen[slot]) or [median(self.week(slot))]
        cut = (len(ordered) + 1) // 4
        return sum(ordered[cut : len(ordered) - cut]) / (len(ordered) - 2 * cut)

    def week(self, slot: Slot) -> list[float]:
        """The offset of this period on each weekday."""
        return [median(seen) for day in range(7) if (seen := self._seen[day, slot[1]])] or [0.0]

    def unseen(self, slot: Slot) -> bool:
        return not self._seen[slot]

    def young(self, slot: Slot) -> bool:
        return len(self._seen[slot]) < 3

    def candidates(self, slot: Slot) -> list[float]:
        """What a young slot may turn out to be: one low Sunday is a weekend or an incident."""
        seen, week = self._seen[slot], self.week(slot)
        return [*seen, median(week)] if seen else week


def begin(
    early: list[tuple[float, Slot, float]], grain: Grain, rhythm: Rhythm, noise: Noise
) -> Level:
    """Fills the rhythm and the noise from the first points (time, slot, value); gives the level."""
    slope, end = _slope(early), early[-1][0]
    flat = [(slot, value + slope * (end - at)) for at, slot, value in early]
    level = median(value for _, value in flat)
    by_period = defaultdict(list)
    for slot, value in flat:
        rhythm.learn(slot, value - level)
        by_period[slot[1]].append(value)
    for period, values in by_period.items():
        noise.seed(period, values)
    return Level(grain.per_day, end, level, slope)


def _slope(early: list[tuple[float, Slot, float]]) -> float:
    """The change from one week to the next, if the slots agree on it."""
    last: dict[Slot, tuple[float, float]] = {}
    slopes = []
    for at, slot, value in early:
        if slot in last and at > last[slot][0]:
            slopes.append((value - last[slot][1]) / (at - last[slot][0]))
        last[slot] = at, value
    if len(slopes) < 3:
        return 0.0
    slopes.sort()
    cut = len(slopes) // 4
    slope = median(slopes)
    return slope if abs(slope) > slopes[-1 - cut] - slopes[cut] else 0.0
