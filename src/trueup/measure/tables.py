"""Each table's clocks, key, segments and measures, with the reason for each choice."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from trueup.core.errors import InputError, QueryError, suggest
from trueup.graph.tracing import Flow, Ref, Trace
from trueup.graph.trees import ref
from trueup.measure.borrowed_time import BorrowedTime
from trueup.measure.census import census_of
from trueup.measure.column_roles import (
    SAMPLE,
    Sample,
    column_named,
    declared_key,
    pick_key,
    pick_measures,
    pick_segments,
    survey,
)
from trueup.measure.day_marks import Marks, is_in_every_row, marks_through
from trueup.measure.kept import kept_rows
from trueup.measure.lab import Lab
from trueup.measure.versions import code_of, definition_of
from trueup.sql.build import col, fill
from trueup.sql.dialects import dialect_named
from trueup.sql.kinds import NUMERIC, Kind
from trueup.sql.time import TYPED, TimeColumn, TimeKind

_LOAD = re.compile(
    r"(?<!up)(?<!down)load|sync|ingest|extract|etl|batch|received|landed|inserted|imported|emitted"
    r"|collector"
)
_ONLY_TIME = "its only time column"
_NOT_AN_EVENT = re.compile(
    r"limit|deadline|estimat|expected|promis"
    r"|birth|dob|expir|updated|modified|changed|deleted|valid_(to|until)|(^|_)(last|next|until)(_|$)"
)
_LATER_STAGE = re.compile(
    r"due|(^|_)end|closed|cancel|refund|schedul|shipped|settled|processed|deliver|complet|finish|resolv|return|drop"
)


@dataclass(frozen=True)
class Table:
    id: str
    kinds: dict[str, Kind]
    rows: int = 0
    event: TimeColumn | None = None
    load: TimeColumn | None = None  # only when it tells when each row arrived
    follows: str | None = None  # the table at the top of the graph whose event time this is
    key: tuple[str, ...] = ()
    segments: tuple[str, ...] = ()
    measures: tuple[str, ...] = ()
    times: dict[str, TimeKind] = field(default_factory=dict)
    first: datetime | None = None
    last: datetime | None = None
    last_load: datetime | None = None
    undated: int = 0  # rows without an event time
    strays: int = 0  # rows whose event time is a placeholder, or cannot be read
    large: bool = False  # then queries keep to the partitions of its history
    marks: Marks | None = field(default=None, repr=False)  # tell which days have changed
    reasons: dict[str, str] = field(default_factory=dict)
    # Of a model: the columns that it reads out of a source's JSON or text, with that column.
    parsed: dict[str, Ref] = field(default_factory=dict)

    @property
    def is_dated_by_load(self) -> bool:
        return self.reasons.get("event") == _ONLY_TIME

    @property
    def own_event(self) -> TimeColumn | None:
        return None if isinstance(self.event, BorrowedTime) else self.event


def table_of(lab: Lab, asset_id: str) -> Table:
    make = _root if lab.is_root(asset_id) or lab.graph[asset_id].kind == "snapshot" else _model
    return lab.once(("table", asset_id), lambda: make(lab, asset_id))


def readable(lab: Lab, asset_id: str) -> Table | None:
    """For looking across at another table, whose own failure is reported where it is measured."""
    try:
        return table_of(lab, asset_id)
    except QueryError:
        return None


def is_dimension(lab: Lab, table: Table) -> bool:
    """Whether it is looked up by its key from a far larger table, other than its own lines."""
    for name in table.key:
        for model, use in lab.lineage.uses_of(Ref(table.id, name)):
            others = (readable(lab, root) for root in lab.roots_of(model))
            facts = (t for t in others if t and (t.event or not table.event))
            if use.role == "join" and any(t.rows >= 4 * table.rows for t in facts):
                return True
    return False


def _clock(lab: Lab, asset_id: str, name: str, kind: TimeKind, zone: str = "UTC") -> TimeColumn:
    return TimeColumn(name, kind, lab.settings(asset_id).timezone or zone, lab.options.zone)


def _configured(lab: Lab, asset_id: str, setting: str, times: dict[str, TimeKind]) -> str | None:
    written = getattr(lab.settings(asset_id), setting)
    name = column_named(lab, lab.kinds(asset_id), written)
    if written and name not in times:
        raise InputError(
            f"trueup.yml gives {written} as the {setting} of {lab.graph[asset_id].label}, "
            f"which has no such time column.{suggest(written, times)}"
        )
    return name


def _declared_event(lab: Lab, asset_id: str, times: dict[str, TimeKind]) -> tuple[str, str] | None:
    asset, kinds = lab.graph[asset_id], lab.kinds(asset_id)
    options = (
        (_configured(lab, asset_id, "event_time", times), "set in trueup.yml"),
        (column_named(lab, kinds, asset.event_time), "dbt's event_time"),
        (column_named(lab, kinds, asset.partition_by), "dbt's partition_by"),
    )
    return next(((name, why) for name, why in options if name and name in times), None)


def _root(lab: Lab, asset_id: str) -> Table:
    asset, kinds, samples = lab.graph[asset_id], lab.kinds(asset_id), survey(lab, asset_id)
    times = {name: sample.time for name, sample in samples.items() if sample.time}
    loads = (
        (_configured(lab, asset_id, "loaded_at", times), "set in trueup.yml"),
        (column_named(lab, kinds, asset.loaded_at), "dbt's loaded_at_field"),
        (next((name for name in times if _LOAD.search(name.lower())), None), "by its name"),
    )
    load, load_reason = next(((n, why) for n, why in loads if n in times), (None, ""))
    chosen = _declared_event(lab, asset_id, times) or _likely_event(lab, asset_id, samples)
    if chosen is None and load and not _NOT_AN_EVENT.search(load.lower()):
        chosen = (load, _ONLY_TIME)
    if asset.kind == "snapshot":
        chosen = None  # its times are when dbt looked, not when things happened
    key = pick_key(lab, asset_id, samples)
    segments = pick_segments(lab, asset_id, samples)
    table = Table(
        asset_id,
        kinds,
        event=_clock(lab, asset_id, chosen[0], times[chosen[0]]) if chosen else None,
        load=_clock(lab, asset_id, load, times[load]) if load else None,
        follows=asset_id if chosen else None,
        key=key,
        segments=segments,
        measures=pick_measures(lab, asset_id, {*key, *segments, *times}),
        times=times,
        reasons={"event": chosen[1] if chosen else "", "load": load_reason},
    )
    return _with_span(lab, table, max((sample.rows for sample in samples.values()), default=0))


def _likely_event(lab: Lab, asset_id: str, samples: dict[str, Sample]) -> tuple[str, str] | None:
    def declared_below(name: str) -> bool:
        below = lab.lineage.downstream(Ref(asset_id, name))
        return any((lab.graph[r.asset].event_time or "").lower() == r.column.lower() for r in below)

    def rank(name: str) -> tuple[bool, ...]:
        sample = samples[name]
        late = bool(_LATER_STAGE.search(name.lower()))
        return not declared_below(name), sample.filled < 0.98, late, sample.time == "date"

    names = [
        name
        for name, sample in samples.items()
        if sample.time
        and (sample.filled > 0.5 or not any(s.filled for s in samples.values()))
        and not _LOAD.search(name.lower())
        and not _NOT_AN_EVENT.search(name.lower())
    ]
    if not names:
        return None
    best = min(names, key=rank)
    return best, "a model's event_time is made from it" if declared_below(best) else "from the data"


def _with_span(lab: Lab, table: Table, sampled: int = 0) -> Table:
    event, load = table.event, table.load
    above = [readable(lab, root) for root in lab.roots_of(table.id) if root != table.id]
    about = max((source.rows for source in above if source), default=sampled)
    census = census_of(lab, table.id, event, load, about, _inherited_marks(lab, table))
    first, last, first_load, last_load = census.ends
    if load and event and load.name == event.name:
        load = None
    elif (
        first
        and last
        and first_load
        and last_load
        and last_load - first_load < min(timedelta(days=2), (last - first) / 4)
    ):
        load = None  # reloaded whole each time, so the stamp is not a row's arrival
    return replace(
        table,
        rows=census.rows,
        undated=census.undated,
        strays=census.strays,
        large=census.large,
        marks=census.marks,
        load=load,
        first=first,
        last=last,
        last_load=last_load,
    )


def _inherited_marks(lab: Lab, view: Table) -> Marks | None:
    """A view that makes each row from one row of an input changes on that one's days.

    With a join they all move when the other table does, so a checksum is better where it is cheap.
    """
    parents, analysis = lab.graph[view.id].parents, lab.lineage[view.id]
    bills = dialect_named(lab.dialect).bills_bytes
    if bills and len(parents) > 1 and view.event and analysis.written:
        timed = analysis.outputs.get(view.event.name, Trace()).inputs
        parents = tuple(r.asset for r in timed if is_in_every_row(r.asset, analysis.written))
    definition = lab.options.cache and len(parents) == 1 and definition_of(lab, view.id)
    parent = readable(lab, parents[0]) if definition else None
    if not (definition and parent) or parent.undated or parent.strays:
        return None
    marks = marks_of_sql(lab, view)
    return marks and replace(marks.through(definition), views=(*marks.views, view.id))


def marks_of_sql(lab: Lab, model: Table) -> Marks | None:
    """Of the rows that a model's SQL gives, where each takes its time from one row of an input."""
    analysis, event = lab.lineage[model.id], model.event
    if not (lab.options.cache and event and code_of(lab, model.id)):
        return None
    inputs = analysis.outputs.get(event.name, Trace()).inputs
    if list(inputs.values()) != [Flow.COPY]:
        return None
    [(driver, column)] = inputs
    parent = readable(lab, driver)
    if not (parent and parent.marks and parent.event and parent.event.name == column):
        return None
    exact = (event.kind, event.zone) == (parent.event.kind, parent.event.zone)
    if not (exact or {event.kind, parent.event.kind} <= TYPED.keys()):
        return None
    marks = marks_through(lab, analysis.written, driver, parent.marks)
    return marks and marks.through(code_of(lab, model.id) or "", exact)


