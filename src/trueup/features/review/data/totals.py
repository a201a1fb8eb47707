"""How a model's totals move: in all, by period and by category. Small groups are never shown."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from math import isclose, isfinite
from typing import Any, Literal

from trueup.features.review.change import Change
from trueup.features.review.data.rows import Side, aliased
from trueup.features.review.types import Breakdown, Move
from trueup.measure.column_roles import MAX_LABELS, is_a_mean, is_identifier
from trueup.measure.sensitive import may_show, withheld_labels
from trueup.measure.totals import is_money
from trueup.sql.build import Node, col, fill, lit
from trueup.sql.dialects.base import ROW
from trueup.sql.kinds import NUMERIC
from trueup.sql.time import TYPED, TimeColumn

_MEASURES, _CATEGORIES_TRIED, _CATEGORIES, _MOVES, _MOST_DAYS = 4, 5, 2, 6, 31
_ALL_DAYS = 40_000

Figures = Sequence[float]  # the rows, then each measure
Groups = Mapping[Any, Figures]


class Totals:
    def __init__(
        self,
        change: Change,
        asset: str,
        sides: tuple[Side, Side],
        columns: Sequence[str],
        differing: Collection[str],
    ) -> None:
        self._labs, self._asset, self._sides = (change.old.lab, change.new.lab), asset, sides
        self._least = change.new.lab.options.min_group_size
        # Under both versions, so that a branch cannot bring a column to light by unmarking it.
        shown = (c for c in columns if all(may_show(lab, asset, c) for lab in self._labs))
        self._columns = sorted(shown, key=lambda column: column not in differing)
        numbers = (c for c in columns if all(side.kind(c) in NUMERIC for side in sides))
        sums = (c for c in numbers if not (is_identifier(c) or is_a_mean(c)))
        self._amounts = sorted(sums, key=lambda c: (c not in differing, not is_money(c)))
        self._summed = [c for c in self._amounts if c in self._columns][:_MEASURES]
        self._names = ["rows", *self._summed]

    def overall(self) -> tuple[tuple[Move, ...], float]:
        """The totals that move and may be shown, and the largest share by which any moves."""
        before, after = (_figures(side.aggregate(_measures(self._amounts))) for side in self._sides)
        moves = [
            Move(label=label, before=was, after=now)
            for label, was, now in zip(self._amounts, before[1:], after[1:], strict=True)
            if _moved(was, now)
        ]
        shown = (
            one for one in moves if one.label in self._summed and self._is_large(before, after)
        )
        return tuple(shown), max((move.share for move in moves), default=0)

    def breakdowns(self) -> Iterator[Breakdown]:
        texts = (c for c in self._of_kind(("text", "boolean")) if not is_identifier(c))
        found = filter(None, map(self._by_label, list(texts)[:_CATEGORIES_TRIED]))
        yield from (one for _, one in zip(range(_CATEGORIES), found, strict=False))
        declared = (self._labs[1].graph[self._asset].event_time or "").lower()
        times = sorted(self._of_kind(TYPED), key=lambda column: column.lower() != declared)
        if times and (dated := self._by_period(times[0])):
            yield dated

    def _by_label(self, column: str) -> Breakdown | None:
        label = fill("cast($v as text)", v=col(column))
        before, after = (
            self._grouped(side, label, MAX_LABELS + 1, side.text(column)) for side in self._sides
        )
        if max(len(before), len(after)) > MAX_LABELS:
            return None
        labels = {label for label in (*before, *after) if label is not None}
        hidden = {
            one for lab in self._labs for one in withheld_labels(lab, self._asset, column, labels)
        }
        found = self._breakdown(column, "label", before, after, hidden)
        return found if found and found.moves else None

    def _by_period(self, column: str) -> Breakdown | None:
        zone = self._labs[1].options.zone
        clocks = (TimeColumn(column, TYPED[s.kind(column)], "UTC", zone) for s in self._sides)
        before, after = (
            self._grouped(side, clock.day(), _ALL_DAYS)
            for side, clock in zip(self._sides, clocks, strict=True)
        )
        daily = self._breakdown(column, "day", before, after)
        if daily and (daily.of > _MOST_DAYS or not daily.moves):
            monthly = self._breakdown(column, "month", _by_month(before), _by_month(after))
            if monthly and monthly.moves:
                daily = monthly.but(moved=daily.moved, of=daily.of)
        return daily and daily.but(moves=tuple(sorted(daily.moves, key=lambda move: move.label)))

    def _breakdown(
        self,
        column: str,
        grain: Literal["day", "month", "label"],
        before: Groups,
        after: Groups,
        hidden: Collection[str] = (),
    ) -> Breakdown | None:
        none = [0.0] * len(self._names)
        pairs = {g: (before.get(g, none), after.get(g, none)) for g in (*before, *after)}
        moved = (
            (at, [group for group, (was, now) in pairs.items() if _moved(was[at], now[at])])
            for at in (*range(1, len(self._names)), 0)
        )
        at, groups = next(((at, groups) for at, groups in moved if groups), (0, []))
        if not groups:
            return None
        shown = [g for g in groups if g not in hidden and self._is_large(*pairs[g])]
        shown.sort(key=lambda g: (-abs(pairs[g][1][at] - pairs[g][0][at]), str(g)))
        del shown[_MOVES:]
        # What is left over can be worked out from the total, so it must not be a small group.
        while shown and not self._is_large(
            *([sum(f[0] for g, f in side.items() if g not in shown)] for side in (before, after))
        ):
            shown.pop()
        moves = (
            Move(
                label="(null)" if g is None else str(g)[:60],
                before=pairs[g][0][at],
                after=pairs[g][1][at],
            )
            for g in shown
        )
        return Breakdown(
            by=column,
            grain=grain,
            measure=self._names[at],
            moves=tuple(moves),
            moved=len(groups),
            of=len(pairs),
        )

    def _of_kind(self, kinds: Collection[str]) -> list[str]:
        return [c for c in self._columns if all(side.kind(c) in kinds for side in self._sides)]

    def _is_large(self, *versions: Figures) -> bool:
        return not any(0 < figures[0] < self._least for figures in versions)

    def _grouped(self, side: Side, by: Node, most: int, exact: Node | None = None) -> Groups:
        """`exact` tells apart labels that the engine takes for equal."""
        query = fill(
            f"select $all from $rows as {ROW} group by $keys limit $most",
            all=aliased([by, *_measures(self._summed)]),
            rows=side.rows,
            keys=[lit(1), *([exact] if exact else [])],
            most=most,
        )
        return {group: _figures(values) for group, *values in side.ask(query)}


def _measures(summed: Sequence[str]) -> list[Node]:
    return [fill("count(*)"), *(fill("sum(cast($v as double))", v=col(c)) for c in summed)]


def _figures(values: Sequence[Any]) -> Figures:
    """JSON has no NaN or infinity, and a total of one says nothing."""
    return [number if isfinite(number := float(value or 0)) else 0.0 for value in values]


def _moved(was: float, now: float) -> bool:
    return not isclose(was, now, rel_tol=1e-9, abs_tol=1e-9)


def _by_month(days: Groups) -> Groups:
    months = defaultdict[str | None, list[Figures]](list)
    for day, figures in days.items():
        months[day and str(day)[:7]].append(figures)
    return {month: list(map(sum, zip(*each, strict=True))) for month, each in months.items()}
