"""Figures kept from an earlier scan are the same as those measured afresh, and cost less."""

import pickle
from datetime import date, timedelta
from types import SimpleNamespace

import psycopg
import pytest
from checks.bench import BUYERS, GRAPH, LAST_DAY, MODEL, NOW, ORDERS, RAW

from trueup.connectors.file_cache import FileCache
from trueup.core.assets import Partitions
from trueup.core.errors import BudgetError
from trueup.core.settings import AssetSettings
from trueup.detect.observe import observe
from trueup.graph.graph import Graph
from trueup.measure import census, shelf
from trueup.measure.gaps import gaps_of
from trueup.measure.kept import kept_by_day
from trueup.measure.lab import Lab, Options
from trueup.measure.past import past_of
from trueup.measure.probe_queries import matches_by_day, passes_by_day
from trueup.measure.probes import JoinProbe, probes_of
from trueup.measure.profiles import profile_of
from trueup.measure.reconcile import reconcile
from trueup.measure.versions import is_steady, version_of
from trueup.sql.dialects import dialect_named

CHANGES = (
    "update shop.raw_orders set amount = amount * 100 where order_id = 200",
    "update shop.raw_orders set amount = amount * 100 where order_id = 5",
    "update shop.raw_orders set status = ' N/A' where order_id = 300",
    "update shop.raw_orders set ordered_at = ordered_at + interval '2 days' where order_id = 400",
    "delete from shop.raw_orders where cast(ordered_at as date) = '2026-02-10'",
    f"insert into shop.raw_orders select * from shop.raw_orders where {LAST_DAY}",
    "update shop.raw_orders set ordered_at = '1900-01-01' where order_id = 500",
    "alter table shop.raw_orders add column memo text",
)


@pytest.fixture
def shop(bench, tmp_path, monkeypatch):
    """Its model is a view. `asked` has each query that read rows, and `fetched` their answers."""
    monkeypatch.setattr(census, "WORTH_MARKING", 0)
    bench.sql("drop table shop.sales", f"create view shop.sales as {MODEL}")
    asked, fetched, rows = [], [], bench.warehouse.rows
    cache = FileCache(tmp_path / "figures", entries=1)

    def counted(sql):
        asked.append(sql)
        fetched.append(len(found := rows(sql)))
        return found

    def lab(keeps=True, later=0, assets=None, **model):
        asked.clear(), fetched.clear()
        view = GRAPH[ORDERS].but(**{"materialized": "view"} | model)
        graph = Graph("shop", [view if a.id == ORDERS else a for a in GRAPH.assets.values()], [])
        options = {"now": NOW + timedelta(days=later), "history_days": 35, "assets": assets or {}}
        return Lab(graph, bench.warehouse, Options(cache=cache if keeps else None, **options))

    monkeypatch.setattr(bench.warehouse, "rows", counted)
    return SimpleNamespace(bench=bench, lab=lab, asked=asked, fetched=fetched, files=tmp_path)


def figures(lab):
    flat = {}
    for asset in (RAW, ORDERS):
        found = profile_of(lab, asset)
        cells = {("", day): cell for day, cell in found.days.items()}
        cells |= {(h, day): cell for day, hours in found.hours.items() for h, cell in hours.items()}
        cells |= {(s, d): cell for s, days in found.segments.items() for d, cell in days.items()}
        flat |= {(asset, *at, *name): v for at, cell in cells.items() for name, v in cell.items()}
        flat[asset, "last"] = found.table.last.timestamp()
    months = past_of(lab, RAW).months.items()
    return flat | {(month, n): v for month, values in months for n, v in enumerate(values)}


def test_only_changed_days_are_measured_and_none_is_missed(shop):
    figures(shop.lab())
    for later, change in enumerate(CHANGES):
        shop.bench.sql(change)
        kept, fetched = figures(shop.lab(later=later)), max(shop.fetched)
        assert kept == pytest.approx(figures(shop.lab(False, later))), change
        assert fetched < 150 or "alter" in change
    assert sum(v for key, v in kept.items() if key[3:] == ("blank", "status")) == 1


JOINED = """with orders as (select * from shop.raw_orders where status <> 'test')
select o.order_id, o.amount, o.ordered_at from orders as o
join shop.buyers as b on b.buyer_id = o.buyer_id"""
DOUBLED = JOINED + " join orders as n on n.order_id = o.order_id + 100"


