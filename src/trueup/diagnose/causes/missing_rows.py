"""stale_source and partial_load: rows that a source should have and does not."""

from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise
from statistics import median

from trueup.core.incidents import Cause, Evidence, Symptom
from trueup.diagnose.case import VOLUME, Case, harmless, on_same_days, set_aside
from trueup.diagnose.slices import Slice
from trueup.graph.trees import ref
from trueup.measure.census import real_times
from trueup.measure.dated import with_time
from trueup.measure.findings import Finding
from trueup.measure.lab import Lab
from trueup.measure.load_history import load_times
from trueup.measure.profiles import profile_of, rows_in
from trueup.measure.skipped_ids import holes_query, lost_share
from trueup.measure.tables import Table, readable, table_of
from trueup.measure.wording import days_in_words, percent, when
from trueup.sql.build import Node, count_if, fill
from trueup.sql.time import DAY, midnight

_HOUR = timedelta(hours=1)


def stale(case: Case, symptom: Symptom) -> Finding | None:
    lab, table = case.lab, table_of(case.lab, symptom.asset)
    if _is_a_short_day(case, table):
        return None
    clock = table.load or table.event
    stamp = table.last_load if table.load else table.last or table.last_load
    stamp = stamp or max(load_times(lab, table.id), default=None)
    if stamp is None:
        return None
    evidence: tuple[Evidence, ...] = ()
    if clock:
        newest = "select max($c) as newest_utc from $t where $real"
        query = fill(newest, c=clock.utc(), t=ref(table.id), real=real_times(lab, clock))
        claim = f"The newest {lab.label(table.id, clock.name)} is {when(stamp, lab.options.zone)}"
        evidence = (lab.world.show(query, claim),)
        if not clock.has_hours:
            stamp += DAY
    return Finding(
        Cause(kind="stale_source", asset=table.id, since=stamp, evidence=evidence),
        f"{lab.label(table.id)} has stopped: {symptom.detail}",
        symptom.days,
        explains=on_same_days(table.id, symptom.days, *VOLUME, "time_of_day_seconds"),
    )


def no_updates(case: Case, symptom: Symptom) -> Finding:
    lab, table, first = case.lab, table_of(case.lab, symptom.asset), symptom.days[0]
    assert table.event and table.load
    query = fill(
        """select $loaded as loaded_on, count(*) as all_rows, $old as older_rows
           from $t where $near group by 1 order by 1""",
        loaded=table.load.day(),
        old=count_if(
            fill(
                "epoch($l) - epoch($e) > $s", l=table.load.day(), e=table.event.day(), s=2.5 * 86400
            )
        ),
        t=ref(table.id),
        near=table.load.from_day(first - 7 * DAY, symptom.days[-1] + DAY),
    )
    claim = f"The loads of {days_in_words(symptom.days)} hold no row that is over two days old"
    cause = Cause(
        kind="stale_source",
        asset=table.id,
        column=symptom.column,
        since=midnight(first, lab.options.zone),
        evidence=(lab.world.show(query, claim),),
    )
    summary = f"{lab.label(table.id)} still gets new rows, and no more updates to old ones. {claim}"
    return Finding(cause, summary, symptom.days)


def _is_a_short_day(case: Case, table: Table) -> bool:
    """Everything is loaded up to last midnight, and this source lacks the end of that day.

    A source that was seen to stop during that day has still stopped.
    """
    lab = case.lab
    if (
        table.id in lab.options.stopped
        or not table.last
        or not case.on(table.id, "hour_completeness")
    ):
        return False
    others = [readable(lab, a) for a in lab.graph.assets if lab.graph[a].kind == "source"]
    newest = max(
        lab.day_of(t.last)
        for t in others
        if t and t.last and (t is table or t.last <= lab.options.now)
    )
    return lab.day_of(table.last) >= max(newest, lab.today - DAY) and newest < lab.today


def rows_per_day(
    lab: Lab, table: Table, days: tuple[date, ...], part: Node, claim: str
) -> Evidence:
    assert table.event
    query = fill(
        """select $day as period, count(*) as all_rows, $part as rows_in_question
           from $t where $near group by 1 order by 1""",
        day=table.event.day(),
        part=count_if(part),
        t=ref(table.id),
        near=table.event.from_day(days[0] - 7 * DAY, days[-1] + DAY),
    )
    return lab.world.show(query, claim)


def missing_hours(case: Case, symptom: Symptom) -> Finding | None:
    lab, table = case.lab, table_of(case.lab, symptom.asset)
    assert table.event
    zone = lab.options.zone
    start, end = symptom.hours[0], symptom.hours[-1] + _HOUR
    what, span = "a gap", f"from {when(start, zone)} to {when(end, zone)}"
    if end - start > len(symptom.hours) * _HOUR + 2 * _HOUR:
        gaps = 1 + sum(b - a > _HOUR for a, b in pairwise(symptom.hours))
        what, span = f"{gaps} gaps,", f"{len(symptom.hours)} hours in all, {span}"
    hours = sorted({int(when(hour, zone)[11:13]) for hour in symptom.hours})
    same_hours = fill(
        "extract(hour from $t) in ($hours)",
        t=table.event.wall(),
        hours=[fill("$h", h=hour) for hour in hours],
    )
    counts = f"{symptom.observed:,.0f} rows where about {symptom.expected:,.0f} are usual"
    claim = f"Those hours hold {counts}"
    evidence = rows_per_day(lab, table, symptom.days, same_hours, claim)
    return Finding(
        Cause(kind="partial_load", asset=table.id, slice=span, since=start, evidence=(evidence,)),
        f"{lab.label(table.id)} has {what} {span}: {counts}",
        symptom.days,
        explains=on_same_days(
            table.id, symptom.days, *VOLUME, "time_of_day_seconds", "freshness_hours"
        ),
    )