def _model(lab: Lab, asset_id: str) -> Table:
    kinds = lab.kinds(asset_id)
    times = {name: TYPED[kind] for name, kind in kinds.items() if kind in TYPED}
    inherited = _inherited(lab, asset_id, times)
    chosen = _declared_event(lab, asset_id, times)
    if chosen is None and inherited:
        name, parent = next(iter(inherited.items()))
        chosen = (name, f"made from the event time of {lab.graph[parent.id].label}")
    if chosen is None and lab.graph[asset_id].is_incremental:
        outputs = lab.lineage[asset_id].outputs
        steady = {n: s for n, s in survey(lab, asset_id).items() if n in times}
        chosen = _likely_event(
            lab,
            asset_id,
            {n: s for n, s in steady.items() if n not in outputs or outputs[n].inputs},
        )
    key = _row_key(lab, asset_id)
    table = Table(
        asset_id, kinds, key=key, measures=pick_measures(lab, asset_id, set(key)), times=times
    )
    if parsed := _parsed(lab, asset_id):
        segments = pick_segments(lab, asset_id, survey(lab, asset_id))
        table = replace(table, parsed=parsed, segments=segments)
    if chosen:
        source = inherited.get(chosen[0])
        zone = source.event.zone if source and source.event else "UTC"
        table = replace(
            table,
            event=_clock(lab, asset_id, chosen[0], times[chosen[0]], zone),
            follows=source.follows if source else None,
            reasons={"event": chosen[1]},
        )
    return _with_span(lab, table)