@pytest.mark.parametrize("sql", [JOINED, DOUBLED])
def test_joins_filters_and_reconciliations_are_kept_by_day_too(shop, sql):
    shop.bench.sql("drop view shop.sales", f"create table shop.sales as {sql}")
    model = {"sql": sql, "materialized": "incremental", "parents": (RAW, BUYERS)}

    def measured(keeps):
        lab = shop.lab(keeps, **model)
        probes = probes_of(lab, ORDERS)
        days = [
            (matches_by_day if isinstance(p, JoinProbe) else passes_by_day)(lab, p) for p in probes
        ]
        return days, reconcile(lab, ORDERS), gaps_of(lab, ORDERS)

    measured(True)
    for change in (
        "delete from shop.raw_orders where order_id between 700 and 705",
        "update shop.sales set amount = 1 where order_id = 500",
        "update shop.raw_orders set buyer_id = 99, status = 'test' where order_id = 600",
        "delete from shop.buyers where buyer_id = 3",
    ):
        shop.bench.sql(change)
        kept, fetched = measured(True), list(zip(shop.asked, shop.fetched, strict=True))
        assert kept == measured(False), change
        # DuckDB does not tell that the buyers are as they were.
        if sql == JOINED and "buyers" not in change and shop.bench.warehouse.dialect == "postgres":
            assert max(n for asked, n in fetched if "trueup_row" not in asked) <= 2


def test_a_first_measurement_that_a_limit_cuts_short_is_finished_by_later_scans(shop):
    lab, marks = shop.lab(), {date(2026, 1, n): "mark" for n in range(1, 21)}
    asked = []

    def scan(allowed):
        def measure(days):
            nonlocal allowed
            if len(days := days or marks) > allowed:
                raise BudgetError("over the limit")
            allowed -= len(days)
            asked.extend(days)
            return [(day, 1) for day in days]

        return kept_by_day(lab, "slot", "form", marks, measure)

    for _ in range(2):
        with pytest.raises(BudgetError):
            scan(8)
    assert sorted(scan(8)) == [(day, 1) for day in marks]
    assert asked == sorted(marks, reverse=True)


def test_an_unchanged_warehouse_is_asked_nothing(shop):
    first = observe(shop.lab())
    assert shop.asked
    assert (observe(shop.lab()), shop.asked) == (first, [])


def test_a_view_whose_rows_depend_on_other_days_is_measured_for_itself(shop):
    sql = "select *, sum(amount) over (order by order_id) as so_far from shop.raw_orders"
    shop.bench.sql("drop view shop.sales", f"create view shop.sales as {sql}")
    figures(shop.lab(sql=sql))
    shop.bench.sql(CHANGES[0])
    assert figures(shop.lab(sql=sql)) == pytest.approx(figures(shop.lab(False, sql=sql)))


def test_a_view_that_is_deployed_anew_is_measured_anew(shop):
    figures(shop.lab())
    shop.bench.sql("drop view shop.sales", f"create view shop.sales as {MODEL} and amount > 12")
    assert figures(shop.lab()) == pytest.approx(figures(shop.lab(False)))


@pytest.mark.parametrize(
    ("sql", "steady"),
    [
        ("select age, brand(x), random_seed from t", True),
        ("select id, current_timestamp as built_at from t", True),
        ("select id, now() as clock from t where due < clock", False),
        ("select * from t where day > CURRENT_DATE - 7", False),
        ("select random() from t", False),
        ("select * from read_parquet('a/*')", False),
        ("select * from 'rates.csv'", False),
    ],
)
def test_sql_that_reads_the_clock_or_a_file_has_no_version(sql, steady):
    assert is_steady(sql) == steady


@pytest.mark.parametrize(
    ("amount", "known"),
    [("shop.rate(amount)", False), ("rate(amount)", False), ("/* net (eur) */ abs(amount)", True)],
)
def test_a_view_that_calls_a_function_of_the_users_has_no_version(shop, amount, known):
    lab = shop.lab(sql=f"select ordered_at, {amount} as amount from shop.raw_orders")
    assert bool(version_of(lab, ORDERS)) == known


@pytest.mark.postgres
@pytest.mark.parametrize("bench", ["pg"], indirect=True)
def test_a_write_that_postgres_has_not_counted_yet_still_shows(shop, postgres):
    with psycopg.connect(postgres.url, autocommit=True) as loader:
        versions = [version_of(shop.lab(), RAW)]
        for _ in range(4):  # it reports at most once a second
            loader.execute("update shop.raw_orders set amount = amount + 1 where order_id = 1")
            versions.append(version_of(shop.lab(), RAW))
        assert len(set(versions)) == 5 and None not in versions
        assert version_of(shop.lab(), RAW) == versions[-1]
        loader.execute("alter table shop.raw_orders enable row level security")
        assert version_of(shop.lab(), RAW) is None


