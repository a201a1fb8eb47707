"""What is snapshotted. To add a case, write a function with `@case` and run `make snapshots`.

It gets a `Recorder`, which is a warehouse and a writer. Run trueup's code on that, or hand SQL to
its `keep`. All of it goes into `<dialect>/<name of the function>.sql`.
"""

from datetime import UTC, date, datetime

from checks.bench import Files
from review.diffs import diff_of

from trueup.core.assets import Asset, Hook
from trueup.core.checks import DeclaredCheck
from trueup.core.incidents import Cause, Incident
from trueup.core.plans import BACKUPS, ReplaceRows, SaveRows
from trueup.detect.observe import observe
from trueup.diagnose.investigate import investigate
from trueup.execute import backup_tables, statements
from trueup.graph.graph import Graph
from trueup.graph.trees import ref
from trueup.measure.declared_checks import run_check
from trueup.measure.lab import Lab, Options
from trueup.repair.recipes import Recipe
from trueup.repair.row_fixes import changes_for, row_fix
from trueup.sql import portable
from trueup.sql.build import col, fill, render
from trueup.sql.dialects import dialect_named
from trueup.sql.time import TimeColumn

NOW, ZONE, DAY = datetime(2026, 3, 2, 1, tzinfo=UTC), "Europe/Paris", date(2026, 2, 27)
ORDERS, BUYERS, SALES = "source.shop.raw.orders", "source.shop.raw.buyers", "model.shop.sales"
MODEL = """select o.order_id, b.region, o.amount, o.ordered_at
from raw.orders as o join raw.buyers as b on b.buyer_id = o.buyer_id"""
# 48 orders on each of the 40 days that end on 1 March.
TABLES = f"""
    create schema raw; create schema marts;
    create table raw.orders as
    select n as order_id, 'B' || n % 30 as buyer_id,
           case when n % 3 = 0 then 'paid' else 'sent' end as status,
           cast(10 + n % 7 as numeric(9, 2)) as amount,
           timestamp '2026-01-21 00:20' + n * interval '30 minutes' as ordered_at,
           timestamptz '2026-01-21 00:25+00' + n * interval '30 minutes' as _loaded_at
    from range(1920) as g(n);
    create table raw.buyers as
    select 'B' || n as buyer_id, ['north', 'south'][n % 2 + 1] as region from range(30) as g(n);
    create table marts.sales as {MODEL}"""
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def lab_on(warehouse, materialized="table"):
    def asset(id, dotted, **more):
        kind, *_, name = id.split(".")
        return Asset(id=id, kind=kind, name=name, relation=warehouse.relation(dotted), **more)

    assets = [
        asset(ORDERS, "raw.orders", source_name="raw"),
        asset(BUYERS, "raw.buyers", source_name="raw"),
        asset(SALES, "marts.sales", parents=(ORDERS, BUYERS), sql=MODEL, materialized=materialized),
    ]
    return Lab(Graph("shop", assets, []), warehouse, Options(now=NOW, zone=ZONE))


@case
def scan(warehouse):
    seen = observe(lab_on(warehouse))
    assert not seen.unreadable, seen.unreadable


@case
def diagnosis(warehouse):
    """Of a day that was loaded twice."""
    warehouse.database.execute(
        f"""insert into raw.orders from raw.orders where cast(ordered_at as date) = '{DAY}';
            create or replace table marts.sales as {MODEL}"""
    )
    lab = lab_on(warehouse)
    symptoms = observe(lab).symptoms
    warehouse.sent.clear()
    found = investigate(lab, Files(), symptoms)
    causes = [finding.cause.kind for finding in found.findings if not finding.harmless]
    assert causes == ["duplicate_rows"] and not found.unfinished, (causes, found.unfinished)


@case
def checks(warehouse):
    declared = [
        {"type": "not_null", "column": "amount", "days": 2},
        {"type": "unique", "columns": ["order_id", "buyer_id"]},
        {"type": "relationship", "column": "buyer_id", "to": BUYERS, "field": "buyer_id"},
        {"type": "range", "column": "ordered_at", "min": "2026-01-01"},
        {"type": "freshness", "max_age_hours": 6},
        {"type": "row_count", "min": 1, "where": "status = 'paid'"},
        {"type": "sql", "name": "free", "sql": "select * from {{ this }} where amount = 0"},
        # These two fail, so their offending values are asked for.
        {"type": "range", "column": "amount", "max": 15},
        {"type": "accepted_values", "column": "status", "values": ["paid"]},
    ]
    lab = lab_on(warehouse)
    observe(lab)
    warehouse.sent.clear()
    outcomes = [run_check(lab, lab.world, DeclaredCheck(asset=ORDERS, **c)) for c in declared]
    assert [o.status for o in outcomes] == ["passed"] * 7 + ["failed"] * 2, outcomes