def _parsed(lab: Lab, model: str) -> dict[str, Ref]:
    """Columns whose values can first be measured here, since the source holds them inside text."""
    analysis, kinds = lab.lineage[model], lab.kinds(model)
    found = {}
    for name, trace in analysis.outputs.items():
        if len(trace.inputs) != 1 or trace.adds or trace.grouped or name not in kinds:
            continue
        [(read, flow)] = trace.inputs.items()
        if flow is Flow.AGGREGATE or read.asset not in lab.catalog or kinds[name] == "other":
            continue
        origins, given = lab.lineage.origins(read), lab.kinds(read.asset).get(read.column)
        if given not in ("text", "other") or list(origins.values()) != [Flow.COPY]:
            continue
        is_cast = flow is Flow.COPY and kinds[name] in NUMERIC
        if is_cast or (flow is Flow.DERIVED and (given == "other" or _is_json(lab, read))):
            found[name] = next(iter(origins))
    return {name: raw for name, raw in found.items() if lab.graph[raw.asset].kind == "source"}


def _is_json(lab: Lab, column: Ref) -> bool:
    """Asked of the source's sample, which was taken to choose its columns."""
    origin = next(iter(lab.lineage.origins(column)))
    sample = survey(lab, origin.asset).get(origin.column) if origin.asset in lab.catalog else None
    return bool(sample and sample.json)


def _row_key(lab: Lab, asset_id: str) -> tuple[str, ...]:
    """Unless it merges, a model's `unique_key` may name the group of rows that a run replaces."""
    asset, key = lab.graph[asset_id], declared_key(lab, asset_id)
    if not (key and asset.is_incremental and asset.unique_key) or asset.strategy == "merge":
        return key
    query = fill(
        """select count(*), count(case when n > 1 then 1 end) from (
               select count(*) as n from (select $key from $t limit $most) as s group by $key) as k
        """,
        key=[col(name) for name in key],
        t=ref(asset_id),
        most=SAMPLE,
    )
    [(keys, shared)] = kept_rows(lab, f"{asset_id} key", query)
    return () if shared > keys / 4 else key


def _inherited(lab: Lab, asset_id: str, times: dict[str, TimeKind]) -> dict[str, Table]:
    """Columns made row by row from an event time upstream, best first."""
    found = []
    for name in times:
        for source, flow in lab.lineage.upstream(Ref(asset_id, name)).items():
            parent = readable(lab, source.asset) if lab.is_root(source.asset) else None
            if parent and parent.event and flow < Flow.AGGREGATE and source.column in parent.times:
                own = parent.event.name == source.column
                if own or not (
                    _LOAD.search(source.column.lower())
                    or _NOT_AN_EVENT.search(source.column.lower())
                ):
                    coarse = bool(re.search(r"week|month|quarter|year|due", name.lower()))
                    found.append(((not own, coarse, -parent.rows, flow), name, parent))
    best: dict[str, Table] = {}
    for _, name, parent in sorted(found, key=lambda entry: entry[0]):
        best.setdefault(name, parent)
    return best
