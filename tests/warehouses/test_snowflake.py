"""What only Snowflake has: its ways to sign in, its roles, EXPLAIN, and upper-case names."""

import subprocess
import threading
import time
from base64 import b64encode
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta

import pytest
from cryptography.hazmat.primitives import serialization as keys
from cryptography.hazmat.primitives.asymmetric import rsa
from faults.shop import Shop
from ruamel.yaml import YAML
from warehouses.harness import only
from warehouses.test_writing import HELD, SECOND, Bench, row

from trueup.connectors.warehouses.registry import adapter, open_writer
from trueup.core.errors import BudgetError, InputError, QueryError, UnavailableError
from trueup.demo.story import Table
from trueup.graph.tracing import Ref
from trueup.measure.lab import Lab, Options
from trueup.sql.build import fill, render, table
from trueup.sql.dialects import dialect_named
from trueup.sql.time import TimeColumn
from trueup.workspace.workspace import Workspace

START = datetime(2026, 3, 1)


@only("snowflake")
def test_each_way_to_sign_in(engine):
    key = rsa.generate_private_key(65537, 2048)
    locked = keys.BestAvailableEncryption(b"open-5esame")
    pem = key.private_bytes(keys.Encoding.PEM, keys.PrivateFormat.PKCS8, locked)
    der = key.private_bytes(keys.Encoding.DER, keys.PrivateFormat.PKCS8, keys.NoEncryption())
    (engine.folder / "key.p8").write_bytes(pem)
    client = {"authenticator": "oauth", "oauth_client_id": "id", "oauth_client_secret": "hu5h"}
    openssl = "openssl pkcs8 -topk8 -inform der -v1 PBE-SHA1-2DES -passout pass:old -outform"
    old_pem, old_der = (
        subprocess.check_output([*openssl.split(), form], input=der) for form in ("pem", "der")
    )
    for login in (
        {"private_key": old_pem.decode(), "private_key_passphrase": "old"},
        {"private_key": b64encode(old_der).decode(), "private_key_passphrase": "old"},
        {"authenticator": "oauth", "oauth_client_id": "alone", "token": "acce55-t0ken"},
        {"private_key_path": "key.p8", "private_key_passphrase": "open-5esame"},
        {"private_key": b64encode(der).decode()},
        {"authenticator": "jwt", "token": "acce55-t0ken"},
        {"authenticator": "programmatic_access_token", "token": "acce55-t0ken"},
        {**client, "token": "refre5h"},
    ):
        with engine.open(password=None, **login) as warehouse:
            assert warehouse.rows("select 1") == [(1,)]
    for login, kind, words in (
        ({"password": "wr0ng"}, UnavailableError, "Incorrect username or password"),
        ({**client, "token": "wr0ng"}, UnavailableError, "may have expired"),
        ({"private_key": pem.decode(), "private_key_passphrase": "wr0ng"}, InputError, "opened"),
        ({"private_key": old_pem.decode()}, InputError, "opened"),
        ({"private_key": old_pem.decode(), "private_key_passphrase": "wr0ng"}, InputError, "open"),
        ({"private_key_path": "absent.p8"}, InputError, "Cannot read"),
    ):
        with engine.open(**login) as warehouse, pytest.raises(kind, match=words) as raised:
            warehouse.rows("select 1")
        assert "wr0ng" not in str(raised.value)


