"""Counting differences in the warehouse, on queries whose right answer is plain to see."""

from types import SimpleNamespace

import duckdb
import psycopg
import pytest
import sqlglot

from trueup.core.assets import Column
from trueup.features.review.data.rows import Counts, Side, checksums, count_differences


@pytest.fixture(params=["duckdb", pytest.param("postgres", marks=pytest.mark.postgres)])
def side(request):
    dialect = request.param
    is_local = dialect == "duckdb"
    with (
        duckdb.connect()
        if is_local
        else psycopg.connect(request.getfixturevalue(dialect).url) as db
    ):
        warehouse = SimpleNamespace(dialect=dialect, rows=lambda sql: db.execute(sql).fetchall())

        def make(rows, kind):
            sql = f"select k, cast(v as {kind}) as v from (values {rows}) as t(k, v)"
            columns = {"k": Column(name="k", type="integer"), "v": Column(name="v", type=kind)}
            return Side(warehouse, sql, columns)

        yield make


FLOAT = "double precision"
CASES = [
    ("text", "(1, 'a'), (2, 'b')", "(2, 'b'), (1, 'a')", Counts()),
    ("text", "(1, 'a'), (2, 'b')", "(1, 'b'), (2, 'a')", Counts(0, 0, 2, {"v": 2})),
    ("text", "(1, ''), (null, 'b')", "(1, null), (null, 'c')", Counts(0, 0, 2, {"v": 2})),
    ("text", "(1, 'b'), (2, 'b')", "(1, 'a'), (1, 'b'), (1, 'b')", Counts(2, 1)),
    ("boolean", "(1, true), (2, null)", "(1, false), (2, null)", Counts(0, 0, 1, {"v": 1})),
    ("bigint", f"(1, {2**60})", f"(1, {2**60 + 1})", Counts(0, 0, 1, {"v": 1})),
    (FLOAT, "(1, '0.3'), (2, 'NaN')", "(1, '0.30000000000000004'), (2, 'NaN')", Counts()),
    (FLOAT, "(1, 'Infinity')", "(1, '-Infinity')", Counts(0, 0, 1, {"v": 1})),
    (
        FLOAT,
        "(1, '1'), (2, '1'), (3, '1')",
        "(1, '1.0001'), (2, 'Infinity'), (3, 'NaN')",
        Counts(0, 0, 3, {"v": 3}),
    ),
]


def test_rows_are_paired_by_a_key_that_may_repeat_or_be_null(side):
    for kind, old, new, expected in CASES:
        sides = side(old, kind), side(new, kind)
        assert count_differences(*sides, ["k", "v"], ["k"]) == expected, (old, new)
        if expected:
            assert checksums(sides[0], ["k", "v"]) != checksums(sides[1], ["k", "v"])


def test_with_every_column_as_the_key_a_changed_row_is_removed_and_added(side):
    sides = side("(1, 'a'), (1, 'a')", "text"), side("(1, 'a'), (1, 'b')", "text")
    assert count_differences(*sides, ["k", "v"], ["k", "v"]) == Counts(1, 1)
    assert count_differences(*sides, ["k", "v"], []) == Counts(0, 0, 1, {"v": 1})


@pytest.mark.parametrize("dialect", ["bigquery", "mysql", "snowflake", "spark", "trino"])
def test_the_queries_can_be_written_for_every_engine(dialect):
    asked = []

    def rows(sql):
        asked.append(sqlglot.parse_one(sql, dialect=dialect))
        return [[0] * len(asked[-1].selects)]

    columns = {"k": Column(name="k", type="varchar"), "v": Column(name="v", type="double")}
    sql = "with a as (select * from source) select * from a"
    side = Side(SimpleNamespace(dialect=dialect, rows=rows), sql, columns)
    checksums(side, ["k", "v"])
    count_differences(side, side, ["k", "v"], ["k"])
    assert [query.sql().count("FROM source") for query in asked] == [1, 2]
