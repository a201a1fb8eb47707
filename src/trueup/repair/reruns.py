"""A rebuild as a plan: its steps, what must still hold when it starts, and how it is verified."""

from collections.abc import Iterator
from datetime import date

from sqlglot import exp

from trueup.domain.assets import Relation
from trueup.domain.errors import QueryError
from trueup.domain.incidents import Incident
from trueup.domain.plans import (
    BACKUPS,
    Check,
    CheckResult,
    DbtRun,
    Plan,
    Precondition,
    Proposal,
    Rehearsal,
    ReplaceRows,
    SaveRows,
    Step,
    columns_digest,
    rows_digest,
)
from trueup.graph.trees import ref
from trueup.lab.arrival import last_settled
from trueup.lab.compare import shared_columns, yardstick
from trueup.lab.dbt_tests import fails, failures, failures_query, tests_on
from trueup.lab.findings import Code
from trueup.lab.lab import Lab
from trueup.lab.matches import match_rate, window
from trueup.lab.probes import join_probe
from trueup.lab.profiles import UNDATED
from trueup.lab.tables import readable, table_of
from trueup.lab.words import days_in_words, listed
from trueup.lab.world import World
from trueup.repair.fixes import Outcome
from trueup.repair.rebuild import Projection, Rebuild, UnsafeError, project
from trueup.sql.build import Node, col, fill, render


def rerun(lab: Lab, code: Code, incident: Incident, serial: str) -> Outcome:
    """Neither a proposal nor a note means that every stored model is already right.

    `serial` makes the names of the backup tables unique.
    """
    try:
        projection = project(lab, code, incident)
        if not projection.rebuilds:
            return Outcome()
        rebuilt = [rebuild.model for rebuild in projection.rebuilds]
        paths = {
            p
            for m in rebuilt
            for a in (m, *lab.graph.ancestors(m))
            for p in (lab.graph[a].path, *lab.graph[a].macro_paths)
        }
        if dirty := sorted(set(code.uncommitted()) & {*paths, "dbt_project.yml"}):
            return Outcome(notes=(f"No rerun until {listed(dirty)} is committed.",))
        checks, results = _rehearse(lab, projection, incident)
        if failed := [result.name for result in results if not result.passed]:
            return Outcome(notes=(f"No rerun: it failed its rehearsal at {listed(failed)}.",))
        preconditions = tuple(_preconditions(lab, code, projection, incident))
    except UnsafeError as error:
        return Outcome(notes=(f"No rerun: {error}, so rebuilding it would lose history.",))
    steps = _steps(lab, projection.rebuilds, serial)
    replaced = sorted(
        {day for rebuild in projection.rebuilds for day in rebuild.replace} - {UNDATED}
    )
    saves = any(isinstance(step, SaveRows) for step in steps)
    return Outcome(
        Proposal(
            kind="rerun",
            title=f"Rebuild {listed(map(lab.label, rebuilt))}"
            + (f" for {days_in_words(replaced)}" if replaced else ""),
            detail="; ".join(_in_words(lab, rebuild) for rebuild in projection.rebuilds) + ".",
            assets=tuple(rebuilt),
            fix_class="rerun",
            plan=Plan(
                target=lab.warehouse.identity,
                commit=code.head(),
                steps=tuple(steps),
                preconditions=preconditions,
                checks=tuple(checks),
                undo=f"Puts back the replaced rows, which are saved in the schema {BACKUPS}."
                if saves
                else "",
            ),
            rehearsal=Rehearsal(passed=True, checks=tuple(results)),
        )
    )


def _in_words(lab: Lab, rebuild: Rebuild) -> str:
    actions = ["dbt run"] if rebuild.run else []
    if rebuild.replace:
        actions.append(f"replace {_scope(lab, rebuild.model, rebuild.replace)[1]}")
    return f"{lab.label(rebuild.model)}: {', then '.join(actions)}"


def _scope(lab: Lab, model: str, days: tuple[date, ...]) -> tuple[Node | None, str]:
    where = yardstick(lab, model).on(days) if lab.graph[model].is_incremental else None
    return where, days_in_words(days) if where else "all rows"


