"""Our templates give on each engine what they give on DuckDB, for which they were written."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache
from zoneinfo import ZoneInfo

import duckdb
import pytest
from sqlglot import exp
from warehouses.harness import only

from trueup.core.checks import DeclaredCheck
from trueup.demo.story import Table
from trueup.measure.declared_checks import offends
from trueup.sql import shapes
from trueup.sql.build import col, count_if, fill, lit, name, render, table
from trueup.sql.dialects import dialect_named
from trueup.sql.kinds import kind_of
from trueup.sql.time import TimeColumn

PARIS = "Europe/Paris"
SHORT_DAY, LONG_DAY = date(2026, 3, 29), date(2026, 10, 25)
# Every hour around both changes of the clocks.
MOMENTS = [
    datetime(day.year, day.month, day.day, 0, 30, tzinfo=UTC) + timedelta(hours=hours)
    for day in (SHORT_DAY, LONG_DAY)
    for hours in range(-4, 27)
]
TIMES = Table(
    "meaning.times",
    "id int, d date, naive timestamp, tokyo timestamp, aware timestamptz, iso text, "
    "offsets text, s bigint, ms bigint",
    [
        (
            number,
            at.astimezone(ZoneInfo(PARIS)).date(),
            at.replace(tzinfo=None),
            at.astimezone(ZoneInfo("Asia/Tokyo")).replace(tzinfo=None),
            at,
            at.replace(tzinfo=None).isoformat(" T"[number % 2]),
            at.astimezone(ZoneInfo("America/New_York")).isoformat()
            if number % 2
            else f"{at:%Y-%m-%dT%H:%M:%S}Z",
            int(at.timestamp()),
            int(at.timestamp()) * 1000,
        )
        for number, at in enumerate(MOMENTS)
    ],
)
WORDS = [
    *("LN0042", "ln0042", "ln0042 ", "Zoë-7", "a\\b.c", "0070", "eu:C-00012", None),
    *("0b9e3f5c-1d2a-4c6b-8e7f-9a0b1c2d3e4f", "9F86D081884C7D659A2FEAA0", "2026-13-45 oops"),
]
VALUES = Table(
    "meaning.things",
    "id int, word text, whole int, money numeric(9, 2)",
    [
        (n, word, n * n - 7, Decimal(n * 125) / 100 if n % 4 else None)
        for n, word in enumerate(WORDS)
    ],
)
ROW_BY_ROW = [
    "$whole / 2",
    "1.0 * $whole / 3",
    "cast($whole as double) / 7",
    "$money / 100.0",
    "floor($whole / 4)",
    "least(greatest(floor($whole / 3) + 1, 0), 9)",
    "cast(floor(($whole + 7) / 2) as bigint) % 48",
    "ln(nullif(abs(cast($money as double)), 0))",
    "round(cast($whole as double) * 0.26)",
    "cast($whole as text)",
    "length($word)",
    "lower(trim($word))",
    "'x' || $word",
    "concat_ws('|', $word, 'x')",
    "md5($word)",
    "left($word, 3)",
    "right($word, 2)",
    "lpad(ltrim(regexp_replace($word, '[^0-9]', '', 'g'), '0'), 30, '0')",
    "regexp_matches($word, '[A-Z]{2}')",
    "regexp_matches($word, '^\\d+$')",
    "regexp_replace($word, '[0-9]+$', '')",
    "regexp_replace($word, '[0-9]', '#')",
    "regexp_replace($word, '^(.{2})(.{4})$', '\\1-\\2')",
]
OVER_ALL_ROWS = [
    "count(distinct $word)",
    "count(distinct ($whole, $word))",
    "count(distinct case when $whole > 0 then ($whole, $money) end)",
    "quantile_cont($whole, 0.5)",
    "quantile_cont($whole, 0.95)",
    "quantile_cont(case when $whole > 0 then cast($money as double) end, 0.1)",
    "quantile_cont(case when $whole > 1000 then $whole end, 0.5)",
    "avg($whole)",
    "avg($money)",
    "var_samp(cast($whole as double))",
    "1.0 * sum(case when $whole > 0 then 1 else 0 end) / count(*)",
]


@cache
def stored(engine, which):
    data = {"times": TIMES, "values": VALUES}[which]
    engine.create(data)
    return table(engine.relation(data.name))


def ask(engine, warehouse, which, values, rest="order by 1"):
    named = [exp.Alias(this=value, alias=name(f"v{n}")) for n, value in enumerate(values)]
    query = fill(f"select $v from $t as t {rest}", v=named, t=stored(engine, which))
    return warehouse.rows(render(query, engine.dialect))


def comparable(value):
    number = isinstance(value, Decimal | float | int)
    return pytest.approx(float(value), rel=1e-6) if number else value


def assert_as_on_duckdb(engine, warehouse, templates, rest):
    def filled(spelt):
        holes = {c: col(spelt(c)) for c in ("id", "word", "whole", "money")}
        return [t(holes["word"]) if callable(t) else fill(t, **holes) for t in templates]

    with duckdb.connect() as db:
        db.execute(f"create table t ({VALUES.columns})")
        db.executemany("insert into t values (?, ?, ?, ?)", VALUES.rows)
        query = fill(f"select $v from t {rest}", v=filled(str))
        meant = db.execute(render(query, "duckdb")).fetchall()
    found = ask(engine, warehouse, "values", filled(engine.spelt), rest)
    for at, template in enumerate(templates):
        column = [float(r[at]) if isinstance(r[at], Decimal) else r[at] for r in found]
        assert column == [comparable(row[at]) for row in meant], template


def test_arithmetic_text_and_shapes(engine, warehouse):
    assert_as_on_duckdb(engine, warehouse, ["$id", *ROW_BY_ROW, shapes.shape], "order by 1")


def test_aggregates(engine, warehouse):
    assert_as_on_duckdb(engine, warehouse, OVER_ALL_ROWS, "")


def test_a_value_hash_is_small_and_tells_values_apart(engine, warehouse):
    hashed = dialect_named(engine.dialect).value_hash(col(engine.spelt("word")))
    rows = ask(engine, warehouse, "values", [col(engine.spelt("id")), hashed])
    hashes = [value for (_, value), word in zip(rows, WORDS, strict=True) if word]
    assert len(set(hashes)) == len(hashes) and all(abs(value) < 1000003 for value in hashes)


def test_time_types_are_told_apart(engine, warehouse):
    stored(engine, "times")
    [columns] = warehouse.catalog([engine.relation(TIMES.name)]).values()
    kinds = [kind_of(column.type, engine.dialect) for column in columns[1:5]]
    assert kinds == ["date", "timestamp", "timestamp", "timestamptz"]


@pytest.mark.parametrize(
    ("column", "kind", "zone"),
    [
        ("naive", "timestamp", "UTC"),
        ("tokyo", "timestamp", "Asia/Tokyo"),
        ("aware", "timestamptz", "UTC"),
        ("iso", "text", "UTC"),
        ("offsets", "text", "Asia/Tokyo"),
        ("s", "epoch_s", "UTC"),
        ("ms", "epoch_ms", "UTC"),
    ],
)
def test_a_clock_of_each_kind_keeps_business_days(engine, warehouse, column, kind, zone):
    clock = TimeColumn(engine.spelt(column), kind, zone, PARIS)
    hour = fill("cast(extract(hour from $t) as int)", t=clock.wall())
    days = [clock.on_days([day]) for day in (SHORT_DAY, LONG_DAY)]
    values = [clock.utc(), clock.wall(), clock.day(), clock.seconds(), hour, *days]
    rows = ask(engine, warehouse, "times", [col(engine.spelt("id")), *values])
    for row, at in zip(rows, MOMENTS, strict=True):
        wall = at.astimezone(ZoneInfo(PARIS)).replace(tzinfo=None)
        assert row[1:6] == (at.replace(tzinfo=None), wall, wall.date(), at.timestamp(), wall.hour)
    assert [sum(row[at] for row in rows) for at in (6, 7)] == [23, 25]


def test_a_date_starts_at_the_business_midnight_and_odd_text_is_no_time(engine, warehouse):
    clock = TimeColumn(engine.spelt("d"), "date", "UTC", PARIS)
    later = fill("max($t + interval 90 minute)", t=clock.wall())
    values = [count_if(clock.on_days([SHORT_DAY])), fill("min($t)", t=clock.utc()), later]
    [row] = ask(engine, warehouse, "times", [*values, lit(SHORT_DAY)], "")
    assert row == (23, datetime(2026, 3, 27, 23), datetime(2026, 10, 26, 1, 30), SHORT_DAY)
    odd = TimeColumn(engine.spelt("word"), "text", "UTC", PARIS)
    assert ask(engine, warehouse, "values", [fill("count($t)", t=odd.utc())], "") == [(0,)]


@only("duckdb", "postgres", "redshift")
def test_text_that_is_nearly_a_time_is_null_and_fails_no_query(engine, warehouse):
    real = {
        "2024-02-29": datetime(2024, 2, 29),
        "2000-02-29 10:00:00": datetime(2000, 2, 29, 10),
        "2026-06-01T10:00": datetime(2026, 6, 1, 10),
        "2026-06-01 24:00:00": datetime(2026, 6, 2),
        "2026-06-01 10:00:00.25+02": datetime(2026, 6, 1, 8, 0, 0, 250000),
        "2026-06-01T10:00:00-0530": datetime(2026, 6, 1, 15, 30),
        "2026-06-01 10:00:00 UTC": datetime(2026, 6, 1, 10),
    }
    nearly = ["2023-02-29 10:00:00", "1900-02-29", "0000-01-01 00:00:00", "2026-04-31"]
    nearly += ["2026-00-10", "2026-01-00", "2026-13-01", "2026-02-30T10:00:00Z"]
    nearly += [f"2026-06-01 {time}" for time in ("24:30:00", "10:00:61", "10:00:00!", "10:00xZ")]
    meant = real | dict.fromkeys(nearly)
    engine.create(Table("meaning.nearly", "t text", [(text,) for text in meant]))
    time = TimeColumn("t", "text", "UTC", PARIS).utc()
    query = fill("select t, $v from $t as n", v=time, t=table(engine.relation("meaning.nearly")))
    assert dict(warehouse.rows(render(query, engine.dialect))) == meant


def test_a_day_that_its_month_lacks_is_null_on_every_engine(engine, warehouse):
    texts = [
        "2024-02-29",
        "2023-02-29",
        "2026-04-31 10:00:00",
        "2026-02-30T10:00:00Z",
        "0000-01-01",
    ]
    engine.create(Table("meaning.impossible", "t text", [(text,) for text in texts]))
    time = TimeColumn(engine.spelt("t"), "text", "UTC", PARIS).utc()
    source = table(engine.relation("meaning.impossible"))
    query = fill("select count($v) as n from $t as d", v=time, t=source)
    assert warehouse.rows(render(query, engine.dialect)) == [(1,)]


def test_a_declared_range_of_dates_applies_to_a_timestamp(engine, warehouse):
    check = DeclaredCheck(type="range", asset="times", column="naive", max="2026-06-01")
    bad = offends(check, engine.spelt("naive"), "timestamp", engine.dialect)
    assert ask(engine, warehouse, "times", [count_if(bad)], "") == [(len(MOMENTS) // 2,)]
