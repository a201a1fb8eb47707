"""One suite for every warehouse, then what is particular to each."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime

import duckdb
import psycopg
import pytest
from sqlglot import exp

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.registry import open_warehouse, open_writer
from trueup.core.assets import Relation
from trueup.core.errors import BudgetError, InputError, QueryError, UnavailableError

SLOW = (
    "select sum(a * b) from generate_series(1, 100000) x(a), generate_series(1, 1000000) y(b)"
    " where a + b > 0"
)
TABLES = [
    "create schema shop",
    'create table shop."Orders" (id int primary key, "select" text, paid numeric(9, 2))',
    """insert into shop."Orders" values (1, 'O''Brien "50%"', 2.5)""",
    'create view shop.recent as select id from shop."Orders"',
]


def target(folder, **options):
    return Profile("shop", "prod", options["type"], options, folder, folder / "profiles.yml")


def opened(profile, timeout=20, budget=60):
    return closing(open_warehouse(profile, timeout=timeout, budget=budget))


def with_options(profile, **options):
    return replace(profile, options=profile.options | options)


@pytest.fixture
def duck(tmp_path):
    duckdb.connect(tmp_path / "my wh.duckdb").close()
    profile = target(tmp_path, type="duckdb", path="my wh.duckdb")
    open_writer(profile).transact(TABLES)
    return profile


@pytest.fixture
def pg(postgres, tmp_path):
    keys = ("host", "port", "user", "password", "dbname")
    profile = target(tmp_path, type="postgres", **{key: getattr(postgres, key) for key in keys})
    open_writer(profile).transact(TABLES)
    return profile


@pytest.fixture(params=["duck", pytest.param("pg", marks=pytest.mark.postgres)])
def profile(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def warehouse(profile):
    with opened(profile) as warehouse:
        yield warehouse


def test_an_infinite_time_comes_back_as_an_end_of_the_calendar(warehouse):
    [row] = warehouse.rows("select date '-infinity', timestamp 'infinity', timestamptz 'infinity'")
    assert [one.year for one in row] == [1, 9999, 9999]


def test_rows_come_back_with_percent_signs_and_zones(warehouse):
    sql = """-- a comment
        select id % 2, '%s', timestamptz '2026-01-01 02:00+02' at time zone 'UTC',
            timestamptz '2026-01-01 02:00+02'
        from shop."Orders" where "select" like '%50%';"""
    midnight = datetime(2026, 1, 1)
    assert warehouse.rows(sql) == [(1, "%s", midnight, midnight.replace(tzinfo=UTC))]
    assert warehouse.queries == 1


@pytest.mark.parametrize(
    "sql",
    [
        'delete from shop."Orders"',
        'select 1; commit; delete from shop."Orders"',
        'with x as (select 1) delete from shop."Orders"',
        "copy (select 1) to '{file}'",
        "select 1; copy (select 1) to '{file}'",
    ],
)
def test_nothing_can_be_written(warehouse, sql, tmp_path):
    for call in (warehouse.rows, warehouse.describe):
        with pytest.raises(QueryError):
            call(sql.format(file=tmp_path / "out.csv"))
    assert warehouse.rows('select count(*) from shop."Orders"') == [(1,)]
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("type", ["int", "date", "timestamptz", "uuid", "json", "boolean", "int[]"])
def test_a_failed_query_shows_no_value_and_leaves_the_connection_usable(warehouse, type):
    with pytest.raises(QueryError) as failure:
        warehouse.rows(f'select cast("select" as {type}) from shop."Orders"')
    assert "Brien" not in str(failure.value) and "50%" not in str(failure.value)
    assert warehouse.rows("select 1") == [(1,)]


def test_a_missing_table_or_column_is_named(warehouse):
    with pytest.raises(QueryError, match="nowhere"):
        warehouse.rows("select * from shop.nowhere")
    with pytest.raises(QueryError, match="account_ref"):
        warehouse.describe("select account_ref from shop.recent")


def test_a_slow_query_is_cancelled_and_the_budget_ends_the_rest(profile):
    with opened(profile, timeout=0.3, budget=0.6) as warehouse:
        with pytest.raises(BudgetError, match=r"time-out of 0\.3 s"):
            warehouse.rows(SLOW)
        for sql in (SLOW, "select 1"):
            with pytest.raises(BudgetError, match=r"budget of 0\.6 s"):
                warehouse.rows(sql)


def test_describe_does_not_run_the_query_and_agrees_with_the_catalog(warehouse):
    assert warehouse.describe(SLOW)
    relation = Relation(namespace="shop", name="Orders")
    columns = warehouse.describe('select * from shop."Orders"')
    assert warehouse.catalog([relation]) == {relation: columns}
    assert [column.name for column in columns] == ["id", "select", "paid"]
    assert exp.DataType.build(columns[2].type, dialect=warehouse.dialect).sql() == "DECIMAL(9, 2)"


def test_every_described_type_can_be_parsed(profile, warehouse):
    open_writer(profile).transact(["create type mood as enum ('ok')"])
    columns = warehouse.describe(
        "select null, 'ok'::mood, now(), array[1], interval '1 day', '{}'::json, sum(1::bigint)"
    )
    types = [exp.DataType.build(column.type, dialect=warehouse.dialect) for column in columns]
    assert types[2].is_type("timestamptz") and types[3].is_type("array")


def test_the_catalog_is_one_query_and_leaves_out_what_is_absent(warehouse):
    view, lower = (Relation(namespace="shop", name=name) for name in ("recent", "orders"))
    absent = [Relation(namespace="shop", name=f"t{number}") for number in range(500)]
    elsewhere = view.but(database="other")
    found = warehouse.catalog([view, lower, elsewhere, *absent])
    assert set(found) == ({view, lower} if warehouse.dialect == "duckdb" else {view})
    assert warehouse.queries == 1
    assert warehouse.catalog([]) == {}


def test_a_writer_does_all_or_nothing_and_a_reader_sees_it(profile, warehouse):
    insert = """insert into shop."Orders" values ({}, '100%', 0)"""
    count = "select count(*) from shop.recent"
    with pytest.raises(QueryError) as failure:
        open_writer(profile).transact([insert.format(4711), insert.format(4711)])
    assert "4711" not in str(failure.value)
    assert warehouse.rows(count) == [(1,)]
    open_writer(profile).transact([insert.format(2), insert.format(3)])
    assert warehouse.rows(count) == [(3,)]


def test_an_unsupported_warehouse_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="type oracle, and trueup has no driver"):
        opened(target(tmp_path, type="oracle"))
    with pytest.raises(InputError, match="not a local DuckDB file"):
        opened(target(tmp_path, type="duckdb", path=":memory:"))


@contextmanager
def held_by_another_process(profile):
    script = "import duckdb, sys; db = duckdb.connect(sys.argv[1]); print(); sys.stdin.read()"
    command = [sys.executable, "-uc", script, profile.folder / profile.options["path"]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"\n", "the file was not free"
        yield holder


def test_duckdb_is_free_between_queries_and_a_lock_is_awaited_then_named(duck, monkeypatch):
    with opened(duck) as warehouse:
        warehouse.rows("from shop.recent")
        with pytest.raises(QueryError):
            warehouse.rows("from nowhere")
        with held_by_another_process(duck) as holder:
            with monkeypatch.context() as patch:
                patch.setattr("trueup.connectors.warehouses.duckdb.copies.LOCK_PATIENCE", 0.1)
                with pytest.raises(UnavailableError, match=f"locked.*PID {holder.pid}"):
                    warehouse.rows("from shop.recent")
            monkeypatch.setattr(time, "sleep", lambda _: (holder.stdin.close(), holder.wait()))
            assert warehouse.rows("from shop.recent") == [(1,)]


def test_a_duckdb_file_of_many_tables_is_let_go_for_a_writer_and_when_idle(duck, monkeypatch):
    monkeypatch.setattr("trueup.connectors.warehouses.duckdb.warehouse.MANY_TABLES", 0)
    monkeypatch.setattr("trueup.connectors.warehouses.duckdb.session.LINGER", 600)
    with opened(duck) as warehouse:
        assert warehouse.catalog([Relation(namespace="shop", name="recent")])
        with pytest.raises(AssertionError, match="not free"), held_by_another_process(duck):
            pass
        open_writer(duck).transact(['insert into shop."Orders" (id) values (2)'])
        assert warehouse.rows("select count(*) from shop.recent") == [(2,)]
        monkeypatch.setattr("trueup.connectors.warehouses.duckdb.session.LINGER", 0)
        warehouse.rows("select 1")
        for timer in (t for t in threading.enumerate() if isinstance(t, threading.Timer)):
            timer.join(5)
        with held_by_another_process(duck):
            pass


def test_a_missing_duckdb_file_is_not_created(tmp_path):
    profile = target(tmp_path, type="duckdb", path="gone.duckdb")
    with opened(profile) as warehouse, pytest.raises(UnavailableError, match="does not exist"):
        warehouse.rows("select 1")
    with pytest.raises(UnavailableError, match="does not exist"):
        open_writer(profile).transact(["create table t (id int)"])
    assert not list(tmp_path.iterdir())


def test_duckdb_attachments_settings_and_files_work_from_any_folder(duck, tmp_path):
    (tmp_path / "rates.csv").write_text("rate\n3\n")
    with duckdb.connect(tmp_path / "crm.duckdb") as db:
        db.execute("create table leads as select 2 as id")
    profile = with_options(
        duck,
        attach=[{"path": "crm.duckdb", "alias": "sales", "type": "duckdb"}],
        settings={"threads": 1, "TimeZone": "Asia/Tokyo", "search_path": "shop"},
        secrets=[{"type": "http", "bearer_token": "hunter2", "extra_http_headers": {"a": "b"}}],
    )
    open_writer(profile).transact(["create view shop.wide as from sales.leads, 'rates.csv'"])
    with opened(profile) as warehouse:
        sql = "select *, current_setting('threads'), current_setting('TimeZone') from wide"
        assert warehouse.rows(sql) == warehouse.rows(sql) == [(2, 3, 1, "Asia/Tokyo")]
        assert warehouse.catalog([Relation(database="SALES", namespace="main", name="leads")])


def test_duckdb_runs_a_pivot(duck):
    with opened(duck) as warehouse:
        sql = "with p as (pivot shop.recent on id using count(*)) from p"
        assert warehouse.rows(sql) == [(1,)]
        assert [column.name for column in warehouse.describe(sql)] == ["1"]


def test_duckdb_catalog_survives_a_broken_view_and_sees_through_a_stale_one(duck):
    open_writer(duck).transact(
        [
            "create table shop.a (old int); create view shop.star as from shop.a",
            "create table shop.b (id int); create view shop.broken as from shop.b",
            "alter table shop.a rename old to new; drop table shop.b",
        ]
    )
    star, broken = (Relation(namespace="shop", name=name) for name in ("star", "broken"))
    with opened(duck) as warehouse:
        found = warehouse.catalog([star, broken])
    assert [column.name for column in found[star]] == ["new"]
    assert broken in found


def test_postgres_lists_materialized_views_and_honours_the_search_path(pg):
    open_writer(pg).transact(["create materialized view shop.kept as select 1 as id"])
    with opened(with_options(pg, search_path="shop, public")) as warehouse:
        assert warehouse.catalog([Relation(namespace="shop", name="kept")])
        assert warehouse.rows("select id from kept") == [(1,)]


def test_postgres_holds_no_transaction_between_queries_and_reconnects(pg, postgres):
    ours = (
        "from pg_stat_activity where application_name = 'trueup' and datname = current_database()"
    )
    with opened(pg) as warehouse, psycopg.connect(postgres.url, autocommit=True) as admin:
        ((pid,),) = warehouse.rows("select pg_backend_pid() from shop.recent")
        assert admin.execute(f"select state {ours} and pid = %s", [pid]).fetchall() == [("idle",)]
        admin.execute("select pg_terminate_backend(%s, 5000)", [pid])
        with pytest.raises(UnavailableError, match="Lost the connection"):
            warehouse.rows("select 1")
        assert warehouse.rows("select 1") == [(1,)]


def test_postgres_explains_a_wrong_password_or_port_without_the_secret(pg):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        cases = {"authentication failed": {}, "refused": {"port": deaf.getsockname()[1]}}
        for reason, options in cases.items():
            profile = with_options(pg, password="hunter2", **options)
            with opened(profile) as db, pytest.raises(UnavailableError, match=reason) as failure:
                db.rows("select 1")
            assert "hunter2" not in f"{failure.value} {db.identity} {profile}"
