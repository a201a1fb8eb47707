"""Everything that is known about one asset, each part with where it comes from."""

from collections.abc import Iterator
from datetime import datetime

from trueup.approve.headlines import description
from trueup.catalog.blast_radius import as_affected
from trueup.catalog.inferences import Inference
from trueup.catalog.lookup import open_catalog
from trueup.catalog.monitors import Monitor
from trueup.catalog.scores import Scores, load_scorer
from trueup.catalog.table_stats import Measured, Property, last_measured, measure
from trueup.core.assets import Asset
from trueup.core.base import Frozen, utc_now
from trueup.core.errors import BudgetError, QueryError, UnavailableError
from trueup.core.incidents import CLOSED, Chart
from trueup.core.notes_and_facts import Fact, InDataHub, Note, Said
from trueup.graph.catalog import Catalog
from trueup.graph.graph import Graph
from trueup.graph.selectors import select
from trueup.measure.wording import short, when
from trueup.store import external_systems
from trueup.store.transaction import Transaction
from trueup.workspace.scan_history import load_history, open_lab
from trueup.workspace.workspace import Workspace


class ColumnInfo(Frozen):
    name: str
    type: str | None
    description: str
    tests: tuple[str, ...]


class TestInfo(Frozen):
    id: str
    name: str
    column: str | None
    status: str | None  # in dbt's last run, as the last scan found it


class IncidentInfo(Frozen):
    id: str
    status: str
    state: str  # the status, or "accepted"
    kind: str
    cause_asset: str
    summary: str
    description: str  # the summary while it is open, and then the headline
    opened_at: datetime | None
    resolution: str | None


class Explanation(Frozen):
    asset: str
    label: str
    kind: str
    description: str
    sql: str  # as written
    owners: tuple[str, ...]
    parents: tuple[str, ...]
    children: tuple[str, ...]
    properties: tuple[Property, ...]
    columns: tuple[ColumnInfo, ...]
    tests: tuple[TestInfo, ...]
    inferences: tuple[Inference, ...] = ()
    monitors: tuple[Monitor, ...] = ()
    watched: tuple[Monitor, ...] = ()  # joins and filters
    chart: Chart | None = None  # its daily rows
    open_incidents: tuple[IncidentInfo, ...]
    past_incidents: tuple[IncidentInfo, ...]  # the last 20
    hops: tuple[Note, ...]  # noted on it, or downstream of it
    facts: tuple[Fact, ...]  # the promoted ones
    scores: Scores | None
    notes: tuple[str, ...]
    datahub: InDataHub | None = None


def explain(workspace: Workspace, asset: str, as_of: datetime | None = None) -> Explanation:
    catalog, found = open_catalog(workspace, asset, both_forms=False)
    graph, id = catalog.graph, found.id
    scorer = load_scorer(workspace, graph, catalog.target, id)
    related = [one for one in (*scorer.closed, *scorer.open) if id in one.touched]
    incidents = [
        IncidentInfo(
            kind=incident.cause.kind,
            cause_asset=incident.cause.asset,
            state=incident.state,
            description=description(incident),
            **incident.model_dump(include=set(IncidentInfo.model_fields)),
        )
        for incident in related
    ]
    below = {id, *graph.descendants(id)}
    with workspace.store.reading() as tx:
        hops = [note for note in tx.notes() if note.asset in below]
        facts = tx.facts(asset=id, status="promoted")
        doings = tuple(_doings(tx, graph, found))
        said = (feature.explain(workspace, tx, found) for feature in workspace.features)
        datahub = next(filter(None, said), None)
    statuses = scorer.readings[id].tests if id in scorer.readings else {}
    # Tracing means parsing every model above it, which a page should not wait for.
    traced = not (workspace.detached and id in (catalog.stored or {}))
    gap = catalog.lineage[id].caveat if traced else None
    report = Explanation(
        asset=id,
        label=found.label,
        kind=found.kind,
        description=found.description,
        sql=found.raw_sql,
        owners=found.owners,
        parents=found.parents,
        children=tuple(graph.children(id)),
        properties=(*_declared(workspace, catalog, found, datahub), *doings),
        columns=_columns(catalog, found, traced),
        tests=tuple(
            TestInfo(id=test.id, name=test.name, column=test.column, status=statuses.get(test.id))
            for test in graph.tests_of(id)
        ),
        open_incidents=tuple(i for i in incidents if i.status not in CLOSED),
        past_incidents=tuple(i for i in incidents if i.status in CLOSED),
        hops=tuple(hops),
        datahub=datahub,
        facts=tuple(facts),
        scores=scorer.of(id) if found.is_table else None,
        notes=(*catalog.notes, *([f"It has table lineage only: {gap}."] if gap else [])),
    )
    if not found.is_table:
        return report
    if catalog.stored is None or (not workspace.detached and workspace.missing_driver):
        return _noting(report, "Without the warehouse, inferences and monitors cannot be shown.")
    if workspace.detached:
        return _with(report, last_measured(workspace, id))
    unwell = scorer.readings[id].unwell if id in scorer.readings else ()
    try:
        past = load_history(workspace)
        lab = open_lab(workspace, past, as_of, catalog.measurable, keeps=True, about=id)
        return _with(report, measure(lab, id, unwell))
    except (QueryError, BudgetError, UnavailableError) as error:
        return _noting(report, f"It could not be measured: {error}")


