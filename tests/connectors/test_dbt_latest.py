"""Scans, repairs and reviews on the newest dbt-core, with dbt-loom, and on dbt 2."""

import json
import os
import shutil

import duckdb
import pytest
from repairs.test_row_fixes import LATE, approved, incremental, shop
from repairs.twins import RUNS, Case, Project
from services.dbt_latest_server import dbt_2, install, with_loom

from trueup.connectors.dbt.compiler import ASKS
from trueup.connectors.dbt.project import DbtProject
from trueup.connectors.dbt.version import versions
from trueup.core.errors import DbtError, NotIsolatedError
from trueup.graph.manifest import read_manifest

pytestmark = pytest.mark.dbt_latest

ORDERS = "{{ source('raw', 'orders_orders') }}"
TABLE = "{{ config(materialized='table') }}"


@pytest.fixture(autouse=True)
def _latest(dbt_latest_server, monkeypatch):
    monkeypatch.setenv("PATH", dbt_latest_server, prepend=os.pathsep)


@pytest.fixture
def on_dbt_2(monkeypatch):
    def switch():
        for name, value in dbt_2().items():
            monkeypatch.setenv(name, value)

    return switch


def loaded(folder, files, database=None):
    project = Project(folder, [Case("orders")], database=database)
    project.write({"models/orders.sql": f"{TABLE} select * from {ORDERS}"} | files)
    project.commit()
    project.load(RUNS[-1], lambda _: False)
    return project


def scanned(project):
    (project.folder / "target/run_results.json").unlink(missing_ok=True)  # dated by the real clock
    scan = project.trueup("scan", "--as-of", "2026-04-01T06:00:00")
    assert not scan["unreadable"]
    return scan


def test_late_rows_are_repaired_and_a_branch_is_reviewed(tmp_path, monkeypatch):
    project = shop(tmp_path, {"orders": incremental()})
    monkeypatch.setenv("TRUEUP_DBT", str(install() / "bin/dbt"))  # trueup forks the program itself
    (incident,) = project.scan()
    assert approved(project, incident)["verdict"] == "passed"
    assert project.sql(f"select count(*) from marts.orders where {LATE}") == [(72,)]

    base = project.run("git", "rev-parse", "HEAD").strip()
    fewer = f"select * from {ORDERS} where shop_id > 0"
    project.write({"models/orders.sql": f"{TABLE} {fewer}"})
    project.commit()
    (diff,) = project.trueup("review", "--base", base)["diffs"]
    assert (diff["rows_before"], diff["removed"]) == (4320, 1440)


def test_the_guard_holds_and_the_v2_parser_is_not_asked(tmp_path, postgres):
    flagged = {"name": "shop", "profile": "shop", "flags": {"use_v2_parser": True}}
    files = {
        "dbt_project.yml": json.dumps(flagged),
        "models/drops.sql": "{% do run_query('drop table raw.audit') %} select 1 as n",
        "models/reads.sql": "select {{ run_query('select 7')[0][0] if execute }} as n",
    }
    project = loaded(tmp_path, files, postgres)
    compiled = DbtProject(tmp_path, state=tmp_path / ".trueup").compile()
    assert list(compiled.errors) == ["model.shop.drops"]
    assert compiled.manifest["nodes"]["model.shop.reads"]["compiled_code"] == "select 7 as n"
    assert project.sql("select count(*) from raw.audit") == [(0,)]


