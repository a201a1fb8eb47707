"""duplicate_rows: a batch replayed, a key doubled, or rows that a model took twice."""

from dataclasses import replace
from datetime import date

from sqlglot import exp

from trueup.core.incidents import WITHIN_A_DAY, Cause, Evidence, Symptom
from trueup.diagnose.case import Case, harmless, on_same_days, set_aside
from trueup.diagnose.onset import Onset, first_of, start_of
from trueup.diagnose.replays import LookAlikes, compared_columns, grouped, stamps_of
from trueup.graph.tracing import Flow, Ref
from trueup.graph.trees import ref
from trueup.measure.column_roles import declared_key
from trueup.measure.compare import agree, matters
from trueup.measure.corrections import Dedupe, corrected
from trueup.measure.dated import with_time
from trueup.measure.findings import Finding
from trueup.measure.lab import Lab
from trueup.measure.probe_queries import history, partners
from trueup.measure.probes import JoinProbe, join_probe
from trueup.measure.profiles import content_columns, row_of
from trueup.measure.reach import final_models, is_read
from trueup.measure.reconcile import doubled_open_keys, repeats_stored_and_recomputed
from trueup.measure.tables import Table, is_dimension, table_of
from trueup.measure.wording import listed, percent
from trueup.sql.build import Node, all_of, col, count_if, fill
from trueup.sql.time import DAY

_BY_CHANCE = 0.002  # a usual share of equal rows above which they prove little
_NO_REPLAY = "No fix: nothing shows that they were replayed, so they may be real rows."


def replayed(case: Case, symptom: Symptom) -> Finding | None:
    lab = case.lab
    if not lab.is_root(symptom.asset):
        return None
    table, days = with_time(lab, symptom.asset), symptom.days
    assert table.event
    chronic = (symptom.expected or 0) > _BY_CHANCE
    near = table.event.on_days(days)
    if symptom.subject == "keys":
        found = doubled(lab, table, table.key, days, chronic=bool(symptom.expected))
        # Where a key always had several versions, a load of them can still come twice.
        versions = chronic and not (found.corrections or found.harmless)
        return (versions and _replay(LookAlikes(lab, table, (), near), days, chronic)) or found
    if set(content_columns(table)) <= table.times.keys():
        return None  # rows that share nothing but their time are no copies
    alike = LookAlikes(lab, table, table.key, near, restamped=symptom.subject == WITHIN_A_DAY)
    # A bulk action can be the larger symptom, with a replay on other days.
    watched = LookAlikes(lab, table, table.key, table.event.from_day(min(days[0], lab.watch_from)))
    if replay := _replay(alike, days, chronic):
        return replay
    if (replay := _replay(watched, (), chronic)) and not replay.harmless:
        return replay
    counted = alike.count()
    summary = f"In {lab.label(table.id)}, {counted.claim}"
    if not alike.is_suspect(counted):
        if not counted.result[0][1]:
            return replace(set_aside(symptom, "the rows differ in some column"), days=())
        return replace(harmless(symptom, f"{summary}, so they are taken as real"), days=())
    finding = _finding(lab, table, alike.any_copy, days, counted, summary, chronic)
    return replace(finding, corrections=(), notes=(_NO_REPLAY,))


def _replay(alike: LookAlikes, days: tuple[date, ...], chronic: bool) -> Finding | None:
    lab, table = alike.lab, alike.table
    if not (replay := alike.replay(chronic)):
        return None
    summary = f"{lab.label(table.id)} holds {replay.rows:,} replayed rows: {replay.evidence.claim}"
    if table.event and not days:
        days = (lab.watch_from, lab.today)  # the onset narrows them
    finding = _finding(lab, table, replay.fix, days, replay.evidence, summary, chronic)
    return replace(finding, cause=finding.cause.but(copies=replay.words))