def _steps(lab: Lab, rebuilds: list[Rebuild], serial: str) -> list[Step]:
    steps: list[Step] = []
    for number, rebuild in enumerate(rebuilds):
        asset = lab.graph[rebuild.model]
        changes = rebuild.days or not asset.is_incremental
        if (
            asset.materialized in ("table", "incremental")
            and asset.relation
            and asset.id in lab.catalog
            and changes
        ):
            where, words = _scope(lab, asset.id, rebuild.days)
            backup = (
                f"{asset.relation.name.encode()[:36].decode(errors='ignore')}_{serial}_{number}"
            )
            steps.append(
                SaveRows(
                    asset=asset.id,
                    relation=asset.relation,
                    where=render(where, lab.dialect) if where else None,
                    scope=words,
                    backup=Relation(
                        database=asset.relation.database, namespace=BACKUPS, name=backup
                    ),
                )
            )
    # One dbt run per stage. A model waits a stage for each replacement upstream of it.
    stage: dict[str, int] = {}
    by_model = {rebuild.model: rebuild for rebuild in rebuilds}
    for model in by_model:
        above = [m for m in lab.graph.ancestors(model) if m in by_model]
        stage[model] = max((stage[m] + bool(by_model[m].replace) for m in above), default=0)
    for current in sorted(set(stage.values())):
        now = [rebuild for rebuild in rebuilds if stage[rebuild.model] == current]
        if run := tuple(rebuild.model for rebuild in now if rebuild.run):
            steps.append(DbtRun(assets=run, selectors=tuple(map(lab.graph.selector, run))))
        steps += [_replacement(lab, rebuild) for rebuild in now if rebuild.replace]
    return steps


def _replacement(lab: Lab, rebuild: Rebuild) -> ReplaceRows:
    asset = lab.graph[rebuild.model]
    assert asset.relation
    where, words = _scope(lab, asset.id, rebuild.replace)
    names = tuple(column.name for column in lab.catalog[asset.id])
    select = fill(
        "select $c from $rows as t where $w",
        c=[col(name) for name in names],
        rows=ref(asset.id, "sql"),
        w=where or exp.true(),
    )
    return ReplaceRows(
        asset=asset.id,
        relation=asset.relation,
        where=render(where, lab.dialect) if where else None,
        scope=words,
        columns=names,
        select=_built(lab).sql(select),
    )


def _built(lab: Lab) -> World:
    """For SQL that runs once the plan has: every model is stored by then."""
    return World(lab.warehouse, lab.lineage)


def _closed(lab: Lab, rebuild: Rebuild) -> tuple[date, ...]:
    """New rows keep arriving for open periods, so only closed ones can be pinned."""
    return tuple(day for day in rebuild.days if day <= last_settled(lab, rebuild.model))