@pytest.mark.postgres
@pytest.mark.parametrize("bench", ["pg"], indirect=True)
def test_writes_that_postgres_never_counts_still_show(shop, postgres):
    versions = []

    def after(*statements):
        with psycopg.connect(postgres.url, autocommit=True) as loader:
            for statement in statements:
                loader.execute(statement)
            pid = loader.info.backend_pid
        while shop.bench.warehouse.rows(f"select 1 from pg_stat_activity where pid = {pid}"):
            pass
        versions.append(version_of(shop.lab(), RAW))
        return versions[-1] not in (None, *versions[:-1])

    delete = "delete from shop.raw_orders where order_id = {}".format
    assert after()
    assert not after("create table shop.other (id int)")
    assert after("set track_counts = off", "insert into shop.raw_orders table shop.raw_orders")
    assert after(f"alter role current_user in database {postgres.dbname} set track_counts = off")
    assert after(delete(1))
    assert after(delete(2), f"alter role current_user in database {postgres.dbname} reset all")
    assert after("select pg_stat_reset()", "set track_counts = off", delete(3))
    assert not after("drop table shop.other")


@pytest.mark.parametrize("column", ["ordered_at", "landed"])
def test_only_the_partitions_that_changed_are_read(shop, monkeypatch, column):
    bench, engine = shop.bench, dialect_named(shop.bench.warehouse.dialect)
    bench.sql(
        "alter table shop.raw_orders add column landed timestamp",
        "update shop.raw_orders set landed = ordered_at + order_id % 3 * interval '1 day'",
    )
    listing = f"""select cast({column} as date), count(*) || ' ' || sum(amount)
                  from shop.raw_orders group by 1"""

    def partitions(relation):
        return Partitions(column, "timestamp", dict(bench.warehouse.rows(listing)))

    monkeypatch.setattr(bench.warehouse, "partitions", partitions)
    monkeypatch.setattr(engine, "counts_cheaply", True)
    monkeypatch.setattr(census, "LARGE", 100)
    own = {RAW: AssetSettings(event_time="ordered_at")}
    figures(shop.lab(assets=own))
    bench.sql("update shop.raw_orders set amount = 7 where order_id = 602")  # of 15 February
    kept = figures(shop.lab(assets=own))
    read = [sql for sql in shop.asked if "GROUP BY" in sql]
    assert len(read) == 4 and all(f'"{column}" >= ' in sql for sql in read)
    assert not any("2026-01-" in sql for sql in read)
    assert kept == pytest.approx(figures(shop.lab(False, assets=own)))


def test_a_sensitive_number_is_kept_only_by_its_size(shop):
    shop.bench.sql(
        "delete from shop.raw_orders where cast(ordered_at as date) = '2026-02-10'",
        "insert into shop.raw_orders values (987654, 1, 'paid', 76543.21, 'bo', '2026-02-10')",
    )
    lab = shop.lab(assets={RAW: AssetSettings(sensitive=["amount", "order_id"])})
    observe(lab)
    cell = profile_of(lab, RAW).days[date(2026, 2, 10)]
    assert (cell["most", "amount"], cell["sum", "amount"]) == (80_000, 77_000)
    written = b"".join(file.read_bytes() for file in (shop.files / "figures").iterdir())
    for value in (76543.21, 987654.0):
        assert pickle.dumps(value, 2)[2:-1] not in written
    assert pickle.dumps(77_000.0, 2)[2:-1] in written and b"76543" not in written


def test_a_kept_file_can_hold_nothing_but_plain_values(shop):
    lab = shop.lab()
    shelf.shelve(lab, "slot", "key", [date(2026, 1, 1)])
    assert shelf.recall(lab, "slot", "key") == [date(2026, 1, 1)]
    shelf.shelve(lab, "slot", "key", print)
    assert shelf.recall(lab, "slot", "key") is None


def test_every_column_that_a_model_reads_is_measured_however_many(bench):
    wide = ", ".join(f"'v' || order_id % {n + 2} as c{n}" for n in range(560))
    sql = "select ordered_at, c1, c555 from shop.raw_orders"
    bench.sql(
        f"create table shop.wide as select *, {wide} from shop.raw_orders where order_id > 900",
        "drop table shop.raw_orders",
        "alter table shop.wide rename to raw_orders",
    )
    lab = bench.lab()
    graph = Graph("shop", [GRAPH[RAW], GRAPH[ORDERS].but(sql=sql)], [])
    cell = profile_of(Lab(graph, bench.warehouse, lab.options), RAW).days[date(2026, 3, 1)]
    assert (cell["filled", "c555"], cell.get(("filled", "c554"))) == (24, None)


def test_packed_figures_come_back_the_same_without_a_query(bench):
    bench.damage(f"update shop.raw_orders set amount = null where {LAST_DAY}")
    lab = bench.lab()
    seen, profile, queries = observe(lab), profile_of(lab, RAW), bench.warehouse.queries
    lab.lighten()
    again = profile_of(lab, RAW)
    assert (again == profile, again is profile, bench.warehouse.queries) == (True, False, queries)
    assert observe(lab).symptoms == seen.symptoms != []
