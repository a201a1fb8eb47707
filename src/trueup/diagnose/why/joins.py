"""Finds the joins whose rows have lost their partner or gained a second, and who is at fault."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import partial

from sqlglot import exp

from trueup.core.incidents import CauseKind, Evidence
from trueup.diagnose.causes.joins import is_lookup
from trueup.diagnose.why.breaks import Break, rise
from trueup.diagnose.why.experiment import Suspect, first_copies
from trueup.diagnose.why.inquiry import HISTORY_DAYS, Inquiry, evidence
from trueup.diagnose.why.periods import Period
from trueup.graph.tracing import Flow, Ref
from trueup.graph.trees import ref
from trueup.measure.column_roles import column_named, declared_key
from trueup.measure.dated import Dated, dated, noun_of
from trueup.measure.lab import Lab
from trueup.measure.probe_queries import partners
from trueup.measure.probes import JoinProbe, Key, probes_of
from trueup.measure.wording import percent
from trueup.measure.world import World
from trueup.sql.build import Node, col, fill
from trueup.sql.kinds import TEMPORAL
from trueup.sql.shapes import shape, text
from trueup.sql.time import DAY

_WORTH_SAYING = 0.05
_END = re.compile(r"(^|_)(to|end|until|expir[a-z]*)(_|$)", re.IGNORECASE)
Counts = dict[date, tuple[float, float, float]]  # rows with a key, unmatched, and matched twice


def lookups(lab: Lab, model: str) -> list[JoinProbe]:
    joins = (probe for probe in probes_of(lab, model) if isinstance(probe, JoinProbe))
    tested = (
        p for p in joins if p.side.time and not p.optional and not p.label.startswith("the test")
    )
    return [probe for probe in tested if probe.forward or probe.drops]


def named(lab: Lab, probe: JoinProbe) -> str:
    return f"the join of {probe.label} in {lab.label(probe.model)}"


def counts(world: World, probe: JoinProbe, span: Period) -> Counts:
    return {day: (float(n), float(u), float(d)) for day, n, u, d in world.rows(_query(probe, span))}


def _query(probe: JoinProbe, span: Period) -> Node:
    assert probe.side.time
    return fill(
        """select period, sum(n) as with_key,
                  sum(case when partners = 0 then n else 0 end) as unmatched,
                  sum(case when partners > 1 then n else 0 end) as doubled
           from $rows as s group by 1 order by 1""",
        rows=partners(probe, probe.side.time.from_day(span.first, span.stop)),
    )


def shown(inquiry: Inquiry, probe: JoinProbe, claim: str) -> Evidence:
    span = Period(
        inquiry.period.first - 7 * DAY, min(inquiry.period.last, inquiry.period.first + 30 * DAY)
    )
    return evidence(inquiry.lab.world, _query(probe, span), claim)


def other_side(lab: Lab, probe: JoinProbe) -> Ref | None:
    """The source column, or the snapshot's, in which partners are looked up."""
    return next((origin for key in probe.keys for origin in key.other_origins), None)


def broken_joins(inquiry: Inquiry, world: World, model: str) -> Iterator[Suspect]:
    lab, period = inquiry.lab, inquiry.period
    for probe in lookups(lab, model):
        found = counts(world, probe, Period(period.first - HISTORY_DAYS * DAY, period.last))
        for at, explain in ((1, _unmatched), (2, _doubled)):
            shares = {day: (figures[at], figures[0]) for day, figures in found.items()}
            # A parent has as many children as it likes, and gains some from scan to scan.
            has_children = at == 2 and not is_lookup(lab, probe)
            if has_children and not probe.forward:
                continue
            broke = rise(shares, period, strict=True)
            hit = broke or _standing(inquiry, probe, found, at)
            if hit and not (has_children and hit.usual):
                for suspect in explain(inquiry, world, probe, hit):
                    yield replace(suspect, standing=not broke)


def _standing(inquiry: Inquiry, probe: JoinProbe, found: Counts, at: int) -> Break | None:
    """A changed dimension spoils every day alike, so an earlier scan or the project must tell."""
    lab, period = inquiry.lab, inquiry.period
    days = tuple(day for day in found if day in period)
    rows, hits = (sum(found[day][n] for day in days) for n in (0, at))
    if not hits:
        return None
    then = lab.remembered(probe.model).joins.get(probe.label, {})
    same = [then[day] for day in days if day in then]  # in which chance plays no part
    known = same or list(then.values())
    if before := sum(n for n, _, _ in known):
        usual = sum(doubled if at == 2 else n - matched for n, matched, doubled in known) / before
        if hits / rows < (usual if len(same) == len(days) else 2 * usual) + 0.02:
            return None
        return Break(days, usual, hits, rows, hits / rows, ramps=False)
    broke = Break(days, 0.0, hits, rows, hits / rows, ramps=False)
    if _is_meant_to_be_unique(inquiry, probe) if at == 2 else _nearly_match(inquiry, probe, broke):
        return broke
    if broke.share > _WORTH_SAYING and probe.forward:
        does = "doubles" if at == 2 else "drops" if probe.drops else "finds nothing for"
        inquiry.notes.append(
            f"The join of {probe.label} in {lab.label(probe.model)} {does} {percent(broke.share)} "
            "of rows, as in earlier periods. No earlier scan says whether it always did."
        )
    return None