def missing_segment(case: Case, symptom: Symptom) -> Finding | None:
    lab, table = case.lab, table_of(case.lab, symptom.asset)
    # Segments go together, as a country and its currency do. The largest gap names the slice.
    symptom = max(
        (s for s in case.on(table.id, "segment_completeness") if s.days == symptom.days),
        key=lambda s: (s.expected or 0) - (s.observed or 0),
    )
    assert symptom.column and symptom.subject
    if heir := _heir(lab, symptom):
        why = (
            f"rows of {lab.label(table.id, symptom.column)} = {symptom.subject} now come as {heir}"
        )
        return harmless(symptom, why)
    gone = [
        s.subject
        for s in case.on(table.id, "segment_completeness")
        if s.column == symptom.column and s.days == symptom.days and s.subject
    ]
    part = Slice(symptom.column, tuple(gone))
    counts = f"{symptom.observed:,.0f} rows where about {symptom.expected:,.0f} are usual"
    claim = f"{symptom.column} = {symptom.subject} has {counts}"
    evidence = rows_per_day(lab, table, symptom.days, part.condition(table), claim)
    return Finding(
        Cause(
            kind="partial_load",
            asset=table.id,
            column=symptom.column,
            slice=str(part),
            since=midnight(symptom.days[0], lab.options.zone),
            evidence=(evidence,),
        ),
        f"{lab.label(table.id)} lacks {part} on {days_in_words(symptom.days)}: {counts}",
        symptom.days,
        explains=on_same_days(table.id, symptom.days, *VOLUME, "time_of_day_seconds"),
    )


def _heir(lab: Lab, symptom: Symptom) -> str | None:
    """Another label that grew by what this one lost, so that no row is missing."""
    assert symptom.column
    profile, gap = profile_of(lab, symptom.asset), (symptom.expected or 0) - (symptom.observed or 0)

    def usual(day: date, count: dict[date, int]) -> float:
        weeks = [day - 7 * n * DAY for n in range(1, 9)]
        return median([count.get(d, 0) for d in weeks if d < symptom.days[0]][:3] or [0])

    totals = {day: profile.rows(day) for day in profile.days}
    lost = sum(usual(day, totals) - totals.get(day, 0) for day in symptom.days)
    # Its expected rows go by the others', which are more than usual if they took these over.
    own = {
        d: rows_in(c) for d, c in profile.segments[symptom.column, symptom.subject or ""].items()
    }
    gap = min(gap, max(gap / 2, sum(usual(day, own) - own.get(day, 0) for day in symptom.days)))
    for label, cells in profile.labels(symptom.column).items():
        count = {day: rows_in(cell) for day, cell in cells.items()}
        before = sum(usual(day, count) for day in symptom.days)
        excess = sum(count.get(day, 0) for day in symptom.days) - before
        if excess >= 0.7 * gap and excess >= 0.5 * before and (before == 0 or lost < 0.5 * gap):
            return label
    return None


def thin_days(case: Case, symptom: Symptom) -> Finding | None:
    """Fewer rows in no particular hour or segment: a fault only if none is left at all."""
    lab, table = case.lab, with_time(case.lab, symptom.asset)
    if not lab.is_root(table.id) or (symptom.observed or 0) >= (symptom.expected or 0):
        return None
    if symptom.metric == "table_rows":
        query = fill("select count(*) as all_rows from $t", t=ref(table.id))
        claim = f"It has {symptom.observed:,.0f} rows, and had {symptom.expected:,.0f}"
        cause = Cause(kind="partial_load", asset=table.id, evidence=(lab.world.show(query, claim),))
        lost = percent(1 - (symptom.observed or 0) / (symptom.expected or 1))
        return Finding(cause, f"{lab.label(table.id)} has lost {lost} of its rows")
    profile = profile_of(lab, table.id)
    if empty := tuple(day for day in symptom.days if not profile.rows(day)):
        claim = f"No row is dated {days_in_words(empty)}"
        assert table.event
        return short_days(
            lab, table, empty, rows_per_day(lab, table, empty, table.event.on_days(empty), claim)
        )
    return None


def skipped_keys(case: Case, symptom: Symptom) -> Finding:
    lab, days = case.lab, symptom.days
    table = with_time(lab, symptom.asset)
    assert table.event and symptom.column
    query = holes_query(ref(table.id), symptom.column, table.event.on_days(days))
    shown = lab.world.show(query, lambda n, _: f"Its {symptom.column} skips in {n:,} places")
    rows, usual = sum(map(profile_of(lab, table.id).rows, days)), symptom.expected or 0
    if not (share := lost_share(shown.result[0], rows, usual)):
        return set_aside(symptom, "its ids jumped, or are there under other days")
    found = short_days(lab, table, days, shown)
    summary = (
        f"{lab.label(table.id)} lacks {percent(share)} of its {symptom.column} values on "
        f"{days_in_words(days)}; {percent(usual)} is usual"
    )
    return replace(found, summary=summary)


def short_days(lab: Lab, table: Table, days: tuple[date, ...], evidence: Evidence) -> Finding:
    since = midnight(days[0], lab.options.zone)
    span = days_in_words(days)
    return Finding(
        Cause(kind="partial_load", asset=table.id, slice=span, since=since, evidence=(evidence,)),
        f"{lab.label(table.id)} lacks rows of {span}. {evidence.claim}",
        days,
        explains=on_same_days(table.id, days, *VOLUME),
    )
