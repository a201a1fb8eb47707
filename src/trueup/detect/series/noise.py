"""How far a healthy point strays from what was expected."""

import math
from collections import defaultdict, deque
from itertools import pairwise
from statistics import median

from trueup.detect.series.shape import Slot

ERRORS = 56  # errors kept for each period of the day
FEW = 3  # a count that differs by no more than this is not news


class Noise:
    def __init__(self) -> None:
        self._pooled: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=ERRORS))
        self._own: dict[Slot, deque[float]] = defaultdict(lambda: deque(maxlen=12))
        self._scatter: deque[float] = deque(maxlen=ERRORS)

    def seed(self, period: int, values: list[float]) -> None:
        """Starts from day-to-day changes, capped because some of them are only the weekend."""
        changes = [abs(b - a) for a, b in pairwise(values)]
        if changes:
            cap = 1.2 * median(changes)
            weekly = [abs(b - a) for a, b in zip(values, values[7:], strict=False)]
            cap = min(cap, 1.5 * max(weekly)) if len(weekly) >= 3 else cap
            self._pooled[period].extend(min(change, cap) for change in changes)

    def learn(self, slot: Slot, error: float) -> float:
        """Gives the weight that this error deserves beside those of the other weekdays."""
        pooled, own = self._spreads(slot)
        self._own[slot].append(abs(error))
        if pooled is not None and own:
            return pooled / own
        self._pooled[slot[1]].append(abs(error))
        return 1.0

    def spread(self, slot: Slot) -> float | None:
        """A standard deviation, read from a quantile so that incidents do not count."""
        pooled, own = self._spreads(slot)
        return own or pooled

    def _spreads(self, slot: Slot) -> tuple[float | None, float]:
        errors = sorted(self._pooled[slot[1]])
        if len(errors) < 3:
            return None, 0.0
        doubt = (1 + 6 / len(errors)) / (1 + 6 / ERRORS)
        pooled = errors[3 * len(errors) // 4] / 1.15 * doubt
        # One weekday has too few errors to be trusted, unless it is plainly noisier than most.
        own = median(self._own[slot]) / 0.674 if len(self._own[slot]) >= 4 else 0.0
        plainly = own > 3 * doubt * errors[len(errors) // 2] / 0.674
        return pooled, max(own, pooled) if plainly and len(self._own) > 1 else 0.0

    def learn_count(self, count: float, expected: float) -> None:
        self._scatter.append(min(4.0, (count - expected) * ((count - expected) / expected)))

    @property
    def randomness(self) -> float:
        """1 for counts of independent events, down to 0 for a count that never varies."""
        return min(1.0, 2 * sum(self._scatter) / len(self._scatter)) if self._scatter else 1.0

    def count_range(self, least: float, most: float, deviations: float) -> tuple[float, float]:
        """What chance alone allows. The square root of a Poisson count has a deviation of 1/2."""
        randomness = self.randomness
        reach = deviations / 2 * math.sqrt(randomness)
        few = FEW if randomness > 0.05 else 1.5
        return (
            min(max(0.0, math.sqrt(least) - reach) ** 2, least - few),
            max((math.sqrt(most) + reach) ** 2, most + few),
        )