def _nearly_match(inquiry: Inquiry, probe: JoinProbe, broke: Break) -> bool:
    """Whether most unmatched keys have a partner but for case or spaces, which nobody intends."""
    if not probe.keys or len(probe.other.columns) > len(probe.keys):  # a range
        return False
    query = fill(
        """select sum(case when $own in (select $other from $lookup as o) then n else 0 end), sum(n)
           from $lost as s""",
        own=_loosely([key.own for key in probe.keys]),
        other=_loosely([key.other for key in probe.keys]),
        lookup=probe.other.rows,
        lost=_affected(probe, broke, "partners = 0"),
    )
    near, rows = inquiry.live.one(query)
    return bool(rows and near * 2 > rows)


def _loosely(values: list[Node]) -> Node:
    return fill("concat_ws('|', $v, '')", v=[fill("lower(trim($v))", v=text(v)) for v in values])


def _is_meant_to_be_unique(inquiry: Inquiry, probe: JoinProbe) -> bool:
    lab, keys = inquiry.lab, {origin for key in probe.keys for origin in key.other_origins}
    if not probe.forward or not keys:
        return False
    table = next(iter(keys)).asset
    if _end_of_range(lab, table):
        return len(probe.other.columns) > len(probe.keys)  # it is joined as of a time
    for asset in (a for a in inquiry.lineage if a in lab.catalog):
        outputs = lab.lineage[asset].outputs
        declared = [
            Ref(asset, c)
            for c in declared_key(lab, asset)
            if not (c in outputs and outputs[c].grouped)
        ]
        origins = {origin for column in declared for origin in lab.lineage.origins(column)}
        if origins == keys and lab.roots_of(asset) == lab.roots_of(table):
            return True
    noun = noun_of(lab, table)
    if len(keys) == 1 and next(iter(keys)).column.lower() in ("id", f"{noun}_id", f"{noun}_key"):
        return not any(lab.graph[a].kind == "snapshot" for a in inquiry.lineage)
    # Or else the rows that share a key are the same in every column.
    plain = [col(column) for column, kind in lab.kinds(table).items() if kind != "other"]
    query = fill(
        """select (select count(*) from (select distinct $all from $t) as a),
                  (select count(*) from (select distinct $keys from $t) as k)""",
        all=plain,
        keys=[col(key.column) for key in keys if key.asset == table],
        t=ref(table),
    )
    different, distinct_keys = lab.world.one(query)
    return bool(different == distinct_keys)


def _end_of_range(lab: Lab, asset_id: str) -> Ref | None:
    """The column that closes a version, in a snapshot or a table that is kept like one."""
    if own := column_named(lab, lab.kinds(asset_id), lab.graph[asset_id].valid_to):
        return Ref(asset_id, own)
    times = (column for column, kind in lab.kinds(asset_id).items() if kind in TEMPORAL)
    return next((Ref(asset_id, column) for column in times if _END.search(column)), None)


def _doubled(inquiry: Inquiry, world: World, probe: JoinProbe, broke: Break) -> Iterator[Suspect]:
    lab = inquiry.lab
    blamed = other_side(lab, probe)
    if not blamed:
        return
    then = f"{named(lab, probe)} doubles {percent(broke.share)} of its rows"
    what = f"{lab.label(*blamed)} has keys more than once, so {then}"
    claim = partial(shown, inquiry, probe, f"Rows that {named(lab, probe)} doubles")
    if len(probe.other.columns) > len(probe.keys):  # a range, in which several rows are right
        blamed = _end_of_range(lab, blamed.asset) or blamed
        what = f"{lab.label(*blamed)} leaves ranges that overlap, so {then}"
        if found := _in_source(inquiry, probe, broke, "partners > 1"):
            yield Suspect(
                "duplicate_rows",
                found[0],
                blamed,
                what,
                broke.days,
                claim,
                bad=found[1],
                broke=broke,
            )
        return
    keys = [o.column for key in probe.keys for o in key.other_origins if o.asset == blamed.asset]
    put_right = first_copies(lab, blamed.asset, keys, exp.true())
    table = replace(inquiry.dated, asset=blamed.asset)  # put right whatever the rows' day
    yield Suspect(
        "duplicate_rows", table, blamed, what, broke.days, claim, put_right=put_right, broke=broke
    )


