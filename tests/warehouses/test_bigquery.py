"""What only BigQuery has: dry runs, billed bytes, required filters, sessions and rate limits."""

import json
import re
import shutil
from base64 import b64encode
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest
from connectors.test_dbt_guard import failed, project_of, reads, sends, value
from cryptography.hazmat.primitives import serialization as keys
from cryptography.hazmat.primitives.asymmetric import rsa
from questions import test_questions as questions
from warehouses.growing import MODELS, Growing
from warehouses.harness import only
from warehouses.test_writing import FRESH, HELD, Bench

from trueup import cli
from trueup.connectors.dbt.project import DbtProject
from trueup.connectors.warehouses.registry import adapter, open_writer
from trueup.core.errors import BudgetError, InputError, QueryError, RefusedError, UnavailableError
from trueup.demo.story import Table
from trueup.sql.build import fill, render, table
from trueup.sql.time import TimeColumn
from trueup.workspace.workspace import Workspace

EVENTS = "my-shop.cost.events"
CLOCK = TimeColumn("seen", "timestamp", "UTC", "CET")


@pytest.fixture
def events(engine):
    hours = [(n, datetime(2026, 3, 1) + timedelta(hours=n)) for n in range(2400)]
    engine.create(Table("cost.events", "id int, seen timestamp", hours))
    engine.at.engine.partitions[EVENTS] = "seen"
    return table(engine.relation("cost.events"))


def last_job(engine):
    return list(engine.at.jobs.values())[-1]


@only("bigquery")
def test_each_way_to_sign_in(engine):
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.NoEncryption()
    )
    issuer = {"token_uri": f"{engine.at.url}/token"}
    key = {"client_email": "reader@example.com", "private_key": pem.decode(), **issuer}
    (engine.folder / "key.json").write_text(json.dumps(key))
    for login in (
        {"method": "service-account", "keyfile": "key.json"},
        {"method": "service-account-json", "keyfile_json": key},
        {"method": "service-account-json", "keyfile_json": b64encode(json.dumps(key).encode())},
        {"token": None, "refresh_token": "r", "client_id": "i", "client_secret": "s", **issuer},
    ):
        with engine.open(**login) as warehouse:
            assert warehouse.rows("select session_user()") == [("reader@example.com",)]
    broken = {"method": "service-account-json", "keyfile_json": key | {"private_key": "wr0ng"}}
    for login, kind, words in (
        ({"token": "wr0ng"}, UnavailableError, "Cannot connect"),
        (broken, InputError, "Cannot load"),
        ({"method": "service-account", "keyfile": "absent.json"}, InputError, "No such file"),
        ({"method": "service_account"}, InputError, "Did you mean service-account"),
    ):
        with engine.open(**login) as warehouse, pytest.raises(kind, match=words) as raised:
            warehouse.rows("select 1")
        assert "wr0ng" not in str(raised.value)


@only("bigquery")
def test_a_job_is_labelled_and_cancelled_although_its_own_time_out_is_late(engine, monkeypatch):
    monkeypatch.setattr(engine.at, "honours_timeout", False)
    with engine.open(timeout=1) as warehouse, pytest.raises(BudgetError, match="time-out"):
        warehouse.rows(engine.slow)
    job = last_job(engine)
    assert job.done.wait(10) and job.error.reason == "stopped"
    assert (job.config["labels"]["app"], job.config["jobTimeoutMs"]) == ("trueup", "1000")


@only("bigquery")
def test_pages_are_followed_and_a_rate_limit_is_waited_out(engine, events):
    with engine.open() as warehouse:
        engine.at.trouble += ["rateLimitExceeded", "backendError"]
        assert len(set(warehouse.rows(f"select * from `{EVENTS}`"))) == 2400
        engine.at.trouble.append("quotaExceeded")
        with pytest.raises(UnavailableError, match="is busy"):
            warehouse.rows("select 1")


@only("bigquery")
@pytest.mark.parametrize(
    ("reason", "message", "kind", "words"),
    [
        ("stopped", "Job execution was cancelled: Job timed out", BudgetError, "time-out"),
        ("timeout", "The job timed out", BudgetError, "time-out"),
        ("stopped", "User requested cancellation", UnavailableError, "stopped a job"),
        ("quotaExceeded", "Custom quota exceeded", UnavailableError, "is busy"),
        ("blocked", "Not now", UnavailableError, "is busy"),
        ("billingNotEnabled", "No billing", UnavailableError, "Cannot connect"),
        ("accessNotConfigured", "The API is disabled", UnavailableError, "Cannot connect"),
        ("accessDenied", "No bigquery.jobs.create permission", UnavailableError, "Cannot connect"),
        ("notFound", "Not found: Job my-shop:US.1", UnavailableError, "Cannot connect"),
        ("accessDenied", "Access Denied: Table", QueryError, "Denied"),
        ("notFound", "Not found: Table", QueryError, "Not found"),
        ("resourcesExceeded", "Resources exceeded", QueryError, "exceeded"),
        ("responseTooLarge", "Response too large", QueryError, "large"),
    ],
)
def test_only_a_fault_of_the_query_is_laid_to_its_table(engine, reason, message, kind, words):
    engine.at.failures.append((reason, message))
    with engine.open() as warehouse, pytest.raises(kind, match=words):
        warehouse.rows("select 1")