def test_a_sql_header_gives_no_false_incident(tmp_path):
    def headed(header, sql):
        return f"{TABLE}{{% call set_sql_header(config) %}}{header};{{% endcall %}}\n{sql}"

    cents = "select order_id, ordered_at, cents(amount) as cents from"
    macro = "create temp macro cents(x) as x * 100"
    files = {
        "models/inner.sql": f"{{{{ config(materialized='ephemeral') }}}} {cents} {ORDERS}",
        "models/outer_.sql": headed(macro, "select * from {{ ref('inner') }}"),
        "models/kept.sql": headed(
            "create temp table shops as select 1 as shop_id",
            f"select * from {ORDERS} join shops using (shop_id)",
        ),
    }
    project = loaded(tmp_path, files)
    project.run("dbt", "run")
    scan = scanned(project)
    assert scan["incidents"] == []
    assert any("kept depends on a sql_header" in note for note in scan["notes"])


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_snapshots_are_quiet_until_a_key_has_two_current_rows(tmp_path, engine, request):
    settings = {
        "dated": {
            "unique_key": ["shop_id", "order_no"],
            "dbt_valid_to_current": "cast('2099-12-31' as timestamp)",
            "snapshot_meta_column_names": {"dbt_valid_to": "ends", "dbt_is_deleted": "gone"},
            "hard_deletes": "new_record",
        },
        "joined": {"unique_key": "shop_id || '-' || order_no", "hard_deletes": "invalidate"},
    }
    shared = {"strategy": "check", "check_cols": ["status"]}
    snapshots = [
        {"name": name, "relation": "source('raw', 'orders_orders')", "config": shared | own}
        for name, own in settings.items()
    ]
    current = "select * from {{ ref('dated') }} where ends > '2090-01-01' and gone = 'False'"
    files = {
        "snapshots/all.yml": json.dumps({"snapshots": snapshots}),
        "models/current_orders.sql": f"{TABLE} {current}",
    }
    database = request.getfixturevalue("postgres") if engine == "postgres" else None
    project = loaded(tmp_path, files, database)
    project.run("dbt", "build")
    assert scanned(project)["incidents"] == []
    project.sql(
        "update raw.orders_orders set status = 'paid' where order_id % 100 = 0",
        "delete from raw.orders_orders where order_id in (5, 6)",
    )
    project.run("dbt", "build")
    assert scanned(project)["incidents"] == []

    for name in settings:
        project.sql(f"insert into marts.{name} select * from marts.{name} where order_id in (1, 2)")
    causes = {
        one["cause"]["asset"]: one["cause"]["evidence"][0]["result"]
        for one in scanned(project)["incidents"]
    }
    assert causes == {f"snapshot.shop.{name}": [[2]] for name in settings}


