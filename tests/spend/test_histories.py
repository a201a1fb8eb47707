"""Each vendor's SQL, translated by sqlglot, on DuckDB tables with that vendor's columns."""

from datetime import timedelta
from types import SimpleNamespace

import duckdb
import pytest
import sqlglot
from spend.sample import GRAPH, NOW, OLD, SALES, TEST, TODAY, comment

from trueup.connectors.warehouses.remote import single_select
from trueup.core.errors import InputError
from trueup.features.spend.attribution import Attributor, booked
from trueup.features.spend.history.polled import RuntimeQueries
from trueup.features.spend.history.retained import AccountUsage, Jobs
from trueup.features.spend.ledger import open_history
from trueup.features.spend.settings import SpendSettings
from trueup.features.spend.types import Charge

HOUR, YESTERDAY = timedelta(hours=1), TODAY - timedelta(days=1)


class Tables:
    def __init__(self, dialect, script):
        self.dialect, self.db = dialect, duckdb.connect()
        self.db.execute(f"set timezone = 'UTC'; {script}")

    def add(self, table, *values):
        self.db.execute(f"insert into {table} values ({', '.join('?' * len(values))})", values)

    def rows(self, sql):
        sql = single_select(sql, self.dialect)
        sql = sql.replace("`region-eu`.INFORMATION_SCHEMA.JOBS", "listed_jobs")
        sql = sql.replace("system.runtime.", "")  # DuckDB has a `system` of its own
        return self.db.execute(sqlglot.transpile(sql, self.dialect, "duckdb")[0]).fetchall()


def read(history, known=None, last=None):
    usage = history.read(last, NOW)
    return booked(known or {}, usage, Attributor(GRAPH)), usage


def readers(history):
    found = history.readers([GRAPH[OLD]], YESTERDAY)
    return {Attributor(GRAPH).payer(Charge(TODAY, 0, 0, node=n, tag=t)) for _, n, t in found}


def test_credits_by_comment_and_tag_and_the_idle_rest():
    tables = Tables(
        "snowflake",
        """attach ':memory:' as snowflake; create schema snowflake.account_usage;
        use snowflake.account_usage;
        create table query_history (
            query_id text, query_text text, query_tag text, start_time timestamptz);
        create table query_attribution_history (query_id text, warehouse_name text,
            start_time timestamptz, credits_attributed_compute double, root_query_id text);
        create table warehouse_metering_history (
            warehouse_name text, start_time timestamptz, credits_used_compute decimal(38, 9))""",
    )
    queries = [
        (f"create table sales as select 1 {comment(SALES)}", "", "ETL", NOW, 0.1),
        ("merge into x", f'{{"run": 7, "node_id": "{SALES}"}}', "ETL", NOW, 0.2),
        ("select 1", "old_report", "ETL", NOW - 9 * HOUR, 1),  # yesterday in New York
        (f"select * from old_report {comment(TEST)}", "", "ETL", NOW, 0.5),
        ("select count(*) from old_report", "trueup", "ETL", NOW, 0.25),
        ("select 'secret'", "", "ETL", NOW, 2),
        (f"select 1 {comment(SALES)}", "", "BI", NOW, 50),
    ]
    for id, (text, tag, warehouse, at, credits) in enumerate(queries):
        tables.add("query_history", id, text, tag, at)
        tables.add("query_attribution_history", id, warehouse, at, credits, None)
    # What a procedure runs is its caller's, unless it says whose it is.
    for id, text in (("child", "select 1"), ("own", f"select 1 {comment(OLD)}")):
        tables.add("query_history", id, text, "", NOW)
        tables.add("query_attribution_history", id, "ETL", NOW, 0.1, "0")
    for row in (("ETL", NOW, 4), ("ETL", NOW - 9 * HOUR, 1), ("BI", NOW, 60)):
        tables.add("warehouse_metering_history", *row)
    history = AccountUsage(tables, SpendSettings(warehouses=("etl", "it's")), "America/New_York")

    days, usage = read(history)
    assert days[TODAY].assets == {SALES: (400_000_000, 3), OLD: (600_000_000, 2)}
    rest = {"trueup": 250_000_000, "other_queries": 2 * 10**9, "idle": 750_000_000}
    assert (days[TODAY].unattributed, days[TODAY].total) == (rest, 4 * 10**9)
    assert days[YESTERDAY].assets == {OLD: (10**9, 1)}
    assert "secret" not in repr(usage)
    again, _ = read(history, days, usage.cursor)
    assert again[TODAY] == days[TODAY] and len(again) < len(days)

    assert readers(history) == {OLD, "trueup"}
    tables.add("query_history", "cached", "SELECT * FROM SHOP.OLD_REPORT", "", NOW)
    assert "other_queries" in readers(history)