@case
def times(warehouse):
    """A day's rows by each kind of time column."""
    for kind in ("date", "timestamp", "timestamptz", "text", "epoch_s", "epoch_ms"):
        clock = TimeColumn(kind, kind, "UTC", ZONE)
        holes = {"day": clock.day(), "seconds": clock.seconds(), "on": clock.on_days([DAY])}
        query = fill("select $day, $seconds from t where $on", **holes)
        warehouse.keep(render(query, warehouse.dialect))


@case
def parity(warehouse):
    for function in ("hash", "sum", "micros", "zoned micros", "hex", "json"):
        value = portable.portable(function, col(function), warehouse.dialect)
        warehouse.keep(render(fill("select $v from t", v=value), warehouse.dialect))


def one_day_of_sales(warehouse):
    """What the steps below have in common."""
    clock = TimeColumn(warehouse.spelt("ordered_at"), "timestamp", "UTC", ZONE)
    where = render(clock.on_days([DAY]), warehouse.dialect)
    relation = warehouse.relation("marts.sales")
    return {"asset": SALES, "relation": relation, "where": where, "scope": "27 February"}


@case
def save(warehouse):
    backup = warehouse.relation(f"{BACKUPS}.sales").but(namespace=BACKUPS)
    step = SaveRows(**one_day_of_sales(warehouse), backup=backup)
    backup_tables.save(step, warehouse.ports)
    backup_tables.drop([step], warehouse.ports)


def write(warehouse, day, rows):
    """Where the engine has no locks, the statement tests that the rows have not moved."""
    dialect, relation = warehouse.dialect, day["relation"]
    columns = tuple(column.name for column in warehouse.catalog([relation])[relation])
    step = ReplaceRows(**day, columns=columns, select=render(rows, dialect))
    held = statements.fingerprint_of(relation, step.where, warehouse)
    unmoved = None if dialect_named(dialect).locks else statements.still({held: (48, 7)}, dialect)
    warehouse.keep(held, *statements.replace(step, dialect, unmoved))


@case
def fix_rows(warehouse):
    """Of an incremental model with a masking hook, which lacks half a day."""
    warehouse.database.execute(
        f"""delete from marts.sales where cast(ordered_at as date) = '{DAY}' and order_id % 2 = 0;
            update marts.sales set region = upper(region)"""
    )
    lab, stored = lab_on(warehouse, "incremental"), ref(SALES, "stored")
    hook = Hook(when="post", sql="update marts.sales set region = upper(region)")
    recipe = Recipe(lab, SALES, [hook])
    incident = Incident(summary="", symptoms=(), cause=Cause(kind="early_run", asset=SALES))
    bad, healthy = {DAY, date(2026, 2, 28)}, {date(2026, 2, 26): 48}
    warehouse.sent.clear()
    changes = changes_for(recipe, lab.world, stored, incident, bad, healthy, reloaded=False)
    fix = row_fix(changes, lab.world, warehouse.relation(f"{BACKUPS}.sales_new"), (), "")
    warehouse.keep(*fix.stage, fix.expected, fix.delete, fix.select, fix.actual, fix.cleanup)


@case
def restore(warehouse):
    warehouse.database.execute(
        f"create schema {BACKUPS}; create table {BACKUPS}.sales as from marts.sales"
    )
    day, dialect = one_day_of_sales(warehouse), warehouse.dialect
    warehouse.keep(statements.text_forms(dialect))
    saved = statements.scope(warehouse.relation(f"{BACKUPS}.sales"), None, dialect)
    write(warehouse, day, saved)
    held = statements.scope(day["relation"], day["where"], dialect)
    warehouse.keep(statements.differs(held, saved, warehouse))
    if then := dialect_named(dialect).at_snapshot(day["relation"], "42"):
        warehouse.keep(render(statements.scope(then, day["where"], dialect), dialect))


@case
def replay(warehouse):
    """Of a day that was loaded again under new ids."""
    warehouse.database.execute(
        f"""insert into raw.orders select * replace (order_id + 5000 as order_id,
                   _loaded_at + interval 30 hour as _loaded_at)
            from raw.orders where cast(ordered_at as date) = '{DAY}';
            create or replace table marts.sales as {MODEL}"""
    )
    lab = lab_on(warehouse)
    symptoms = [s for s in observe(lab).symptoms if s.metric == "duplicate_rate"]
    warehouse.sent.clear()
    (finding,) = investigate(lab, Files(), symptoms).findings
    assert finding.corrections


@case
def data_diff(warehouse):
    """Of a review whose branch rounds an amount. Both versions are plain SQL on every engine."""
    query = "select order_id, status, {} as amount, ordered_at from raw.orders"
    found = diff_of(warehouse, query.format("amount"), query.format("round(amount, -1)"), NOW)
    assert found.key == ("order_id",) and [*found.moves] == ["Sum", "status", "ordered_at"]