def _rehearse(
    lab: Lab, projection: Projection, incident: Incident
) -> tuple[list[Check], list[CheckResult]]:
    checks, results = [], []

    def measure(world: World, query: Node) -> float | None:
        value = world.one(query)[0]
        return None if value is None else float(value)

    def add(
        name: str, query: Node, low: float | None, high: float | None, after: float | None
    ) -> None:
        check = Check(name=name, sql=_built(lab).sql(query), low=low, high=high)
        checks.append(check)
        try:
            before = measure(lab.world, query)
        except QueryError:
            before = None  # what is stored may not be readable until it is rebuilt
        results.append(
            CheckResult(
                name=name,
                before=before,
                after=after,
                passed=after is not None and check.accepts(after),
            )
        )

    for symptom in incident.symptoms:
        probe = (
            join_probe(lab, symptom.asset, symptom.subject) if symptom.asset in lab.graph else None
        )
        if symptom.metric == "join_match_rate" and probe and probe.forward and symptom.low:
            query = match_rate(probe, window(lab, probe.side, symptom.days))
            add(
                f"match rate of {probe.label}",
                query,
                symptom.low,
                None,
                measure(projection.world, query),
            )

    for rebuild in (rebuild for rebuild in projection.rebuilds if lab.graph[rebuild.model].sql):
        model, label = rebuild.model, lab.label(rebuild.model)
        asset, rows = lab.graph[model], ref(model)
        given = projection.world.describe(ref(model, "sql"))
        kept = asset.is_incremental and model in lab.catalog
        stick = yardstick(
            lab,
            model,
            shared_columns(lab, lab.catalog[model], given) if kept else given,
            by_day=readable(lab, model) is not None,
        )
        if not kept:  # dbt builds it whole, and may break ties between rows another way
            stick = stick.numbers_only()
        closed = _closed(lab, rebuild) if stick.clock else ()
        if kept and stick.clock:
            closed = tuple(day for day in closed if day in rebuild.replace) or closed[-1:]
        settled = stick.clock.from_day(None, last_settled(lab, model)) if stick.clock else None
        where = stick.on(closed) if closed else settled
        if not kept or closed or rebuild.replace:
            where = stick.on(rebuild.replace) if kept and not closed else where
            query = stick.count_differing(rows, ref(model, "sql"), where)
            after = measure(projection.world, query)
            if rebuild.replace or not after:
                add(f"periods in which {label} differs from its SQL", query, None, 0, after)
        if closed and asset.holds_rows:
            count = fill("select count(*) from $t as t where $w", t=rows, w=where)
            after = measure(projection.world, count)
            add(f"rows of {label} on {days_in_words(closed)}", count, after, None, after)
        if kept and (changing := stick.on(rebuild.days)) is not None:
            count = fill("select count(*) from $t as t where not $w", t=rows, w=changing)
            after = measure(projection.world, count)
            add(
                f"rows of {label} in its other periods",
                count,
                measure(lab.world, count),
                None,
                after,
            )

    for test in tests_on(lab, [rebuild.model for rebuild in projection.rebuilds]):
        query = failures_query(lab, test)
        after = measure(projection.world, query) or 0
        if not fails(test, after):
            add(f"dbt test {test.name}", query, None, after * 1.1, after)
        elif test.severity == "error" and not _failed_already(lab, test.id, after):
            add(f"dbt test {test.name}", query, None, 0, after)
    return checks, results


def _failed_already(lab: Lab, test_id: str, count: float) -> bool:
    """Whatever is rebuilt, this test fails on today's sources, for a reason of its own."""
    return failures(lab, lab.live, lab.graph.tests[test_id]) >= count


def _preconditions(
    lab: Lab, code: Code, projection: Projection, incident: Incident
) -> Iterator[Precondition]:
    yield Precondition(kind="code", subject="the project's code", expected=code.fingerprint())
    stored = [
        r for r in projection.rebuilds if lab.graph[r.model].holds_rows and r.model in lab.catalog
    ]
    sources = {
        root for r in projection.rebuilds for root in lab.roots_of(r.model) if root in lab.catalog
    }
    for asset_id in (*sorted(sources), *(rebuild.model for rebuild in stored)):
        sql = lab.world.sql(fill("select * from $t as t", t=ref(asset_id, "stored")))
        expected = columns_digest(lab.warehouse.describe(sql))
        yield Precondition(
            kind="columns",
            subject=f"the columns of {lab.label(asset_id)}",
            sql=sql,
            expected=expected,
        )

    pinned = {r.model: _closed(lab, r) for r in stored if r.replace}
    cause = readable(lab, incident.cause.asset)
    if cause and cause.follows:
        pinned[cause.follows] = tuple(
            d for d in incident.days if d <= last_settled(lab, cause.follows)
        )
    for asset_id, days in pinned.items():
        if days and table_of(lab, asset_id).event:
            stick = yardstick(lab, asset_id)
            sql = lab.world.sql(stick.query(ref(asset_id, "stored"), stick.on(days)))
            subject = f"the rows of {lab.label(asset_id)} on {days_in_words(days)}"
            yield Precondition(
                kind="rows", subject=subject, sql=sql, expected=rows_digest(lab.warehouse.rows(sql))
            )