def test_bytes_and_slots_count_a_script_once():
    tables = Tables(
        "bigquery",
        """create table listed_jobs (job_id text, parent_job_id text, statement_type text,
            query text, labels struct(key text, value text)[], total_bytes_billed bigint,
            referenced_tables struct(project_id text, dataset_id text, table_id text)[],
            total_slot_ms bigint, creation_time timestamptz, job_type text)""",
    )

    def job(id, parent, kind, text, billed, labels=None, table=None):
        labels = [{"key": key, "value": value} for key, value in (labels or {}).items()]
        named = [{"project_id": "p", "dataset_id": "shop", "table_id": table}] * bool(table)
        tables.add("listed_jobs", id, parent, kind, text, labels, billed, named, 7, NOW, "QUERY")

    history = Jobs(tables, SpendSettings(), "UTC", "EU")
    job("e", None, "SELECT", "from old_report", 5000, {"app": "trueup", "trueup": "trueup"})
    assert "set the target's `location`" in read(history)[1].notes[0]
    job("a", None, "SCRIPT", f"{comment(SALES)} declare x int64; merge ...", 30)
    job("b", "a", "MERGE", "merge ...", 10)
    job("c", "a", None, "select max(day)", 20)
    job("d", None, "SELECT", "from old_report", 400, {"node_id": "model_shop_old_report"})
    job("f", None, "SELECT", "select 'secret'", None)
    assert not read(history)[1].notes

    day = read(history)[0][TODAY]
    assert (day.assets, day.unattributed) == ({SALES: (30, 2), OLD: (400, 1)}, {"trueup": 5000})
    assert read(Jobs(tables, SpendSettings(billing="slots"), "UTC", "EU"))[0][TODAY].total == 35
    assert readers(history) == {OLD, "trueup"}
    job("g", None, "SELECT", "select * from a_view", 1, table="old_report")
    assert "other_queries" in readers(history)
    with pytest.raises(InputError, match="location"):
        Jobs(tables, SpendSettings(), "UTC", "eu`.x")


@pytest.mark.parametrize("existing", ["own", "a model's", None])
def test_jobs_are_read_where_the_datasets_are(monkeypatch, existing):
    def location(_, near=None):
        return "EU" if existing == ("a model's" if near else "own") else None

    monkeypatch.setattr("trueup.connectors.warehouses.bigquery.jobs.Jobs.location", location)
    workspace = SimpleNamespace(
        config=SimpleNamespace(spend=None, timezone="UTC"),
        project=SimpleNamespace(profile=SimpleNamespace(options={"project": "p"}, database="p")),
        graph=GRAPH,
    )
    warehouse = SimpleNamespace(dialect="bigquery")
    if existing:
        assert "`region-eu`" in open_history(workspace, warehouse)._view
    else:
        with pytest.raises(InputError, match="Set the target's `location`"):
            open_history(workspace, warehouse)


def test_a_list_of_recent_queries_counts_each_once_and_tells_of_a_gap():
    tables = Tables(
        "trino",
        """create table queries (query_id text, source text, query text,
            created timestamptz, started timestamptz, "end" timestamptz)""",
    )
    history, built = RuntimeQueries(tables, SpendSettings(), "UTC"), f"{comment(SALES)} create"
    tables.add("queries", "1", "dbt-trino", built, NOW - 3 * HOUR, NOW - 2 * HOUR, NOW - HOUR)
    tables.add("queries", "2", "dbt-trino", built, NOW - HOUR, NOW - HOUR, None)
    tables.add("queries", "3", "cli", "select * from old_report", NOW, None, NOW)
    days, first = read(history)
    assert days[TODAY].assets == {SALES: (3600 * 10**6, 1)} and days[TODAY].read == (OLD,)

    tables.db.execute("""update queries set "end" = ? where query_id = '2'""", [NOW])
    days, second = read(history, days, first.cursor.but(watched_since=YESTERDAY))
    assert days[TODAY].assets == {SALES: (7200 * 10**6, 2)}
    assert (second.notes, second.cursor.watched_since) == ((), YESTERDAY)

    tables.db.execute("delete from queries")
    _, third = read(history, days, second.cursor)
    assert "forgotten" in third.notes[0] and third.cursor.watched_since == TODAY
