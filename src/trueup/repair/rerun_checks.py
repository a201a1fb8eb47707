"""A rerun's preconditions, and the checks for its verdict."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from trueup.core.checks import Asserted
from trueup.core.errors import QueryError
from trueup.core.incidents import Incident
from trueup.core.plans import Check, CheckResult, Precondition, columns_digest, rows_digest
from trueup.graph.trees import ref
from trueup.measure.arrival import last_settled
from trueup.measure.compare import shared_columns, table_fingerprint
from trueup.measure.dbt_tests import fails, failures, failures_query, tests_on
from trueup.measure.declared_checks import as_figure
from trueup.measure.findings import Code
from trueup.measure.lab import Lab
from trueup.measure.probe_queries import match_rate, window
from trueup.measure.probes import join_probe
from trueup.measure.tables import readable, table_of
from trueup.measure.totals import totals_of
from trueup.measure.wording import days_in_words, listed
from trueup.measure.world import World
from trueup.repair.rebuild import Projection, Rebuild
from trueup.repair.row_fixes import Changes
from trueup.repair.seed_loads import seed_checksum
from trueup.sql.build import Node, col, count_if, fill
from trueup.sql.time import DAY

_HISTORY = 28 * DAY
_FAR = 10  # times the range of a day's mean in that history


class Figure(NamedTuple):
    name: str
    query: Node
    low: float | None
    high: float | None
    after: float | None  # in the rehearsal
    before_commit: bool = False  # dbt checks it too, and takes the step back if it fails


def fix_checks(changes: Changes, now: World, then: World, reloaded: bool) -> Iterator[Figure]:
    """`then` is the warehouse as the plan will leave it."""
    recipe, days = changes.recipe, _settled(changes)
    label, rows = recipe.asset.label, ref(recipe.model)
    when = f" on {days_in_words(days)}" if recipe.table.event else ""

    def measure(query: Node, world: World = then) -> float | None:
        value = world.one(query)[0]
        return None if value is None else float(value)

    # Days that are still filling are checked too, if there are no others.
    again = changes.of(rows)
    left = fill("$c and $d", c=again.condition, d=again.pairs.on(days or changes.days))
    query = fill("select $n from $pairs as t", n=count_if(left), pairs=again.pairs.query())
    yield Figure(f"missing or wrong rows of {label}{when}", query, None, 0, measure(query))

    if not reloaded and (checksum := settled_checksum(changes)):
        value = measure(checksum)
        yield Figure(
            f"checksum of {label}{when}, as rehearsed", checksum, value, value, value, True
        )

    if key := recipe.table.key or changes.identity.columns * changes.identity.is_key:
        near = True if recipe.table.key else recipe.on(changes.pairs.days)
        template = "select count(*) - count(distinct $key) from $t as t where $w"
        query = fill(template, key=recipe.row_text(key), t=rows, w=near)
        name = f"repeats of {listed(key)} in {label}"
        yield Figure(name, query, None, measure(query, now), measure(query), True)

    amounts = [name for name in totals_of(recipe.table) if name in recipe.kinds]
    if days and amounts and recipe.table.event:
        mean = fill("avg(abs(cast($c as double)))", c=col(amounts[0]))
        before = recipe.table.event.from_day(max(days[0], date.min + _HISTORY) - _HISTORY, days[0])
        template = "select $mean from $t as t where $w group by $day"
        past = now.rows(fill(template, mean=mean, t=rows, w=before, day=recipe.day()))
        if len(means := [float(value) for (value,) in past if value]) >= 7:
            query = fill("select $mean from $t as t where $w", mean=mean, t=rows, w=recipe.on(days))
            name = f"mean {amounts[0]} of {label}{when}, against its history"
            if (value := measure(query)) is not None:
                yield Figure(name, query, min(means) / _FAR, max(means) * _FAR, value)


def settled_checksum(changes: Changes) -> Node | None:
    """Of the days that are fixed and no longer fill, the rows and values that are kept included."""
    recipe, days = changes.recipe, _settled(changes)
    steady = [
        column
        for column in recipe.comparable
        if not (recipe.is_float(column) or recipe.may_vary(column) or column in recipe.insert_only)
    ]
    dated = days and recipe.table.event
    return recipe.checksum(steady, ref(recipe.model), recipe.on(days)) if dated else None


def _settled(changes: Changes) -> list[date]:
    settled = last_settled(changes.recipe.lab, changes.recipe.model)
    return [day for day in changes.days if day <= settled]


def built(lab: Lab) -> World:
    """For SQL that runs once the plan has: every model is stored by then."""
    return World(lab.warehouse, lab.lineage)


def _closed(lab: Lab, rebuild: Rebuild) -> tuple[date, ...]:
    """New rows keep arriving for open periods, so only closed ones can be pinned."""
    return tuple(day for day in rebuild.days if day <= last_settled(lab, rebuild.model))


def rehearse(
    lab: Lab, projection: Projection, incident: Incident, reloaded: bool
) -> tuple[list[Check], list[CheckResult], dict[str, list[Check]]]:
    """The verdict's checks, how each did, and by model those that dbt makes before it commits."""
    checks: list[Check] = []
    results: list[CheckResult] = []
    guards: dict[str, list[Check]] = {}

    def measure(world: World, query: Node) -> float | None:
        value = world.one(query)[0]
        return None if value is None else float(value)

    def add(
        name: str, query: Node, low: float | None, high: float | None, after: float | None
    ) -> None:
        check = Check(name=name, sql=built(lab).sql(query), low=low, high=high)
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

    if seed := projection.seed:
        query = seed_checksum(lab, seed)
        after = measure(projection.world, query)
        add(f"checksum of {lab.label(seed)}, as its file has it", query, after, after, after)

    for symptom in incident.symptoms:
        probe = (
            join_probe(lab, symptom.asset, symptom.subject) if symptom.asset in lab.graph else None
        )
        if symptom.metric == "join_match_rate" and probe and probe.forward and symptom.low:
            query = match_rate(probe, window(lab, probe.side, symptom.days))
            after = measure(projection.world, query)
            # The join that the fault was traced from must recover. Others may have a second cause.
            if symptom == incident.symptoms[0] or (after or 0) >= symptom.low:
                add(f"match rate of {probe.label}", query, symptom.low, None, after)

    for rebuild in (rebuild for rebuild in projection.rebuilds if lab.graph[rebuild.model].sql):
        model, label = rebuild.model, lab.label(rebuild.model)
        asset, rows = lab.graph[model], ref(model)
        given = projection.world.describe(ref(model, "sql"))
        kept = asset.is_incremental and model in lab.catalog
        fingerprint = table_fingerprint(
            lab,
            model,
            shared_columns(lab, lab.catalog[model], given) if kept else given,
            by_day=readable(lab, model) is not None,
        )
        if not kept:  # dbt builds it whole, and may break ties between rows another way
            fingerprint = fingerprint.numbers_only()
        closed = _closed(lab, rebuild) if fingerprint.clock else ()
        settled = (
            fingerprint.clock.from_day(None, last_settled(lab, model))
            if fingerprint.clock
            else None
        )
        where = fingerprint.on(closed) if closed else settled
        if changes := rebuild.changes:
            guards[model] = []
            for figure in fix_checks(changes, lab.world, projection.world, reloaded):
                add(*figure[:5])
                guards[model] += checks[-1:] * figure.before_commit
        elif not kept or closed:
            query = fingerprint.count_differing(
                rows, ref(model, "sql"), fingerprint.on(closed[-1:]) if kept else where
            )
            if not (after := measure(projection.world, query)):
                add(f"periods in which {label} differs from its SQL", query, None, 0, after)
        if closed and asset.holds_rows:
            count = fill("select count(*) from $t as t where $w", t=rows, w=where)
            after = measure(projection.world, count)
            add(f"rows of {label} on {days_in_words(closed)}", count, after, None, after)
        if kept and (changing := fingerprint.on(rebuild.days)) is not None:
            count = fill("select count(*) from $t as t where not $w", t=rows, w=changing)
            after = measure(projection.world, count)
            # Its hooks may have more to erase than when they last ran.
            least = after if asset.hooks else measure(lab.world, count)
            add(f"rows of {label} in its other periods", count, least, None, after)

    subjects = {symptom.subject for symptom in incident.symptoms}
    for asserted in (one for one in lab.options.checks if isinstance(one, Asserted)):
        if asserted.title in subjects and (stated := as_figure(lab, asserted)):
            query, low, high = stated
            after = measure(projection.world, query)
            # One that would still fail has a second cause, which the next scan takes up.
            if after is not None and Check(name="", sql="", low=low, high=high).accepts(after):
                add(asserted.title, query, low, high, after)

    for test in tests_on(lab, projection.assets):
        query = failures_query(lab, test)
        after = measure(projection.world, query) or 0
        if not fails(test, after):
            add(f"dbt test {test.name}", query, None, after * 1.1, after)
        elif test.severity == "error" and not _failed_already(lab, test.id, after):
            add(f"dbt test {test.name}", query, None, 0, after)
    return checks, results, guards