def _with(report: Explanation, measured: Measured) -> Explanation:
    more = {
        name: getattr(report, name) + getattr(measured, name) for name in ("properties", "notes")
    }
    return report.but(**dict(measured) | more)


def _noting(report: Explanation, note: str) -> Explanation:
    return report.but(notes=(*report.notes, note))


def _declared(
    workspace: Workspace, catalog: Catalog, asset: Asset, datahub: InDataHub | None
) -> tuple[Property, ...]:
    origin = asset.origin or catalog.origin
    values = {
        "description": asset.description,
        "owners": ", ".join(asset.owners),
        "type": asset.materialized,
        "relation": asset.external_sql or str(asset.relation or ""),
        "file": asset.path,
        "tags": ", ".join(asset.tags),
        "deadline": as_affected(asset).deadline,
        "url": asset.url,
    }
    if datahub and Said(name="owners", value=str(values["owners"])) in datahub.said:
        del values["owners"]  # they are shown as DataHub's
    found = [Property(name=k, value=v, **dict(origin)) for k, v in values.items() if v]
    for name, domain in workspace.settings.domains.items() if not asset.from_catalog else ():
        if "*" in domain.select or asset.id in select(catalog.measurable, domain.select):
            value = f"{name}, level {domain.level} ({', '.join(domain.owners)})"
            found.append(Property(name="domain", value=value, source="trueup.yml", at=utc_now()))
    return tuple(found)


def _doings(tx: Transaction, graph: Graph, asset: Asset) -> Iterator[Property]:
    """The latest of a hop, or of the hops that write this table."""
    for hop in (asset.id,) if asset.kind == "external" else graph.writers.get(asset.id, ()):
        record, origin = external_systems.record(tx, hop), graph[hop].origin
        said = [("written by", short(hop))] * (hop != asset.id)
        said += [("paused", "yes")] * ("paused" in graph[hop].meta)
        for run in [run for run in record.runs if run.started][-1:]:
            said.append(("last run", f"{run.id}, {run.state}, {run.started:%Y-%m-%d %H:%M %Z}"))
        for outage in record.outages[-1:]:
            end = f"to {when(outage.ended, 'UTC')}" if outage.ended else "on"
            span = f"from {when(outage.started, 'UTC')} {end}"
            said.append(("last failure", f"{outage.part} {outage.state} {span}"))
        source, at = (origin.source, origin.at) if origin else ("trueup.yml", utc_now())
        yield from (Property(name=name, value=value, source=source, at=at) for name, value in said)


def _columns(catalog: Catalog, asset: Asset, traced: bool) -> tuple[ColumnInfo, ...]:
    types = {column.name: column.type for column in (catalog.stored or {}).get(asset.id, ())}
    names = list(catalog.columns(asset.id).values() if traced else types)
    tests = [test for test in catalog.graph.tests_of(asset.id) if test.asset == asset.id]

    def means(written: str | None, name: str) -> bool:
        return written == name if written in names else (written or "").lower() == name.lower()

    return tuple(
        ColumnInfo(
            name=name,
            type=types.get(name),
            description=next((v for k, v in asset.column_docs.items() if means(k, name)), ""),
            tests=tuple(test.kind for test in tests if means(test.column, name)),
        )
        for name in names
    )