@only("bigquery")
def test_a_read_whose_job_fails_in_passing_is_sent_again_and_a_write_is_not(engine, monkeypatch):
    monkeypatch.setattr("trueup.connectors.warehouses.bigquery.jobs._PAUSES", (0, 0))
    with engine.open() as warehouse:
        engine.at.failures += [("jobBackendError", "Oops"), ("rateLimitExceeded", "Too many")]
        assert warehouse.rows("select 1") == [(1,)]
        engine.at.failures += [("jobInternalError", "Oops")] * 3
        with pytest.raises(UnavailableError, match="is busy"):
            warehouse.rows("select 1")
    engine.at.failures.append(("jobBackendError", "Oops"))
    writer = open_writer(engine.profile())
    with pytest.raises(UnavailableError, match="is busy"), writer.transaction() as run:
        run("drop table if exists `my-shop`.cost.absent")


@only("bigquery")
def test_pseudo_columns_outlast_a_required_filter_and_a_sample(engine, monkeypatch):
    stored, tables = engine.at.engine, ("my-shop.landed.a", "my-shop.landed.b")
    stored.sql('create schema "my-shop".landed')
    for name in tables:
        stored.sql(f"""create table "my-shop".landed.{name[-1]} as select range as id,
            timestamptz '2026-03-01' + to_days(range::int) as _PARTITIONTIME from range(3)""")
        monkeypatch.setitem(stored.partitions, name, "_PARTITIONTIME")
        monkeypatch.setitem(engine.at.sizes, name, 2 * 10**12)
    a, b = (f"`{name}`" for name in tables)
    views = {"dated": f"id, t._PARTITIONTIME as landed from {a} as t", "plain": f"id from {a} t"}
    for view, sql in views.items():
        engine.query(f"create view `my-shop.landed.{view}` as select {sql}")
    monkeypatch.setattr(stored, "need_filter", set(tables))
    with engine.open(gigabytes=1) as warehouse:
        for rows in (
            f"{a} as x left join {b} as y on y.id = x.id + 1",
            f"(select 0 as id) as x, {a} as z join {b} as y on y.id = z.id + 1",
        ):
            assert warehouse.rows(f"select count(y._PARTITIONTIME) from {rows}") == [(2,)]
        for view in views:
            few = f"select count(*) from (select * from `my-shop.landed.{view}` LIMIT 9) as s"
            assert warehouse.rows(few) == [(3,)] and "TABLESAMPLE" in last_job(engine).sql


@only("bigquery")
def test_a_dry_run_keeps_to_the_budget_and_only_a_bare_column_prunes(engine, events):
    def counted(where):
        query = fill("select count(seen) from $t where $w limit 1", t=events, w=where)
        return warehouse.rows(render(query, "bigquery"))

    with engine.open(gigabytes=1000 / 1e9) as warehouse:
        jobs = len(engine.at.jobs)
        with pytest.raises(BudgetError, match="scan budget"):
            counted(fill("$day = $then", day=CLOCK.day(), then=date(2026, 3, 9)))
        assert len(engine.at.jobs) == jobs
        assert counted(CLOCK.on_days([date(2026, 3, 9)])) == [(24,)]
        counted(CLOCK.on_days([date(2026, 3, 10)]))
        assert last_job(engine).config["query"]["maximumBytesBilled"] == str(1000 - 48 * 8)
        with pytest.raises(BudgetError, match="scan budget"):
            counted(CLOCK.on_days([date(2026, 3, 11)]))
    with (
        engine.open(maximum_bytes_billed=100) as warehouse,
        pytest.raises(BudgetError, match="Raise maximum_bytes_billed"),
    ):
        counted(True)