@only("snowflake")
def test_a_second_factor_is_asked_for_once(engine, tmp_path, monkeypatch):
    tmp_path.chmod(0o700)
    monkeypatch.setenv("SF_TEMPORARY_CREDENTIAL_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("snowflake.connector.token_cache.IS_MACOS", False)  # not the keychain
    monkeypatch.setattr("snowflake.connector.token_cache.IS_LINUX", True)
    since = engine.at.control()
    for _ in range(2):
        with engine.open(authenticator="username_password_mfa") as warehouse:
            warehouse.rows("select 1")
    assert [sent["token"] for sent in engine.at.control(since=since)] == [None, "mfa-t0ken"]


@only("snowflake")
@pytest.mark.parametrize(
    ("number", "state", "kind", "words"),
    [
        (630, "57014", BudgetError, "time-out"),
        (604, "57014", UnavailableError, "to its end"),  # by somebody, well within the limit
        (625, "57014", UnavailableError, "holds a lock"),
        (606, "57P03", InputError, "no warehouse"),
        (90073, "22000", UnavailableError, "resource monitor"),
        (90105, "22000", InputError, "cannot use its database"),
        (390114, "08001", UnavailableError, "Lost the connection"),
        (390111, None, UnavailableError, "Lost the connection"),
        (2003, "42S02", QueryError, "failed"),
        (3001, "42501", QueryError, "failed"),
        (603, "XX000", QueryError, "failed"),
    ],
)
def test_only_a_fault_of_the_query_is_laid_to_its_table(engine, number, state, kind, words):
    with engine.open() as warehouse:
        warehouse.rows("select 1")
        engine.at.control(trouble=[(number, state, "It failed")])
        with pytest.raises(kind, match=words):
            warehouse.rows("select 1")
        assert warehouse.rows("select 1") == [(1,)]


@only("snowflake")
def test_a_date_that_python_cannot_hold_costs_only_its_query(warehouse):
    with pytest.raises(QueryError):
        warehouse.rows("select dateadd(year, 9000, '2026-01-01'::date)::date as far")


@only("snowflake")
def test_a_select_that_acts_is_never_sent(engine, warehouse):
    sent = engine.at.control()
    for sql in (
        "select 1 ->> drop table raw.orders",
        "with p as procedure() returns int language sql as $$ begin return 1; end $$ call p()",
        "select system$cancel_all_queries(1)",
    ):
        with pytest.raises(QueryError, match="read-only"):
            warehouse.rows(sql)
    assert engine.at.control() == sent
    assert warehouse.rows("select 'system$x ->> as procedure' as words")


@only("snowflake")
def test_a_query_is_tagged_and_its_time_out_stops_it(engine):
    since = engine.at.control()
    with engine.open(timeout=1) as warehouse, pytest.raises(BudgetError):
        warehouse.rows(engine.slow)
    [sent] = engine.at.control(since=since)
    assert sent["ended"]
    assert sent["settings"]["QUERY_TAG"] == "trueup"
    assert sent["settings"]["STATEMENT_TIMEOUT_IN_SECONDS"] == 1


@only("snowflake")
def test_explain_keeps_to_the_budget_and_only_a_bare_column_prunes(engine):
    hours = [(n, START + timedelta(hours=n)) for n in range(2400)]
    engine.create(Table("cost.events", "id int, seen timestamp", hours))
    engine.at.control(partitions={"SHOP.COST.EVENTS": "SEEN"})
    events, clock = (
        table(engine.relation("cost.events")),
        TimeColumn("SEEN", "timestamp", "UTC", "CET"),
    )

    def counted(where):
        query = fill("select count($c) from $t where $w limit 1", c=clock.node, t=events, w=where)
        return warehouse.rows(render(query, "snowflake"))

    with engine.open(gigabytes=1000 / 1e9) as warehouse:
        since = engine.at.control()
        with pytest.raises(BudgetError, match="scan budget"):
            counted(fill("$day = $then", day=clock.day(), then=date(2026, 3, 9)))
        assert [sent["sql"][:7] for sent in engine.at.control(since=since)] == ["explain"]
        assert counted(clock.on_days([date(2026, 3, 9)])) == [(24,)]
        counted(clock.on_days([date(2026, 3, 10)]))
        with pytest.raises(BudgetError, match="scan budget"):
            counted(clock.on_days([date(2026, 3, 11)]))
        columns = dialect_named("snowflake").list_columns(engine.relation("cost.events"))
        assert [name for name, _ in warehouse.rows(render(columns, "snowflake"))] == ["ID", "SEEN"]


@only("snowflake")
def test_privileges_are_inherited_and_a_role_that_can_write_does_not_compile(engine):
    snowflake = adapter(engine.profile())
    writer = snowflake.privileges(engine.profile(), None)
    assert (writer.role, writer.may, writer.obstacle) == ("WRITER", "use OWNERSHIP on SHOP", None)
    reader = snowflake.privileges(engine.profile(role="reader"), None)
    assert reader.may is None and "cannot make backups" in reader.obstacle
    assert snowflake.as_role(engine.profile(), "reader")["role"] == "reader"
    with pytest.raises(InputError, match="DEFAULT_SECONDARY_ROLES"):
        snowflake.as_role(engine.profile(user="both"), "reader")
    # A secondary role can write, but it cannot make a schema or a table.
    both = snowflake.privileges(engine.profile(user="both", role="reader"), None)
    assert both.may and "cannot make backups" in both.obstacle
    with pytest.raises(InputError, match=r"INSERT on SHOP\.RAW\.ORDERS"):
        snowflake.as_role(engine.profile(user="loader"), "reader")
    with pytest.raises(InputError, match=r"OWNERSHIP on SHOP\.MARTS\.SALES"):
        snowflake.as_role(engine.profile(), "refresher")
    with pytest.raises(InputError, match="no warehouse"):
        snowflake.privileges(engine.profile(warehouse=None), None)


@only("snowflake")
def test_the_reading_role_is_granted_a_backup_and_a_running_dbt_holds_a_plan(engine):
    bench, since = Bench(engine), engine.at.control()
    bench.ports = replace(bench.ports, reader=lambda: engine.open(role="reader"))
    bench.run(bench.plan)
    writes = [sent for sent in engine.at.control(since=since) if sent["role"] == "WRITER"]
    assert {sent["settings"]["QUERY_TAG"] for sent in writes} == {"trueup-write"}
    backup = table(bench.backup).sql("snowflake")
    assert f'GRANT SELECT ON TABLE {backup} TO ROLE "READER"' in [sent["sql"] for sent in writes]

    def as_dbt():
        with suppress(BudgetError), engine.open(timeout=2) as warehouse:
            warehouse.rows(f'{engine.slow} /* {{"app": "dbt"}} */')

    since, dbt = engine.at.control(), threading.Thread(target=as_dbt)
    dbt.start()
    while engine.at.control() == since:
        time.sleep(0.02)
    with pytest.raises(UnavailableError, match="run is in progress"):
        open_writer(engine.profile()).require_idle([bench.sales])
    dbt.join()


@only("snowflake")
def test_a_load_just_before_the_merge_stops_it(engine, monkeypatch):
    from trueup.connectors.warehouses.snowflake.session import Session

    bench, rows = Bench(engine), Session.rows

    def overtaken(session, sql, *limit):
        if sql.startswith("MERGE"):
            bench.load(row(9, SECOND))
        return rows(session, sql, *limit)

    monkeypatch.setattr(Session, "rows", overtaken)
    bench.run(bench.plan)
    assert "Something else has written" in bench.verdict.reason
    assert bench.rows() == [*HELD, row(9, SECOND)]


CASED = {
    "dbt_project.yml": "{name: cased, profile: cased, quoting: {identifier: true}}",
    "models/sources.yml": """
sources:
  - name: app
    schema: landing
    quoting: {schema: true, identifier: true}
    tables: [{name: events, config: {event_time: seen_at}}]
""",
    "models/stg_events.sql": """
select e."event_id" as event_id, e."Kind", e.seen_at
from {{ source('app', 'events') }} as e
""",
    "models/Kinds.sql": """{{ config(materialized='table') }}
select "Kind", cast(SEEN_AT as date) as day, count(Event_Id) as "events"
from {{ ref('stg_events') }} group by 1, 2
""",
}


@only("snowflake")
def test_quoted_and_folded_names_are_followed_from_the_source_to_the_fix(engine, tmp_path):
    output = {**engine.output(), "schema": "cased"}
    YAML().dump({"cased": {"outputs": {"default": output}}}, tmp_path / "profiles.yml")
    (tmp_path / "models").mkdir()
    for path, text in CASED.items():
        (tmp_path / path).write_text(text)
    engine.query('create schema "landing"')
    engine.at.control(
        sql="""use SHOP; create table landing.events as
        select n as event_id, 'k' || n % 3 as "Kind",
            timestamp '2026-03-01' + to_minutes(n * 10) as "SEEN_AT" from range(5760) r(n);
        insert into landing.events from landing.events where event_id >= 5500"""
    )
    project = Shop(tmp_path, engine)
    project.configure(more="scan: {compile_role: reader}\n")
    assert project.dbt("run") == 0
    report = project.scan(START + timedelta(days=40, minutes=30))
    assert not report.unreadable
    [incident] = report.incidents
    assert (incident.cause.kind, incident.cause.column) == ("duplicate_rows", "event_id")
    [fix] = [proposal for proposal in incident.proposals if proposal.diff]
    assert fix.rehearsal.passed and 'partition by "event_id"' in fix.diff
    with Workspace(tmp_path) as workspace, workspace.reader() as warehouse:
        lineage = Lab(workspace.graph, warehouse, Options(START)).lineage
        found = [lineage.origins(Ref("model.cased.Kinds", c)) for c in ("Kind", "DAY", "events")]
    assert [[ref.column for ref in refs] for refs in found] == [["Kind"], ["SEEN_AT"], ["event_id"]]
