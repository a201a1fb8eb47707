"""Where zeros are normal. They have no logarithm and no size, so they are learned apart."""

from collections import defaultdict, deque

from trueup.detect.series.shape import Grain, Slot

UNLIKELY = 0.001  # a zero, or a run of them, with a smaller chance than this is flagged


class Zeros:
    def __init__(self, grain: Grain) -> None:
        memory = 8 if grain.has_weekdays else 28
        self._seen: dict[Slot, deque[bool]] = defaultdict(lambda: deque(maxlen=memory))
        self._strays: deque[float] = deque(maxlen=12)
        self._ever = False
        self._run = 1.0  # the chance of the zeros since the last value

    def learn(self, slot: Slot, zero: bool) -> None:
        self._seen[slot].append(zero)
        self._ever |= zero

    def accept(self, slot: Slot, zero: bool) -> None:
        self._seen[slot].clear()
        self.learn(slot, zero)
        self.learn(slot, zero)

    def idle(self, slot: Slot) -> bool:
        """Nearly always zero, like a weekend in an office."""
        seen = self._seen[slot]
        return self._ever and len(seen) >= 2 and sum(seen) >= 0.75 * len(seen)

    @property
    def scattered(self) -> bool:
        """Values have turned up in idle periods, so the zeros are chance and not a timetable."""
        return len(self._strays) >= 2

    def all_idle(self) -> bool:
        return all(self.idle(slot) for slot, seen in list(self._seen.items()) if seen)

    def has_days_off(self, slot: Slot) -> bool:
        return any(self.idle((weekday, slot[1])) for weekday in range(7))

    def chance(self, slot: Slot) -> float:
        """How likely a zero is here. One zero in the past is an incident, not a habit."""
        if not self._ever:
            return 0.0
        seen = self._seen[slot]
        if seen and all(seen):
            return 1.0
        own = sum(seen) / len(seen) if sum(seen) >= 2 else 0.0
        week = [(weekday, slot[1]) for weekday in range(7)]
        if len(seen) < 4 and sum(any(self._seen[other]) for other in week) >= 4:
            return max(own, 0.5)  # too early to tell scattered zeros from a weekly pattern
        busy = [self._seen[other] for other in week if not self.idle(other)]
        if sum(map(any, busy)) >= min(3, max(2, len(busy))):
            return max(own, sum(map(sum, busy)) / sum(map(len, busy)))
        return own

    def allows(self, chance: float) -> bool:
        return chance * self._run >= UNLIKELY

    def count_run(self, zero: bool, chance: float) -> None:
        self._run = self._run * chance if zero else 1.0

    def learn_stray(self, size: float) -> None:
        self._strays.append(size)

    def stray_limit(self) -> float:
        """How large a value in an idle period can be, once such values have repeated."""
        return 4 * sorted(self._strays)[-2] if self.scattered else 0.0
