"""Where Redshift differs from PostgreSQL."""

import json
import os
import subprocess
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psycopg
import pytest
from services.redshift_sql import for_postgres
from warehouses.harness import only
from warehouses.test_backups import refusal
from warehouses.test_writing import Bench

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.dbt.project import DbtProject
from trueup.connectors.warehouses.registry import adapter, open_writer
from trueup.core.assets import Asset
from trueup.core.errors import QueryError, UnavailableError
from trueup.demo.story import Table
from trueup.execute import backup_tables
from trueup.graph.graph import Graph
from trueup.measure.lab import Lab, Options
from trueup.sql.build import fill, render, table

SERVERLESS = "main.1.eu-west-1.redshift-serverless.example"
OKTA = {"type": "okta", "request_url": "u", "request_data": "d", "idp_auth_credentials": "c"}


@pytest.mark.postgres  # for its imports, which take seconds
@pytest.mark.parametrize(
    "login",
    [
        {"user": "ada", "pass": "pa55", "sslmode": "require"},
        {"method": "iam", "user": "ada", "cluster_id": "c", "iam_profile": "p", "autocreate": True},
        {"method": "iam", "user": "ada", "host": SERVERLESS}
        | {"access_key_id": "k", "secret_access_key": "s", "serverless_work_group": "main"},
        {"method": "iam_role", "cluster_id": "c", "region": "eu-west-1", "sslmode": "verify-full"},
        {
            "method": "iam_role",
            "is_serverless": True,
            "serverless_acct_id": "1",
            "db_groups": ["g"],
        },
        {"method": "browser_identity_center", "issuer_url": "u", "idc_region": "eu-west-1"},
        {"method": "oauth_token_identity_center", "token_endpoint": OKTA},
    ],
)
def test_the_driver_is_told_what_dbt_tells_it(login, tmp_path, monkeypatch):
    from dbt.adapters.redshift import connections

    from trueup.connectors.warehouses.redshift.login import arguments

    options = {"host": "cluster.example", "port": 5439, "dbname": "shop", "schema": "marts"} | login
    told = {}

    def post(url, headers, data=None, content=None, timeout=None):
        """The token shows how it was asked for."""
        token = {"access_token": json.dumps([url, headers, data or content], sort_keys=True)}
        return httpx.Response(200, json=token, request=httpx.Request("POST", url))

    monkeypatch.setattr("httpx.post", post)
    monkeypatch.setattr("requests.post", post)
    monkeypatch.setattr("redshift_connector.connect", lambda **given: told.update(given))
    kind = connections.RedshiftCredentials
    credentials = kind.from_dict(kind.translate_aliases(options | {"autocommit": False}))
    connections.get_connection_method(credentials)()
    ours = arguments(Profile("shop", "prod", "redshift", options, tmp_path, tmp_path))
    assert {k: v for k, v in ours.items() if v is not None} == {
        k: v for k, v in told.items() if v is not None
    }


def test_no_snapshot_holds_what_the_reference_rules_out():
    files = sorted(Path(__file__).parents[1].glob("snapshots/redshift/*.sql"))
    assert files
    for sql in (sql for file in files for sql in file.read_text().split(";\n")):
        for_postgres(sql)  # which raises


@only("redshift")
def test_the_double_refuses_what_the_reference_rules_out(engine, warehouse):
    engine.create(Table("own.plain", "a int, b numeric(4, 1)", [(1, 1), (2, 2)]))
    for values in (
        "concat_ws('|', a, b)",
        "now()",
        "count(distinct (a, b))",
        "a is distinct from b",
        "count(*) filter (where a > 1)",
        "ln(b)",
        "count(distinct a), percentile_cont(0.5) within group (order by b)",
    ):
        with pytest.raises(QueryError):
            warehouse.rows(f"select {values} from own.plain")
    assert warehouse.rows("select avg(a) from own.plain") == [(1,)]


@only("redshift")
def test_percentiles_of_several_values_keep_to_their_groups(engine, warehouse):
    rows = [(group, n, 10 * n) for group, ns in (("x", (1, 2, 6)), (None, (5, 7))) for n in ns]
    engine.create(Table("own.sorted", "g text, a int, b int", [*rows, ("x", 99, 99)]))
    query = fill(
        """select upper(t.g) as k, count(distinct a), quantile_cont(a, 0.5), quantile_cont(b, 0.5)
           from $t as t where a < 50 group by 1 order by 1""",
        t=table(engine.relation("own.sorted")),
    )
    assert warehouse.rows(render(query, "redshift")) == [("X", 3, 2, 20), (None, 2, 6, 60)]


