"""The queries that measure a probe."""

from collections.abc import Callable, Iterable
from datetime import date
from functools import partial
from typing import NamedTuple

from sqlglot import exp

from trueup.core.interfaces import Row
from trueup.measure.day_marks import marks_through, rows_by_day
from trueup.measure.kept import kept_rows
from trueup.measure.lab import WATCH, Lab
from trueup.measure.probes import FilterProbe, JoinProbe, Side
from trueup.measure.profiles import UNDATED
from trueup.measure.tables import readable
from trueup.measure.versions import code_of
from trueup.measure.world import World
from trueup.sql.build import Node, all_of, col, count_if, fill
from trueup.sql.time import DAY

PROBE_DAYS = 100
_ENOUGH_ROWS = 1000


class Matches(NamedTuple):
    rows: int  # those with a key
    matched: int
    doubled: int  # rows with more than one partner
    keys: int


def window(lab: Lab, side: Side, days: Iterable[date] = ()) -> Node:
    """These days. By default the recent ones, since the other side may have dropped old rows."""
    if side.time is None:
        return exp.true()
    if chosen := list(days):
        return side.time.on_days(chosen)
    return side.time.from_day(recent_from(lab, side), lab.today + DAY)


def recent_from(lab: Lab, side: Side) -> date:
    """Two weeks back from its newest row, or as far as it takes to have enough rows."""
    source = readable(lab, side.follows) if side.follows else None
    if source is None or not (source.first and source.last):
        return lab.watch_from
    per_day = source.rows / ((source.last - source.first).days + 1)
    days = min(PROBE_DAYS, max(WATCH.days, round(_ENOUGH_ROWS / per_day)))
    return min(lab.today, lab.day_of(source.last)) - days * DAY


def history(lab: Lab, side: Side) -> Node:
    return side.time.from_day(*_span(lab, side)) if side.time else exp.true()


def _span(lab: Lab, side: Side) -> tuple[date, date]:
    first = min(recent_from(lab, side), max(lab.first_day, lab.today - PROBE_DAYS * DAY))
    return first, lab.today + DAY


def _by_day(lab: Lab, probe: JoinProbe | FilterProbe, query: Callable[[Node], Node]) -> list[Row]:
    side, slot = probe.side, f"{probe.model} {probe.label}"
    if lab.options.cache and not code_of(lab, probe.model):
        return lab.world.rows(query(history(lab, side)))
    if side.time is None:
        return kept_rows(lab, slot, query(exp.true()))
    driver, marks, whole = readable(lab, side.driver) if side.driver else None, None, None
    if driver and driver.marks:
        whole = query(exp.true())
        marks = marks_through(lab, side.timed_rows, driver.id, driver.marks, whole)
    return rows_by_day(lab, slot, marks, side.time, _span(lab, side), query, unbounded=whole)


def day_of(side: Side) -> Node:
    return side.time.day() if side.time else fill("cast(null as date)")


def partners(probe: JoinProbe, where: Node) -> Node:
    """Per day and key: `n` rows, each with `partners` partners. The key is read through `s`."""
    own = [col(name, "s") for name in probe.side.columns]
    other = [col(name) for name in probe.other.columns]
    keyed = all_of([fill("$k is not null", k=key.own) for key in probe.keys])
    return fill(
        """select s.period, $own, s.n, coalesce(sum(o.n), 0) as partners
           from (select $day as period, $own, count(*) as n from $side as s
                 where $where and $keyed group by 1, $own) as s
           left join (select $other, count(*) as n from $lookup as o group by $other) as o
             on $condition
           group by s.period, $own, s.n""",
        own=own,
        day=day_of(probe.side),
        side=probe.side.timed_rows,
        where=where,
        keyed=keyed,
        other=other,
        lookup=probe.other.rows,
        condition=probe.condition,
    )


_TOTALS = """coalesce(sum(n), 0) as with_key,
             coalesce(sum(case when partners > 0 then n end), 0) as matched,
             coalesce(sum(case when partners > 1 then n end), 0) as doubled, count(*) as keys"""


def matches_by_day(lab: Lab, probe: JoinProbe) -> dict[date, Matches]:
    template = f"select period, {_TOTALS} from $rows as s group by 1 order by 1"
    rows = _by_day(lab, probe, lambda where: fill(template, rows=partners(probe, where)))
    return {day or UNDATED: Matches(*map(int, counts)) for day, *counts in rows}


def matches(world: World, probe: JoinProbe, where: Node) -> Matches:
    query = fill(f"select {_TOTALS} from $rows as s", rows=partners(probe, where))
    return Matches(*map(int, world.one(query)))


def match_rate(probe: JoinProbe, where: Node) -> Node:
    return fill(
        "select 1.0 * sum(case when partners > 0 then n else 0 end) / sum(n) from $rows as s",
        rows=partners(probe, where),
    )


def passes_by_day(lab: Lab, probe: FilterProbe) -> list[Row]:
    """Each day, its rows, and those that pass."""
    return _by_day(lab, probe, partial(_passes, probe))


def _passes(probe: FilterProbe, where: Node) -> Node:
    return fill(
        "select $day as period, count(*) as tested, $passed as passed from $side as s "
        "where $where group by 1 order by 1",
        day=day_of(probe.side),
        passed=count_if(probe.condition),
        side=probe.side.timed_rows,
        where=where,
    )
