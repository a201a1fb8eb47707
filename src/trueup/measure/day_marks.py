"""A mark for each day of some rows, which differs once that day's rows do.

Only the days whose marks have moved are measured again.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import date

from sqlglot import exp

from trueup.core.assets import Partition, Partitions
from trueup.core.interfaces import Row
from trueup.graph.trees import asset_of
from trueup.measure.kept import kept_answer, kept_by_day
from trueup.measure.lab import Lab
from trueup.measure.versions import is_steady, joined, version_read_by
from trueup.measure.world import World
from trueup.sql.build import Node, any_of, col, fill, lit
from trueup.sql.row_wise import is_row_wise
from trueup.sql.time import DAY, TYPED, TimeColumn

_PSEUDO_COLUMNS = re.compile(r"\b_(?:partitiontime|partitiondate|table_suffix)\b")


@dataclass(frozen=True)
class Marks:
    days: Mapping[Partition, str]  # None has the rows whose time is a placeholder, or unknown
    since: date = date.min  # earlier days were not looked at
    # Where the rows come from a partitioned table: which, its partitions that hold each day, and
    # the views in between.
    table: str | None = None
    partitions: Partitions | None = None
    holding: Mapping[Partition, Collection[Partition]] = field(default_factory=dict)
    views: tuple[str, ...] = ()

    def between(self, first: date, stop: date) -> dict[Partition, str]:
        first = max(first, self.since)
        return {
            d: mark for d, mark in self.days.items() if isinstance(d, date) and first <= d < stop
        }

    def world(self, lab: Lab, days: Collection[Partition]) -> World:
        """One that has these days' rows, and reads no other partition for them."""
        if not (self.table and self.partitions):
            return lab.world
        wanted = {partition for day in days for partition in self.holding.get(day, ())}
        sql = " ".join(lab.graph[reader].sql or "" for reader in lab.graph.children(self.table))
        hidden = sorted(set(_PSEUDO_COLUMNS.findall(sql.lower())))  # which `*` leaves out
        template = "select $columns from $rows as t where $kept"
        columns, kept = [exp.Star(), *map(col, hidden)], among(self.partitions, wanted)
        return lab.world.running(self.views).changing(
            self.table, lambda rows: fill(template, columns=columns, rows=rows, kept=kept)
        )

    def through(self, definition: str, exact: bool = True) -> "Marks":
        """Those of rows made from these, one by one. On another clock a row may fall a day off."""
        days: dict[Partition, str] = defaultdict(lambda: definition)
        holding: dict[Partition, set[Partition]] = defaultdict(set)
        for day in sorted(day for day in self.days if isinstance(day, date)):
            for near in (day,) if exact else (day - DAY, day, day + DAY):
                days[near] += f" {day} {self.days[day]}"
                holding[near].update(self.holding.get(day, ()))
        since = self.since if exact or self.since == date.min else self.since + DAY
        return replace(self, days=dict(days), holding=dict(holding), since=since)

    def beside(self, other: "Marks") -> "Marks":
        """For a query that compares the two."""
        days = {d: f"{self.days.get(d)} {other.days.get(d)}" for d in {*self.days, *other.days}}
        return replace(self, days=days, since=max(self.since, other.since))


def marks_through(
    lab: Lab, rows: Node | None, driver: str, marks: Marks, whole: Node | None = None
) -> Marks | None:
    """For `rows` that each depend on one row of `driver` and on other tables, which must be as
    they were. `whole` is the query that they are part of, which may read more tables.
    """
    if rows is None or not is_row_wise(rows):
        return None
    whole = whole or rows
    read = Counter(filter(None, map(asset_of, whole.find_all(exp.Table))))
    above = {
        one for other in read.keys() - {driver} for one in (other, *lab.graph.ancestors(other))
    }
    # `Marks.world` would take the other days from those tables too.
    if read[driver] != 1 or above & {marks.table, *marks.views}:
        return None
    others = version_read_by(lab, whole, but=driver)
    return marks.through(others) if others else None


def is_in_every_row(driver: str, query: Node) -> bool:
    """Whether no outer join of a row-wise query gives a row that has none of `driver` in it."""
    tables = list(query.find_all(exp.Table))
    item: Node | None = next((table for table in tables if asset_of(table) == driver), None)
    while item and (select := item.parent_select):
        sides = {join.side for join in select.args.get("joins") or ()}
        if sides & {"RIGHT", "FULL"} or (isinstance(item.parent, exp.Join) and item.parent.side):
            return False
        if select is query:
            return True
        item = select.parent
        if isinstance(cte := item, exp.CTE):
            item = next((t for t in tables if t.name.lower() == cte.alias.lower()), None)
    return False


def rows_by_day(
    lab: Lab,
    slot: str,
    marks: Marks | None,
    clock: TimeColumn,
    span: tuple[date, date],
    query: Callable[[Node], Node],
    read: Callable[[list[Row]], list[Row]] = list,
    unbounded: Node | None = None,
) -> list[Row]:
    """`query` takes a condition on `clock`. `read` gives rows that may be kept, each with its day
    first. Without marks, all are measured again once anything that it reads has changed.

    `unbounded` is the query for all days, where the caller has built it already.
    """
    form = marks and lab.world.sql(unbounded or query(exp.true()))
    if not (marks and form and is_steady(form)):
        return kept_answer(lab, slot, query(clock.from_day(*span)), read)
    wanted = marks.between(*span)

    def measure(changed: Collection[Partition] | None) -> list[Row]:
        within = clock.from_day(max(span[0], marks.since), span[1])
        if changed:
            within = clock.on_days(day for day in changed if isinstance(day, date))
        return read(marks.world(lab, changed or wanted).rows(query(within)))

    rows = kept_by_day(lab, slot, joined(form) or "", wanted, measure)
    return sorted(rows, key=lambda row: row[0] or date.min)


def partition_of(partitions: Partitions) -> Node:
    if partitions.kind == "suffix":
        return col(partitions.column)
    return TimeColumn(partitions.column, TYPED[partitions.kind], "UTC", "UTC").day()


def among(partitions: Partitions, wanted: Collection[Partition]) -> Node:
    column, tests = col(partitions.column), []
    if suffixes := sorted(one for one in wanted if isinstance(one, str)):
        tests.append(fill("$c in ($suffixes)", c=column, suffixes=list(map(lit, suffixes))))
    if days := [one for one in wanted if isinstance(one, date)]:
        clock = TimeColumn(partitions.column, TYPED[partitions.kind], "UTC", "UTC")
        tests.append(clock.on_days(days))
    return any_of([*tests, fill("$c is null", c=column)] if None in wanted else tests)