def test_another_projects_models_are_sources(tmp_path, monkeypatch):
    public = "{{ config(materialized='table', access='public') }}"
    core = loaded(tmp_path / "core", {"models/orders.sql": f"{public} select * from {ORDERS}"})
    core.write({"models/unread.sql": "select * from {{ ref('orders') }}"})
    core.run("dbt", "run", "--select", "orders")
    folder = core.folder = shutil.copytree(core.folder, tmp_path / "finance")
    for own in ("models", "target"):
        shutil.rmtree(folder / own)
    loom = {"name": "shop", "type": "file", "config": {"path": "../${CORE}/target/manifest.json"}}
    core.write(
        {
            "dbt_project.yml": "name: finance\nprofile: shop",
            "trueup.yml": "domains: {all: {owners: [owner@example.com]}}",
            "dbt_loom.config.yml": json.dumps({"manifests": [loom]}),
            "models/sales.sql": TABLE + "\nselect * from {{ ref('shop', 'orders') }}",
        }
    )
    core.commit()
    with monkeypatch.context() as patch:
        patch.setenv("CORE", "core")
        patch.setenv("TRUEUP_DBT", str(with_loom()))
        core.run(with_loom(), "run")
        assert scanned(core)["incidents"] == []

    # The dbt platform adds the same nodes to its manifest, and dbt Core alone cannot compile this.
    shutil.copytree(folder / "target", tmp_path / "production")
    (folder / "dbt_loom.config.yml").unlink()
    core.write({"dependencies.yml": "projects:\n  - name: shop\n"})
    with (folder / "trueup.yml").open("a") as settings:
        settings.write("\nartifacts: ../production")
    core.commit()
    for table in ("orders", "sales"):
        core.sql(f"insert into marts.{table} select * from marts.{table} where {LATE}")
    scan = scanned(core)
    assert not any("could not compile" in note for note in scan["notes"])
    (incident,) = scan["incidents"]
    assert (incident["cause"]["kind"], incident["cause"]["asset"]) == (
        "duplicate_rows",
        "model.shop.orders",
    )
    assert "code_change" in [proposal["kind"] for proposal in incident["proposals"]]


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_dbt_2_compiles_and_cannot_write(tmp_path, engine, on_dbt_2, request):
    attach = f"attach if not exists '{tmp_path}/shop.duckdb'; " * (engine == "duckdb")
    drop = f"{attach}drop table raw.audit"
    files = {
        "dbt_project.yml": json.dumps({"name": "shop", "profile": "shop", "on-run-start": drop}),
        "packages.yml": "packages: [{local: ../gone}]",
        "dbt_packages/kit/dbt_project.yml": "name: kit\non-run-end: [select 1]",
        "dbt_packages/kit/models/calendar.sql": "select 1 as day",
        ".env": "DBT_FULL_REFRESH=true\nDBT_STATE=old\n",
        "models/orders.sql": incremental().replace("ORDERS", ORDERS),
        "models/drops.sql": f"{{% do run_query({json.dumps(drop)}) if execute %}} select 1 as n",
        "models/bad.sql": "{{ exceptions.raise_compiler_error('no shop') if execute }} select 1",
    }
    database = request.getfixturevalue("postgres") if engine == "postgres" else None
    built = loaded(tmp_path, files, database)
    on_dbt_2()
    assert versions(os.environ["TRUEUP_DBT"], engine)["dbt-core"].startswith("2.0.0")
    project = DbtProject(tmp_path, state=tmp_path / ".trueup")
    full, filtered = project.compile(), project.compile(incremental=True)
    assert full.errors.keys() == {"model.shop.drops", "model.shop.bad"}
    assert full.errors["model.shop.drops"] == ASKS and "no shop" in full.errors["model.shop.bad"]
    forms = [one.manifest["nodes"]["model.shop.orders"] for one in (full, filtered)]
    assert ["max(ordered_at)" in node["compiled_code"] for node in forms] == [False, True]
    calendar = read_manifest(full.manifest, full.origin)["model.kit.calendar"]
    assert calendar.sql and len(calendar.run_hooks) == 2
    with pytest.raises(NotIsolatedError), project.isolated() as target:
        target.dbt("build", ["drops"])
    assert built.sql("select count(*) from raw.audit") == [(0,)]


@pytest.mark.parametrize("hooks", [{}, {"post_hook": "{{ mask(this) }}"}])
def test_dbt_2_repairs_a_table_and_reports_a_failure_without_values(tmp_path, on_dbt_2, hooks):
    older = {"storage_compatibility_version": "v1.2.0"}  # for the DuckDB that dbt 2 is lent
    duckdb.connect(tmp_path / "shop.duckdb", config=older).close()
    project = shop(tmp_path, {"orders": incremental(**hooks)})
    project.write({".env": "DBT_FULL_REFRESH=true\n"})
    project.commit()
    on_dbt_2()
    assert "dbt 2.0.0-alpha.4 compiles with no connection" in str(project.trueup("doctor"))
    (incident,) = project.scan()
    assert approved(project, incident)["verdict"] == "passed"
    assert project.sql(f"select count(*) from marts.orders where {LATE}") == [(72,)]

    project.write({"models/bad.sql": f"{TABLE} select cast(email as int) as n from {ORDERS}"})
    dbt = DbtProject(tmp_path, state=tmp_path / ".trueup")
    with pytest.raises(DbtError, match="Conversion Error") as failure:
        dbt.runner(dbt.profile).run("a", ["bad"], full_refresh=False, output=print)
    assert "example.org" not in str(failure.value)
    with pytest.raises(DbtError):
        dbt.runner(dbt.profile).run("b", ["nothing"], full_refresh=False, output=print)