@only("bigquery")
def test_a_few_rows_of_a_huge_table_come_from_a_sample(engine, warehouse, events, monkeypatch):
    monkeypatch.setitem(engine.at.sizes, EVENTS, 2 * 10**12)
    query = fill("select count(*) from (select * from $t limit 20000) as s", t=events)
    warehouse.rows(render(query, "bigquery"))
    assert "TABLESAMPLE SYSTEM (0.0500 PERCENT) LIMIT" in last_job(engine).sql
    for sql in ("* from `{}` where id > 0 LIMIT 1", "count(*) from `{}` LIMIT 1", "* from `{}`"):
        warehouse.rows(f"select {sql.format(EVENTS)}")
        assert "TABLESAMPLE" not in last_job(engine).sql
    views = {
        "renamed": f"with e as (select * from `{EVENTS}` as t) select id as n from e where id > 0",
        "above": "select n from `my-shop.cost.renamed`",
        "recent": f"select id as n from `{EVENTS}` where seen > '2026-06-01'",
        "summed": f"select count(*) as n from `{EVENTS}`",
    }
    for view, sql in views.items():
        engine.query(f"create or replace view `my-shop.cost.{view}` as {sql}")
        warehouse.rows(f"select max(n) from (select n from `my-shop.cost.{view}` LIMIT 9) as s")
        assert ("TABLESAMPLE" in last_job(engine).sql) == (view in ("renamed", "above"))
    monkeypatch.setattr(engine.at.engine, "row_policies", {EVENTS})
    assert warehouse.rows(render(query, "bigquery")) == [(2400,)]


@only("bigquery")
def test_a_required_filter_is_added_only_under_a_budget_and_drops_no_row(engine, events):
    engine.append(Table("cost.events", "", [(-1, None)]))
    engine.query(f"create or replace view `my-shop.cost.all` as select id from `{EVENTS}`")
    engine.at.engine.need_filter.add(EVENTS)
    both = f"select count(*) from `{EVENTS}` join `my-shop`.cost.`all` as v on v.id = events.id"
    day = fill("select count(*) from $t where $w", t=events, w=CLOCK.on_days([date(2026, 3, 9)]))
    with engine.open() as warehouse:
        assert warehouse.rows(render(day, "bigquery")) == [(24,)]
        assert warehouse.describe(both)
        with pytest.raises(QueryError, match=r"Set scan\.max_gigabytes"):
            warehouse.rows(both)
    with engine.open(gigabytes=1) as warehouse:
        assert warehouse.rows(both) == [(2401,)]


@only("bigquery")
def test_a_scan_reads_tables_that_require_a_filter_and_keeps_to_its_history(shop, engine):
    stored, orders = engine.at.engine, "my-shop.raw.orders"
    shop.configure(more="scan: {max_gigabytes: 1, history_days: 35}\n")
    stored.need_filter.add(orders)
    before = len(engine.at.jobs)
    try:
        report = shop.scan()
    finally:
        stored.need_filter.clear()
    assert (report.incidents, report.unreadable) == ((), {})
    jobs = list(engine.at.jobs.values())[before:]
    profiles = [job for job in jobs if "AS segment" in job.sql and "`raw`.`orders`" in job.sql]
    assert profiles
    for job in profiles:
        assert "0001-01-01" not in job.sql and all(scan.pruned for scan in job.result.scans)


@only("bigquery")
def test_rows_are_replaced_in_a_session_that_always_ends(engine):
    bench, sales = Bench(engine), "my-shop.writing.sales"
    engine.at.engine.partitions[sales] = "seen"
    engine.at.engine.need_filter.add(sales)
    try:
        bench.ports = replace(bench.ports, reader=lambda: engine.open(gigabytes=1))
        bench.run(bench.plan)
    finally:
        engine.at.engine.need_filter.clear()
    assert bench.rows() == [HELD[0], *FRESH]
    writer = open_writer(engine.profile())
    with pytest.raises(UnavailableError, match="is busy"), writer.transaction(bench.sales) as run:
        run(f"select count(*) from `{sales}`")
        engine.query(f"delete from `{sales}` where id = 3")
        run(f"delete from `{sales}` where true")
    assert bench.rows() == [HELD[0], FRESH[1]] and not engine.at.sessions


@only("bigquery")
def test_a_target_with_no_location_writes_where_its_datasets_are(engine, monkeypatch):
    bench = Bench(engine)
    monkeypatch.setattr(engine.at, "locations", {"writing": "EU"})
    bench.ports = replace(bench.ports, writer=lambda: open_writer(engine.profile(schema="writing")))
    bench.run(bench.plan)
    assert bench.rows() == [HELD[0], *FRESH]
    assert engine.at.locations["trueup_backup"] == "EU" and not engine.at.sessions


@only("bigquery")
def test_privileges_and_a_running_dbt(engine, events):
    from google.cloud.bigquery import QueryJobConfig

    bigquery, reading = adapter(engine.profile()), {"token": "reader-t0ken", "schema": "cost"}
    with engine.open(**reading) as warehouse:
        found = bigquery.privileges(engine.profile(**reading), warehouse)
    assert (found.role, found.may) == ("reader@example.com", None) and EVENTS in found.obstacle
    assert bigquery.as_role(engine.profile(), "r@x")["impersonate_service_account"] == "r@x"
    job = engine.client.query(engine.slow, QueryJobConfig(labels={"dbt_invocation_id": "1"}))
    with pytest.raises(UnavailableError, match=job.job_id):
        open_writer(engine.profile()).require_idle([])
    job.cancel()
    assert last_job(engine).done.wait(10)
    open_writer(engine.profile()).require_idle([])


