"""By how much a clock moved, and in which rows."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import pairwise

import numpy as np
from sqlglot import exp

from trueup.diagnose.onset import Boundary, Slice, odds
from trueup.diagnose.spans import Span, span_of
from trueup.domain.incidents import Evidence
from trueup.graph.trees import ref
from trueup.lab.lab import Lab
from trueup.lab.profiles import moment, profile_of
from trueup.lab.shifts import best_turn
from trueup.lab.tables import Table
from trueup.lab.words import duration
from trueup.sql.build import all_of, col, count_if, fill, lit
from trueup.sql.shapes import text
from trueup.sql.time import DAY

_STEP = 1800  # zones differ by whole or half hours

Shifted = tuple[int, Slice | None, Span | None, Evidence]


def from_delay(lab: Lab, table: Table, days: tuple[date, ...]) -> Shifted | None:
    """Rows land as they always did, so the wait between event and load has moved with the stamp."""
    assert table.event and table.load
    delay = fill("$l - $e", l=table.load.seconds(), e=table.event.seconds())
    old = table.load.from_day(days[0] - 22 * DAY, days[0] - DAY)
    ends = (min(days[0] + DAY, days[-1]), days[-1] + 2 * DAY)
    best: tuple[float, Slice | None, float, float] | None = None
    for segment in (None, *table.segments):
        query = fill(
            """select $label, quantile_cont(case when $old then $d end, 0.5),
                      quantile_cont(case when $new then $d end, 0.5),
                      count(case when $new then 1 end)
               from $t where $old or $new group by 1""",
            label=text(col(segment) if segment else lit("")),
            old=old,
            new=table.event.from_day(*ends) if len(days) > 1 else table.event.on_days(days),
            d=delay,
            t=ref(table.id),
        )
        rows = [row for row in lab.world.rows(query) if None not in row]
        moved = [row for row in rows if abs(row[2] - row[1]) >= 0.8 * _STEP]
        largest = max((row[2] - row[1] for row in moved if row[3] >= 5), key=abs, default=0)
        moved = [row for row in moved if largest and (row[2] - row[1]) / largest > 0.6]
        if not moved or (segment and len(moved) == len(rows)):
            continue
        weights = [row[3] for row in moved]
        was, now = (float(np.average([row[i] for row in moved], weights=weights)) for i in (1, 2))
        # A slice that holds most rows also moves the median of all, so a true slice wins ties.
        fit = abs(now - was) * (1.0 if segment is None else 1.25)
        if best is None or fit > best[0]:
            part = Slice(segment, tuple(sorted(row[0] for row in moved))) if segment else None
            best = fit, part, was, now
    if best is None:
        return None
    _, part, was, now = best
    inside = [part.condition(table)] if part else []
    bad = fill(f"$d {'<' if now < was else '>'} $middle", d=delay, middle=round((was + now) / 2))
    query = fill(
        "select $bad, count(*) from $t where $w",
        bad=count_if(bad),
        t=ref(table.id),
        w=all_of([old, *inside]),
    )
    hits, rows_before = lab.world.one(query)
    usual = hits / max(rows_before, 1)
    span = span_of(lab, table, days, part, odds(bad, usual, 1 - usual))
    if span is None:
        return None
    quantiles = [fill("quantile_cont($d, $q)", d=delay, q=q) for q in (0.1, 0.5, 0.9)]
    query = fill(
        "select $bad as changed, $q from $t where $bad or $before group by 1 order by 1",
        bad=span.rows,
        before=span.before,
        q=quantiles,
        t=ref(table.id),
    )
    shown = lab.world.show(query, "")
    if len(shown.result) < 2:
        return None
    before, after = (np.array(row[1:], dtype=float) for row in shown.result)
    steps = before - after
    seconds = _round(float(np.median(steps)))
    # A backlog stretches the waits. A clock moves them all alike, with no pause in loading.
    alike = seconds and np.sort(np.abs(steps - seconds))[1] <= max(900, 0.1 * abs(seconds))
    if not alike or (seconds < 0 and _loading_paused(lab, table, span.start.at, -seconds)):
        return None
    if seconds > 0 and after[0] >= 0 and rotation(lab, table, days, part)[0] != seconds:
        return None  # simply quicker loading
    near = table.load.between(span.start.at - DAY / 2, span.start.at + DAY / 2)
    query = fill(
        "select $astray, count(*) from $t where $near",
        astray=count_if(fill("($bad) <> ($rows)", bad=bad, rows=span.rows)),
        t=ref(table.id),
        near=all_of([near, *inside]),
    )
    astray, rows_near = lab.world.one(query)
    if astray > 3 * usual * rows_near + 3 * (usual > 0):  # no one moment parts moved from unmoved
        span = replace(span, start=replace(span.start, sure=False))
    claim = (
        f"The usual wait from {table.event.name} to {table.load.name} went from "
        f"{before[1] / 3600:.1f} to {after[1] / 3600:.1f} hours"
    )
    return seconds, part, span, shown.but(claim=claim)


def _round(seconds: float) -> int:
    hours = round(seconds / 3600) * 3600
    return hours if abs(seconds - hours) < 1100 else round(seconds / _STEP) * _STEP


def _loading_paused(lab: Lab, table: Table, at: datetime, seconds: int) -> bool:
    loads = profile_of(lab, table.id).loads
    gaps = [(b, (b - a).total_seconds()) for a, b in pairwise(loads)]
    usual = [gap for end, gap in gaps if end < at - DAY]
    near = [gap for end, gap in gaps if at - DAY <= end <= at + DAY + timedelta(seconds=seconds)]
    return bool(usual and near) and max(near) >= float(np.quantile(usual, 0.99)) + 0.7 * seconds


def rotation(
    lab: Lab, table: Table, days: tuple[date, ...], part: Slice | None
) -> tuple[int, float, Evidence]:
    """The turn of the daily rhythm that fits best, in seconds, and how much better than none."""
    assert table.event
    whole = days[1:] or days
    like = [day - 7 * n * DAY for day in whole for n in range(1, 9)]
    query = fill(
        """select cast(floor(epoch($t) / 1800) as bigint) % 48 as half_hour,
                  count(case when $old then 1 end) as rows_before,
                  count(case when $new then 1 end) as rows_now
           from $table where ($old or $new) and $inside group by 1 order by 1""",
        t=table.event.wall(),
        old=table.event.on_days([day for day in like if day < days[0] - DAY]),
        new=table.event.on_days(whole),
        inside=part.condition(table) if part else exp.true(),
        table=ref(table.id),
    )
    shown = lab.world.show(query, "")
    counts = np.zeros((2, 48))
    for slot, *pair in shown.result:
        counts[:, int(slot or 0)] = pair
    turn, gain = best_turn(*counts)
    return turn * _STEP, gain, shown


def from_rhythm(lab: Lab, table: Table, days: tuple[date, ...]) -> Shifted | None:
    """With no load time: the day's rhythm has kept its shape, and turned."""
    labels = profile_of(lab, table.id).segments
    options = [None, *(Slice(column, (label,)) for column, label in labels)]
    turns = [(part, *rotation(lab, table, days, part)) for part in options[:1]]
    if turns[0][2] < 8:
        turns += [(part, *rotation(lab, table, days, part)) for part in options[1:40]]
    part, seconds, gain, shown = max(turns, key=lambda turn: turn[2])
    if not seconds or gain < 1.5:
        return None
    claim = f"The day's rhythm has kept its shape and moved by {duration(seconds)}"
    return seconds, part, _jump(lab, table, days, part, seconds), shown.but(claim=claim)


def _jump(
    lab: Lab, table: Table, days: tuple[date, ...], part: Slice | None, seconds: int
) -> Span | None:
    """A clock put forward leaves a gap as long as the step, and every row after it has moved."""
    assert table.event
    if seconds < 0 or days[-1] < lab.today - 2 * DAY:
        return None
    inside = [part.condition(table)] if part else []
    query = fill(
        """select moment, gap from (
               select $s as moment, $s - lag($s) over (order by $s) as gap from $t where $near) as g
           where gap >= $step order by gap desc limit 3""",
        s=table.event.seconds(),
        t=ref(table.id),
        near=all_of([*inside, table.event.from_day(days[0] - 8 * DAY, days[0] + 2 * DAY)]),
        step=seconds,
    )
    gaps = lab.world.rows(query)
    if not gaps or (len(gaps) > 1 and gaps[0][1] - gaps[1][1] < seconds / 2):
        return None
    at = moment(float(gaps[0][0] - gaps[0][1] / 2) // 60 * 60)
    return Span(Boundary(table.event, at, 0, sure=True), None, inside)
