import duckdb
import pytest

from trueup.graph.sql_header import with_header

SQL = "select twice(twice(n + 1)) * 3 as n from (select 1 as n) as t"


def test_inlined_functions_give_what_the_header_gives():
    header = """set threads = 1; -- why; not
        create temp macro plus(a, b) as a + b; create or replace temp macro twice(n) as plus(n, n);
        create temp macro unused() as table select ';'"""
    alone = duckdb.connect().execute(with_header(SQL, header, "duckdb")).fetchall()
    assert alone == duckdb.connect().execute(f"{header}; {SQL}").fetchall() == [(24,)]


@pytest.mark.parametrize(
    ("adapter", "header", "sql", "alone"),
    [
        (
            "bigquery",
            "create temp function half(x float64) returns int64 as (x / 2);",
            "select half(n) from t",
            "SELECT CAST(CAST(n AS FLOAT64) / 2 AS INT64) FROM t",
        ),
        (
            "postgres",
            "create function pg_temp.half(x int) returns int as $$ select x / 2 $$ language sql;",
            "select pg_temp.half(n) from t",
            "SELECT CAST(CAST(n AS INT) / 2 AS INT) FROM t",
        ),
        ("postgres", "set local work_mem = '1GB'; set enable_nestloop to off", SQL, SQL),
        ("snowflake", "alter session set query_tag = 'x'; use warehouse big;", SQL, SQL),
        ("bigquery", "declare since date default current_date();", SQL, SQL),
    ],
)
def test_a_header_is_folded_in_or_left_out(adapter, header, sql, alone):
    assert with_header(sql, header, adapter) == alone


@pytest.mark.parametrize(
    ("adapter", "header"),
    [
        ("postgres", "set timezone = 'Asia/Tokyo'"),
        ("snowflake", "alter session set query_tag = 'x', week_start = 7"),
        ("snowflake", "alter session set query_tag = 'x' week_start = 7"),
        ("bigquery", "declare n int64 default 1"),
        ("bigquery", "declare a, n int64"),
        ("bigquery", "create temp function twice(x int64) returns int64 language js as 'x'"),
        ("duckdb", "create temp macro twice(x) as (select max(x) from u)"),
        ("duckdb", "create temp table t as select 1"),
        ("duckdb", "select '"),
    ],
)
def test_sql_that_a_header_may_change_is_not_run(adapter, header):
    assert with_header(SQL, header, adapter) is None