@only("bigquery")
def test_the_guard_lets_dbt_read_and_send_nothing_else(engine, tmp_path):
    """With the writer's credentials, so that only the guard stands in the way."""
    from trueup.connectors.warehouses.bigquery import warehouse as bigquery

    engine.create(Table("guarded.events", "id int", [(1,)]))
    relation = f"api.Relation.create('{engine.database}', 'guarded', 'events', type='table')"
    models = {
        "counts": reads("select count(*) from `my-shop`.guarded.events"),
        "deletes": sends("select 1; delete from guarded.events where true"),
        "drops": f"{{% do adapter.drop_relation({relation}) %}}",
    }
    project = project_of(tmp_path, engine.output() | {"schema": "guarded"}, models)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", engine.env()["PATH"])
        # The double cannot impersonate.
        same = bigquery.ADAPTER._replace(as_role=lambda profile, _: profile.options)
        patch.setattr(bigquery, "ADAPTER", same)
        compiled = DbtProject(project.folder, state=tmp_path / "state", compile_role="r").compile()
    assert (value(compiled, "counts"), failed(compiled)) == ("1", {"deletes", "drops"})
    assert engine.query("select count(*) from `my-shop`.guarded.events") == [(1,)]


NESTED = """[amount] as amounts, struct(channel as name, amount as paid) as sale,
    to_json(amount) as document, cast(channel as bytes) as raw, amount / 3 as third,
    time(occurred_at) as clock, amount > 3 as is_large"""


@only("bigquery")
def test_zetasql_accepts_the_sql_for_columns_of_every_type(engine):
    staging = MODELS["stg_events"].replace(" agent", f" agent, {NESTED}")
    models = {"stg_events": staging, "sales": MODELS["sales"].replace("enriched", "stg_events")}
    project, before = Growing(engine, models=models), dict(engine.at.engine.objections)
    project.sql(f"""delete from {project.stored}.sales
        where occurred_at::date = '2026-04-07' and event_id % 2 = 0""")
    report = project.scan()
    assert (engine.at.engine.objections, report.unreadable) == (before, {})
    [incident] = report.incidents
    assert [proposal.rehearsal.passed for proposal in incident.proposals] == [True]


@only("bigquery")
def test_metrics_have_the_answers_that_they_have_on_duckdb(engine, tmp_path):
    cafe = Path(shutil.copytree(Path(questions.__file__).with_name("cafe"), tmp_path / "cafe"))
    output = engine.output() | {"schema": "cafe"}
    (cafe / "profiles.yml").write_text(json.dumps({"cafe": {"outputs": {"default": output}}}))
    settings = (
        "timezone: America/Lima\nprivacy: {min_group_size: 1}\ndomains: {all: {owners: [a@b.c]}}"
    )
    (cafe / "trueup.yml").write_text(f"version: 1\n{settings}\n")
    duck, refused = engine.at.engine.duck.cursor(), []
    duck.execute('create schema "my-shop".cafe; use "my-shop".cafe')
    for name in ("people", "customers", "regions", "orders", "balances", "days"):
        model = cafe / f"models/{name}.sql"
        sql = re.sub(r"{{ ref\('(\w+)'\) }}", r"\1", model.read_text())
        duck.execute(f"create table {name} as {sql}")
        if "ref(" not in model.read_text():
            model.write_text(f"select * from `my-shop`.cafe.{name}")
    with Workspace(cafe) as workspace:
        for metric, question, sql in questions.CASES:
            try:
                answer = questions.by_group(questions.ask(workspace, metric, **question).rows)
            except RefusedError:
                refused.append(metric)
            else:
                expected = questions.by_group(duck.execute(sql).fetchall())
                assert answer == pytest.approx(expected), (metric, question)
    # Percentiles, and weeks from Monday.
    assert refused == ["middle", "high", "revenue", "since_monday", "old_share"]


@only("bigquery")
def test_why_tries_out_repeats_that_agree_in_a_float(engine, capsys):
    project = Growing(engine, models={"stg_events": MODELS["stg_events"]})
    day, events = "2026-04-07", project.events
    project.sql(f"insert into {events} from {events} where occurred_at::date = '{day}'")
    asked = ["--column", "amount", "--on", day, "--as-of", project.now.isoformat()]
    assert cli.run(["why", "stg_events", *asked, "--project-dir", str(project.folder)]) == 1
    said = capsys.readouterr().out
    assert "repeat the key of another" in said and "Not tested" not in said