def _failed_already(lab: Lab, test_id: str, count: float) -> bool:
    """It fails now too, or would after any rebuild, so it has a reason of its own."""
    test = lab.graph.tests[test_id]
    return failures(lab, lab.live, test) >= count or fails(test, failures(lab, lab.world, test))


def preconditions(
    lab: Lab, code: Code, projection: Projection, incident: Incident, reloaded: bool
) -> Iterator[Precondition]:
    yield Precondition(kind="code", subject="the project's code", expected=code.fingerprint())
    if seed := projection.seed:
        sql = lab.world.sql(seed_checksum(lab, seed))
        subject, expected = f"the rows of {lab.label(seed)}", rows_digest(lab.warehouse.rows(sql))
        yield Precondition(kind="rows", subject=subject, sql=sql, expected=expected)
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

    for changes in (r.changes for r in stored if r.changes and not reloaded):
        if checksum := settled_checksum(changes):
            sql = projection.world.sql(checksum)
            subject = f"the rows that {changes.recipe.asset.label} would get"
            yield Precondition(
                kind="rows", subject=subject, sql=sql, expected=rows_digest(lab.warehouse.rows(sql))
            )

    pinned = {r.model: _closed(lab, r) for r in stored if r.changes}
    cause = readable(lab, incident.cause.asset)
    if cause and cause.follows:
        pinned[cause.follows] = tuple(
            d for d in incident.days if d <= last_settled(lab, cause.follows)
        )
    for asset_id, days in pinned.items():
        if days and table_of(lab, asset_id).event:
            fingerprint = table_fingerprint(lab, asset_id)
            sql = lab.world.sql(fingerprint.query(ref(asset_id, "stored"), fingerprint.on(days)))
            subject = f"the rows of {lab.label(asset_id)} on {days_in_words(days)}"
            yield Precondition(
                kind="rows", subject=subject, sql=sql, expected=rows_digest(lab.warehouse.rows(sql))
            )


def refresh_preconditions(lab: Lab, projection: Projection) -> Iterator[Precondition]:
    """For a full refresh with no backup: its inputs must not have lost history meanwhile."""
    for model in (rebuild.model for rebuild in projection.rebuilds):
        if lab.graph[model].is_incremental and model in lab.catalog:
            fingerprint, settled = table_fingerprint(lab, model), last_settled(lab, model)
            days = [d for d in fingerprint.take(lab.world, ref(model, "stored")) if d <= settled]
            if days:
                query = fingerprint.query(ref(model, "sql"), fingerprint.on(days))
                sql = projection.world.sql(query)
                yield Precondition(
                    kind="rows",
                    subject=f"the rows that a full refresh would give {lab.label(model)}",
                    sql=sql,
                    expected=rows_digest(lab.warehouse.rows(sql)),
                )