def _unmatched(inquiry: Inquiry, world: World, probe: JoinProbe, broke: Break) -> Iterator[Suspect]:
    lab = inquiry.lab
    found, other = _in_source(inquiry, probe, broke, "partners = 0"), other_side(lab, probe)
    if not (found and other):
        inquiry.untested.append(
            f"The join of {probe.label} in {lab.label(probe.model)} matches fewer rows than usual, "
            "and its key could not be followed to a source."
        )
        return
    kind: CauseKind = "missing_keys"
    blamed, words = other, f"{lab.label(*other)} lacks the keys of {percent(broke.share)} of rows"
    for key in probe.keys:
        own = next(iter(key.own_origins), None)
        if not own or lab.kinds(own.asset)[own.column] in TEMPORAL:
            continue
        new, one, rows = _lost_keys(world, probe, key, broke)
        if new * 2 > rows:
            kind, blamed = "format_change", own
            words = f"{lab.label(*own)} has a new form in {percent(broke.share)} of rows"
        elif one * 2 > rows and len(probe.keys) == 1 and _has_many_keys(world, probe):
            kind, blamed = "null_surge", own
            words = f"{lab.label(*own)} has one placeholder in {percent(broke.share)} of rows"
    if kind == "missing_keys" and _nearly_match(inquiry, probe, broke):
        own = next((origin for key in probe.keys for origin in key.own_origins), other)
        blamed = own if lab.graph[other.asset].kind == "seed" else other
        kind, words = "format_change", f"{lab.label(*blamed)} spells keys in another way"
    then = "drops them" if probe.drops else "finds nothing for them"
    what = f"{words}, so {named(lab, probe)} {then}"
    claim = partial(shown, inquiry, probe, what)
    yield Suspect(kind, found[0], blamed, what, broke.days, claim, bad=found[1], broke=broke)


def _affected(probe: JoinProbe, broke: Break, test: str) -> Node:
    assert probe.side.time
    rows = partners(probe, probe.side.time.on_days(broke.days))
    return fill(f"select * from $rows as s where {test}", rows=rows)


def _lost_keys(world: World, probe: JoinProbe, key: Key, broke: Break) -> tuple[float, ...]:
    """Of the unmatched rows: those whose shape no partner has, those of the commonest key, all."""
    query = fill(
        """select sum(case when k.shape is null then n else 0 end), max(n), sum(n)
           from (select $shape as shape, $own as own, sum(n) as n
                 from $lost as s group by 1, 2) as l
           left join (select distinct $other as shape from $lookup as o) as k
             on k.shape = l.shape""",
        shape=shape(key.own),
        own=key.own,
        lost=_affected(probe, broke, "partners = 0"),
        other=shape(key.other),
        lookup=probe.other.rows,
    )
    return tuple(float(rows or 0) for rows in world.one(query))


def _has_many_keys(world: World, probe: JoinProbe) -> bool:
    """Among so many, no real key takes a large share overnight."""
    return bool(world.one(fill("select count(*) from $t as o", t=probe.other.rows))[0] >= 200)


def _in_source(
    inquiry: Inquiry, probe: JoinProbe, broke: Break, test: str
) -> tuple[Dated, Node] | None:
    """The table whose rows are joined, and a condition for those with one of the affected keys."""
    lab = inquiry.lab
    for key in probe.keys:
        rowwise = [o for o, flow in key.own_origins.items() if flow < Flow.AGGREGATE]
        tables = [t for origin in rowwise if (t := dated(lab, origin.asset))]
        if not tables:
            continue
        pairs = [
            (origin.column, one.own)
            for one in probe.keys
            for origin in one.own_origins
            if origin.asset == tables[0].asset
            and lab.kinds(origin.asset)[origin.column] not in TEMPORAL
        ]
        if not pairs:  # it is joined by the day alone
            return tables[0], exp.true()

        # As stored, since the experiment changes the table that this reads.
        keys = exp.Var(
            this=lab.world.sql(
                fill(
                    "select $k from $rows as s",
                    k=_loosely([own for _, own in pairs]),
                    rows=_affected(probe, broke, test),
                )
            )
        )
        return tables[0], fill(
            "$k in ($keys)", k=_loosely([col(column) for column, _ in pairs]), keys=keys
        )
    return None
