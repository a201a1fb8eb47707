"""time_shift: a source's event time moved to another zone or clock."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
from sqlglot import exp

from trueup.diagnose.case import VOLUME, Case, harmless, on_same_days
from trueup.diagnose.onset import Boundary, Slice, first_of, odds
from trueup.diagnose.readers import pass_through
from trueup.diagnose.spans import Span, span_of
from trueup.domain.incidents import Cause, Evidence, Symptom
from trueup.graph.tracing import Ref
from trueup.graph.trees import ref
from trueup.lab.corrections import Rewrite
from trueup.lab.findings import Finding, Gauge
from trueup.lab.lab import Lab
from trueup.lab.profiles import moment, profile_of
from trueup.lab.tables import Table, table_of
from trueup.lab.words import duration, when
from trueup.lab.world import World
from trueup.sql.build import Node, all_of, col, count_if, fill, lit
from trueup.sql.shapes import text
from trueup.sql.time import DAY, TimeColumn

_STEP = 1800  # zones differ by whole or half hours
_SUMMER_TIME = ("America/New_York", "Europe/London", "Australia/Sydney", "Pacific/Auckland")


def time_shift(case: Case, symptom: Symptom) -> Finding | None:
    lab, table = case.lab, table_of(case.lab, symptom.asset)
    assert table.event
    by_load = table.load is not None and table.load.has_hours
    found = (_from_delay if by_load else _from_rhythm)(lab, table, symptom.days)
    if found is None:
        return None
    seconds, part, span, evidence = found
    name, zone = table.event.name, lab.options.zone
    if not by_load and abs(seconds) == 3600 and _summer_time_changed(symptom.days[0]):
        why = f"{lab.label(table.id)} moved by an hour with summer time: set `timezone`"
        return harmless(symptom, why)
    onset = first_of(lab, table, span.rows if span else table.event.from_day(symptom.days[0]))
    moved = f"{duration(seconds)} {'later' if seconds > 0 else 'earlier'}"
    where = f" where {part}" if part else ""
    since = onset.since - timedelta(seconds=seconds) if onset.since and span else onset.since
    days = tuple(sorted({*onset.days, *symptom.days}))
    finding = Finding(
        Cause(
            kind="time_shift",
            asset=table.id,
            column=name,
            slice=str(part) if part else None,
            since=since,
            first_bad_load=onset.first_load,
            evidence=(evidence,),
        ),
        f"{lab.label(table.id, name)} is now stamped {moved} than before{where}",
        (days[0] - DAY, *days),
        explains=on_same_days(table.id, days, *VOLUME, "freshness_hours"),
    )
    if span is None or not span.sure or table.event.kind not in ("timestamp", "timestamptz"):
        return replace(finding, notes=("No fix: the data does not show exactly which rows moved.",))
    gauge = _gauge(Ref(table.id, name), span, seconds)
    if gauge.measure(lab, lab.live) <= (gauge.high or 0):
        return replace(finding, harmless=True)
    amount = exp.Interval(this=lit(str(abs(seconds) // 60)), unit=exp.var("MINUTE"))
    if seconds % 3600 == 0:
        amount = exp.Interval(this=lit(str(abs(seconds) // 3600)), unit=exp.var("HOUR"))
    template = f"case when $bad then $c {'-' if seconds > 0 else '+'} $amount else $c end"
    fix = Rewrite(
        table.id,
        {
            column: fill(template, bad=span.rows, c=col(column), amount=amount)
            for column in (name, *_moved_with_it(lab, table, span, seconds))
        },
        title=f"Move {lab.label(table.id, name)} back to its old clock{where}",
        why=f"Stamped {moved}{where} from {when(since or span.start.at, zone)}.",
    )
    return replace(finding, corrections=(fix,), gauge=gauge, healthy=span.healthy)


Shifted = tuple[int, Slice | None, Span | None, Evidence]


def _from_delay(lab: Lab, table: Table, days: tuple[date, ...]) -> Shifted | None:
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
    if seconds > 0 and after[0] >= 0 and _rotation(lab, table, days, part)[0] != seconds:
        return None  # simply quicker loading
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


def _rotation(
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
    past, now = counts
    shares = (past + 0.5) / (past + 0.5).sum()
    expected = [np.roll(shares, turn) * now.sum() for turn in range(48)]
    misfit = np.array([2 * (now * np.log(np.maximum(now, 1e-9) / e)).sum() for e in expected])
    misfit[1::2] += 6  # half-hour zones are rare
    turn = int(misfit.argmin())
    gain = (misfit[0] - misfit[turn]) / max(misfit[turn], 48)
    return ((turn + 23) % 48 - 23) * _STEP, float(gain), shown


def _from_rhythm(lab: Lab, table: Table, days: tuple[date, ...]) -> Shifted | None:
    """With no load time: the day's rhythm has kept its shape, and turned."""
    labels = profile_of(lab, table.id).segments
    options = [None, *(Slice(column, (label,)) for column, label in labels)]
    turns = [(part, *_rotation(lab, table, days, part)) for part in options[:1]]
    if turns[0][2] < 8:
        turns += [(part, *_rotation(lab, table, days, part)) for part in options[1:40]]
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


def _summer_time_changed(day: date) -> bool:
    def offset(on: date, zone: str) -> timedelta | None:
        return datetime.combine(on, time(12), ZoneInfo(zone)).utcoffset()

    return any(offset(day - 4 * DAY, zone) != offset(day + DAY, zone) for zone in _SUMMER_TIME)


def _moved_with_it(lab: Lab, table: Table, span: Span, seconds: int) -> list[str]:
    """Other timestamps whose distance from the event time is what it always was."""
    assert table.event
    found = []
    for name, kind in table.times.items():
        if kind not in ("timestamp", "timestamptz"):
            continue
        if name in (table.event.name, table.load and table.load.name):
            continue
        other = replace(table.event, name=name, kind=kind)
        query = fill(
            """select quantile_cont(case when $before then $d end, 0.5),
                      quantile_cont(case when $bad then $d end, 0.5) from $t""",
            before=span.before,
            bad=span.rows,
            d=fill("$a - $b", a=other.seconds(), b=table.event.seconds()),
            t=ref(table.id),
        )
        was, now = lab.world.one(query)
        if was is not None and now is not None and abs(now - was) < abs(seconds) / 4:
            found.append(name)
    return found


def _gauge(column: Ref, span: Span, seconds: int) -> Gauge:
    def newest(lab: Lab, asset_id: str, name: str) -> Node:
        kind = table_of(lab, asset_id).times.get(name, "timestamp")
        return fill("max($s)", s=TimeColumn(name, kind, "UTC", "UTC").seconds())

    def measure(lab: Lab, world: World) -> float:
        offsets = pass_through(
            lab,
            world,
            column,
            (span.before, span.rows),
            ("timestamp", "timestamptz"),
            lambda asset_id, name: newest(lab, asset_id, name),
        )
        left = [abs(seconds + (d - c) - (b - a)) for a, b, c, d in offsets]
        return min(left, default=abs(seconds)) / 3600

    return Gauge(f"hours by which {column.column} is off", measure, high=abs(seconds) / 7200)