def fans_out(case: Case, symptom: Symptom) -> Finding | None:
    """Many partners are a fault only where the key was meant to be unique."""
    lab = case.lab
    probe = join_probe(lab, symptom.asset, symptom.subject)
    assert probe
    origins = [
        o for k in probe.keys for o, flow in k.other_origins.items() if flow < Flow.AGGREGATE
    ]
    then = lab.remembered(probe.model).joins.get(probe.label, {})
    was_single = sum(n[1] for n in then.values()) >= 20 and not any(n[2] for n in then.values())
    # Bounded on both sides. A join to all earlier rows, or to a week of them, has many partners.
    bounds = probe.condition.find_all(exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
    ends = {c.name for bound in bounds for c in bound.find_all(exp.Column) if c.table == "o"}
    is_range = probe.forward and len(ends) == 2
    for root in dict.fromkeys(origin.asset for origin in origins):
        table = table_of(lab, root)
        joined = tuple(dict.fromkeys(o.column for o in origins if o.asset == root))
        by_key = bool(table.key) and set(table.key) <= set(joined)
        if not lab.is_root(root) or not (by_key or was_single or _mostly_one(symptom)):
            continue
        if earlier := case.found([root], "duplicate_rows"):
            return earlier[0]
        if is_range and not by_key:
            continue  # it has several rows for each key by design
        key = table.key if by_key else joined
        rows, keys = lab.world.one(_counts(table, key))
        if rows == keys:
            continue
        declared = by_key and bool(declared_key(lab, root) or rows - keys <= 0.25 * keys)
        if not (was_single or declared or _all_alike(lab, table, key)):
            continue
        lookup = _is_lookup(lab, probe)
        finding = doubled(lab, table, key, (), lookup=lookup)
        # A second payment for an order is a row of its own, however like the first it is.
        identifies = (lookup and not declared_key(lab, root)) or not (table.key or table.event)
        if not (by_key or identifies or finding.harmless):
            replay = _replay(LookAlikes(lab, table, table.key, exp.true()), (), chronic=False)
            if not (replay or was_single):
                continue
            cause = finding.cause.but(copies=None)
            finding = replay or replace(finding, cause=cause, corrections=(), notes=(_NO_REPLAY,))
        join = f", and the join of {probe.label} in {lab.label(probe.model)} repeats their rows"
        return replace(finding, summary=finding.summary + join)
    if is_range and (was_single or _mostly_one(symptom)) and origins:
        return _overlapping(case, probe, symptom, origins[0])
    return set_aside(symptom, "its key was never meant to be unique")


def _overlapping(case: Case, probe: JoinProbe, symptom: Symptom, key: Ref) -> Finding:
    """A join to the version that was valid at a time is meant to find one."""
    lab = case.lab
    if earlier := case.found([key.asset, *lab.graph.ancestors(key.asset)], "duplicate_rows"):
        return earlier[0]
    query = fill(
        """select coalesce(sum(case when partners > 1 then n end), 0) as with_several,
                  coalesce(sum(n), 0) as all_rows from $rows as s""",
        rows=partners(probe, history(lab, probe.side)),
    )
    evidence = lab.world.show(
        query, lambda k, n: f"{k:,} of {n:,} rows of {probe.side.label} find several versions"
    )
    return Finding(
        Cause(kind="duplicate_rows", asset=key.asset, column=key.column, evidence=(evidence,)),
        f"{lab.label(key.asset)} has versions of one {key.column} that overlap in time, and the "
        f"join of {probe.label} in {lab.label(probe.model)} repeats their rows",
        notes=("No fix: the data does not say which version is right.",),
    )


def _mostly_one(symptom: Symptom) -> bool:
    return (symptom.observed or 0) < 0.5


def _all_alike(lab: Lab, table: Table, key: tuple[str, ...]) -> bool:
    differing = _differing(lab, table, key)
    return len(table.kinds) > len(key) and set(differing) <= {*table.key, *stamps_of(table)}


def _is_lookup(lab: Lab, probe: JoinProbe) -> bool:
    """Whether many rows refer to the joined table, as opposed to one row to its children."""
    own = {origin for key in probe.keys for origin in key.own_origins}
    keys = ({Ref(o.asset, name) for name in table_of(lab, o.asset).key} for o in own)
    return not any(key and key <= own for key in keys)


def _filled(key: tuple[str, ...]) -> Node:
    """Rows without a key are not each other's copies."""
    return all_of([fill("$c is not null", c=col(name)) for name in key])


def _counts(table: Table, key: tuple[str, ...], where: Node | None = None) -> Node:
    return fill(
        """select count(*) as all_rows, count(distinct $key) as distinct_keys
           from $t where $filled and $where""",
        key=row_of(key),
        t=ref(table.id),
        filled=_filled(key),
        where=where or exp.true(),
    )


def _differing(
    lab: Lab, table: Table, key: tuple[str, ...], where: Node | None = None
) -> list[str]:
    """The columns in which some rows of one key disagree."""
    names = [name for name in compared_columns(lab, table) if name not in key]
    if not names:
        return []
    template = "count(distinct $v) + max(case when $c is null then 1 else 0 end)"
    values = [
        exp.alias_(fill(template, v=value, c=col(name)), f"n{index}", quoted=True)
        for index, (name, value) in enumerate(
            zip(names, grouped(lab, table.id, names), strict=True)
        )
    ]
    query = fill(
        """select $most from (select $values from $t where $filled and $where
           group by $key having count(*) > 1) as repeated""",
        most=[fill("max($n)", n=col(value.alias)) for value in values],
        values=values,
        t=ref(table.id),
        filled=_filled(key),
        where=where or exp.true(),
        key=[col(name) for name in key],
    )
    return [name for name, most in zip(names, lab.world.one(query), strict=True) if (most or 0) > 1]


def doubled(
    lab: Lab,
    table: Table,
    key: tuple[str, ...],
    days: tuple[date, ...],
    chronic: bool = False,
    lookup: bool = False,
) -> Finding:
    """For a key that identifies a row. With `lookup`, other tables' rows look it up by that key."""
    what, label = listed(key), lab.label(table.id)
    where = table.event.on_days(days) if table.event and days else None
    evidence = lab.world.show(
        _counts(table, key, where),
        lambda n, k: f"{n - k:,} of {n:,} rows repeat the {what} of another",
    )
    rows, keys = (int(value or 0) for value in evidence.result[0])
    differing, stamps = _differing(lab, table, key, where), stamps_of(table)
    order = [table.load.name] if table.load else stamps[:1]
    order += [name for name in table.key if name not in key]
    query = fill("select count(*) from $t where not $filled", t=ref(table.id), filled=_filled(key))
    by_key = Dedupe(
        table.id,
        grouped(lab, table.id, key),
        tuple(map(col, order)),
        title=f"Keep one of the repeated rows per {what} of {label}",
        why=f"{label} holds some rows twice: keep the first of each. Rows that differ all stay.",
        within=_filled(key) if lab.world.one(query)[0] else None,
    )
    content = [name for name in differing if name not in stamps]
    fix, lookup = None, lookup or is_dimension(lab, table)
    if not content or (lookup and _either_copy_will_do(lab, table, by_key, content)):
        # By the key alone, it would also drop every later correction of a row.
        same = [
            name
            for name in compared_columns(lab, table)
            if name not in (*key, *differing) and is_read(lab, Ref(table.id, name))
        ]
        fix = replace(by_key, key=grouped(lab, table.id, [*key, *same]))
    how = f"rows that differ in {listed(differing)}" if differing else "exact copies"
    share = percent((rows - keys) / max(rows, 1))
    summary = f"{label} repeats its {what} in {rows - keys:,} rows ({share}, {how})"
    finding = _finding(lab, table, fix or by_key, days, evidence, summary, chronic)
    cause = finding.cause.but(
        column=key[0] if len(key) == 1 else None,
        copies=None if differing else f"all but one of the equal rows per {what}",
    )
    finding = replace(finding, cause=cause, harmless=finding.harmless or rows == keys)
    if fix:
        return finding
    newest = replace(by_key, order=_ordered([*stamps, *order], desc=True))
    return replace(
        finding,
        corrections=(),
        harmless=finding.harmless or not matters(lab, table.id, corrected(lab, lab.live, newest)),
        notes=("No fix: the rows differ, and the data does not say which one is right.",),
    )


def _finding(
    lab: Lab,
    table: Table,
    fix: Dedupe,
    days: tuple[date, ...],
    evidence: Evidence,
    summary: str,
    chronic: bool,
) -> Finding:
    onset = _onset(lab, table, fix, days) if days else Onset()
    days = onset.days or days
    return Finding(
        onset.cause("duplicate_rows", table.id, None, evidence),
        summary,
        days,
        harmless=not matters(lab, table.id, corrected(lab, lab.live, fix)),
        explains=on_same_days(
            table.id, days, "row_count", "load_delay_seconds", "time_of_day_seconds"
        ),
        corrections=(fix,),
        healthy=None if chronic else onset.healthy,
    )


def _onset(lab: Lab, table: Table, fix: Dedupe, days: tuple[date, ...]) -> Onset:
    assert table.event
    near = table.event.from_day(days[0] - DAY, days[-1] + 2 * DAY)
    ranked = replace(fix, order=fix.order or ((table.event.node,) if table.own_event else ()))
    copies = lab.supposing(
        lambda world: world.changing(
            table.id,
            lambda rows: fill(
                "select *, $rank as _copy from $rows as t where $near",
                rank=ranked.rank(),
                rows=rows,
                near=near,
            ),
        )
    )
    return first_of(copies, table, fill("not $kept", kept=fix.keeps(fill("_copy"))))


def _ordered(names: list[str], desc: bool) -> tuple[Node, ...]:
    return tuple(exp.Ordered(this=col(name), desc=desc, nulls_first=desc) for name in names)


def _either_copy_will_do(lab: Lab, table: Table, fix: Dedupe, differing: list[str]) -> bool:
    if any(table.kinds[name] == "other" for name in differing):
        return not any(is_read(lab, Ref(table.id, name)) for name in differing)
    # Column by column, since the first of them would else decide the order alone.
    worlds = [
        corrected(lab, lab.live, replace(fix, order=_ordered([name], desc)))
        for name in differing
        if is_read(lab, Ref(table.id, name))
        for desc in (False, True)
    ]
    finals = final_models(lab, table.id)
    return all(agree(lab, model, worlds[0], other) for other in worlds[1:] for model in finals)


def taken_twice(case: Case, symptom: Symptom) -> Finding | None:
    lab, model = case.lab, symptom.asset
    if upstream := case.found(lab.graph.ancestors(model), "duplicate_rows"):
        return None if upstream[0].harmless else upstream[0]
    if not lab.graph[model].is_incremental or model in lab.world.live:
        return None
    table = table_of(lab, model)
    evidence = lab.world.show(
        repeats_stored_and_recomputed(lab, model, symptom.days),
        lambda held, given: f"It holds {held:,} repeated rows, and its SQL gives {given:,}",
    )
    held, given = (int(value or 0) for value in evidence.result[0])
    if held <= given:
        return None
    summary = f"{lab.label(model)} took {held - given:,} rows twice; its inputs hold them once"
    column = None
    for name in table.key:
        query = fill(
            "select $n as null_keys from $t",
            n=count_if(fill("$c is null", c=col(name))),
            t=ref(model),
        )
        if lab.graph[model].unique_key and lab.world.one(query)[0]:
            column = name
            summary += f". Its unique key {name} is null in some rows, which no run can match"
    since = start_of(lab, symptom.days)
    return Finding(
        Cause(kind="duplicate_rows", asset=model, column=column, since=since, evidence=(evidence,)),
        summary,
        symptom.days,
        explains=on_same_days(model, symptom.days, "duplicate_rate", "repeated_rows"),
        notes=(f"Each run repeats those rows again until {column} is never null.",)
        if column
        else (),
    )


def open_twice(case: Case, symptom: Symptom) -> Finding | None:
    lab = case.lab
    query = doubled_open_keys(lab, symptom.asset)
    assert query
    evidence = lab.world.show(query, lambda n: f"{n:,} keys have more than one current row")
    return Finding(
        Cause(kind="duplicate_rows", asset=symptom.asset, evidence=(evidence,)),
        f"The snapshot {lab.label(symptom.asset)} has several current rows for "
        f"{symptom.observed:,.0f} keys",
        notes=("A snapshot is never rebuilt, since its history exists nowhere else.",),
    )