@only("redshift")
def test_booleans_and_super_are_measured(engine, warehouse):
    from trueup.catalog.table_stats import measure

    start = datetime(2026, 3, 1)
    rows = [(n, start + timedelta(hours=n), [True, False, None][n % 3], "yes") for n in range(480)]
    engine.create(Table("own.flags", "id int, happened_at timestamp, paid boolean, ok text", rows))
    engine.query("alter table own.flags add payload super default json_parse('[1]')")
    relation = engine.relation("own.flags")
    # In the inner query `ok` is text, and in the outer a boolean.
    query = fill(
        """select cast(paid as text), cast(ok as text), word, count(*) from (
               select paid, ok = 'yes' as ok, cast(ok as text) as word from $t) as t
           group by cast(paid as text), 2, 3 order by 1""",
        t=table(relation),
    )
    assert warehouse.rows(render(query, "redshift")) == [
        (paid, "true", "yes", 160) for paid in ("false", "true", None)
    ]
    columns = warehouse.describe("select * from own.flags")
    assert columns == warehouse.catalog([relation])[relation] and columns[-1].type == "super"
    asset = Asset(id="f", kind="source", name="f", relation=relation)
    lab = Lab(Graph("p", [asset], ()), warehouse, Options(now=datetime(2026, 3, 21, tzinfo=UTC)))
    assert "paid" in measure(lab, "f", ()).model_dump_json()


@only("redshift")
def test_a_query_can_neither_write_nor_end_a_session(engine, warehouse):
    engine.create(Table("own.kept", "a int", [(1,)]))
    engine.query("create function own.wipe() returns void language sql as 'delete from own.kept'")
    for call in ("own.wipe()", "pg_terminate_backend(pg_backend_pid())"):
        with pytest.raises(QueryError, match="read-only"):
            warehouse.rows(f"select {call}")
    assert warehouse.rows("select a from own.kept") == [(1,)]


@only("redshift")
def test_a_wrong_password_is_not_shown(engine):
    with engine.open(password="wr0ng-s3cret") as warehouse, pytest.raises(UnavailableError) as said:
        warehouse.rows("select 1")
    assert "password authentication failed" in str(said.value) and "s3cret" not in str(said.value)


@only("redshift")
def test_a_writer_at_work_holds_a_plan_back(engine, monkeypatch):
    for patience in ("LOCK_PATIENCE", "IDLE_PATIENCE"):
        monkeypatch.setattr(f"trueup.connectors.warehouses.redshift.warehouse.{patience}", 0.2)
    engine.create(Table("own.busy", "a int", [(1,)]))
    busy, writer = engine.relation("own.busy"), open_writer(engine.profile())
    with closing(psycopg.connect(engine.at.url)) as other:
        other.execute("select * from own.busy")
        writer.require_idle([busy])
        other.execute("insert into own.busy values (2)")
        with pytest.raises(UnavailableError, match=r"is writing to own\.busy"):
            writer.require_idle([busy])
        with pytest.raises(UnavailableError, match="rolled back"), writer.transaction(busy):
            pass


@only("redshift")
def test_only_the_two_users_may_use_the_schema_of_backups(engine):
    bench = Bench(engine)
    engine.query(
        "create user rs_reader password 'p'; create user rs_nosy; "
        "grant usage on schema writing to rs_reader; grant select on writing.sales to rs_reader"
    )
    login = {"user": "rs_reader", "password": "p"}
    bench.ports = replace(bench.ports, reader=lambda: engine.open(**login))
    try:
        assert not refusal(bench)
        backup_tables.save(bench.plan.steps[0], bench.ports)
        with engine.open(**login) as reader:
            assert reader.rows(f"select count(*) from {bench.backup}") == [(2,)]
            found = adapter(engine.profile()).privileges(engine.profile(**login), reader)
        assert (found.role, found.superuser, found.may) == ("rs_reader", False, None)
        assert "cannot make backups" in found.obstacle and not refusal(bench)
        engine.query("grant usage on schema trueup_backup to rs_nosy")
        assert "rs_nosy may use the schema" in refusal(bench, vouched_for=True)
    finally:
        engine.query("drop owned by rs_reader, rs_nosy; drop user rs_reader, rs_nosy")


@only("redshift")
def test_a_compile_reads_and_cannot_write(engine, tmp_path):
    engine.create(Table("own.compiled", "a int", [(7,)]))
    engine.query("create function own.clear() returns int language sql as "
                 "'delete from own.compiled returning a'")  # fmt: skip
    queries = {
        "reads": "select a from own.compiled",
        "deletes": "select 1; commit; delete from own.compiled",
        "calls": "select own.clear()",
    }
    (tmp_path / "models").mkdir()
    for name, sql in queries.items():
        text = f"select {{{{ run_query('{sql}')[0][0] if execute }}}} as a"
        (tmp_path / f"models/{name}.sql").write_text(text)
    (tmp_path / "dbt_project.yml").write_text("{name: shop, profile: shop}")
    profile = engine.profile()
    entry = {"shop": {"target": "prod", "outputs": {"prod": profile.options}}}
    (tmp_path / "profiles.yml").write_text(json.dumps(entry))
    compiled = DbtProject(tmp_path, state=tmp_path / ".trueup").compile()
    assert compiled.manifest["nodes"]["model.shop.reads"]["compiled_code"] == "select 7 as a"
    assert compiled.errors.keys() == {"model.shop.deletes", "model.shop.calls"}
    assert all("read-only transaction" in why for why in compiled.errors.values()), compiled.errors

    # Without the guard, the target that a compile gets is of no use.
    target = adapter(profile).sandbox(profile, tmp_path, True)
    variables = os.environ | target.write(profile, tmp_path)
    done = subprocess.run(["dbt", "compile"], cwd=tmp_path, env=variables, capture_output=True)
    assert done.returncode and b"Timeout value out of range" in done.stdout
    assert engine.query("select a from own.compiled") == [(7,)]
