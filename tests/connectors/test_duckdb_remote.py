"""DuckLake and MotherDuck targets. No test here reaches MotherDuck or downloads an extension."""

import json
from contextlib import closing

import duckdb
import pytest

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.dbt.project import DbtProject
from trueup.connectors.warehouses.duckdb import paths
from trueup.connectors.warehouses.duckdb.file_state import file_state
from trueup.connectors.warehouses.duckdb.session import attach_statement
from trueup.connectors.warehouses.registry import adapter, open_warehouse, open_writer
from trueup.core.assets import Relation
from trueup.core.errors import NotIsolatedError, QueryError, RefusedError

ORDERS = Relation(database="lake", namespace="main", name="orders")
NO_DOWNLOADS = {"autoinstall_known_extensions": False}
LAKE = {"path": "ducklake:lake.ducklake"}
LAKES = {
    "path": LAKE,
    "attached to memory": {"attach": [LAKE], "database": "lake"},
    "attached by type": {
        "path": "local.duckdb",
        "attach": [{"path": "lake.ducklake", "type": "ducklake"}],
        "database": "lake",
    },
}
MOTHERDUCKS = {
    "md": {"path": "md:lake?motherduck_token=s3cret"},
    "md attached": {
        "path": "local.duckdb",
        "attach": [{"path": "md:lake"}],
        "database": "lake",
        "plugins": [{"module": "motherduck", "config": {"token": "s3cret"}}],
    },
}
SERVED = {"path": "ducklake:postgres:dbname=lake host=127.0.0.1 password=s3cret", "alias": "lake"}
EVERY = LAKES | MOTHERDUCKS | {"served": {"attach": [SERVED], "database": "lake"}}


def project(folder, options, **models):
    (folder / "models").mkdir()
    for name, sql in models.items():
        (folder / f"models/{name}.sql").write_text(sql)
    (folder / "dbt_project.yml").write_text("{name: shop, profile: shop}")
    offline = {"config_options": NO_DOWNLOADS}
    entry = {"target": "prod", "outputs": {"prod": {"type": "duckdb", **options, **offline}}}
    (folder / "profiles.yml").write_text(json.dumps({"shop": entry}))
    duckdb.connect(folder / "local.duckdb").close()
    return DbtProject(folder, state=folder / ".trueup")


def opened(profile):
    return closing(open_warehouse(profile, timeout=20, budget=60))


def asking(sql):
    return f"select {{{{ run_query({sql!r})[0][0] if execute }}}} as a"


@pytest.mark.parametrize("kind", EVERY)
def test_neither_is_taken_for_a_file(tmp_path, kind):
    dbt = project(tmp_path, EVERY[kind])
    assert file_state(dbt.profile) is None and paths.home(dbt.profile)["alias"] == "lake"
    with pytest.raises(NotIsolatedError, match="cannot be copied"), dbt.isolated():
        pass
    with opened(dbt.profile) as unconnected:
        assert "s3cret" not in unconnected.identity
    compiling = adapter(dbt.profile).sandbox(dbt.profile, tmp_path, False).options
    assert compiling["path"].startswith((":memory:", ".warehouse/"))
    assert all(one["options"]["read_only"] for one in compiling.get("attach", ()))


@pytest.mark.parametrize(
    ("entry", "statement"),
    [
        ({"path": "md:"}, "if not exists 'md:my_db'"),
        ({"path": "md:shop?motherduck_token=t"}, "if not exists 'md:shop'"),
        ({"path": "md:_share/a/1", "alias": "b"}, "if not exists 'md:_share/a/1' as \"b\""),
        ({"path": "ducklake:sqlite:a.sqlite"}, "'ducklake:sqlite:/shop/a.sqlite' as \"a\""),
        ({"path": "ducklake:a_secret"}, "'ducklake:a_secret' as \"a_secret\""),
        ({"path": "ducklake:s3://b/a.ducklake"}, "'ducklake:s3://b/a.ducklake' as \"a\""),
        (SERVED, f"'{SERVED['path']}' as \"lake\""),
    ],
)
def test_each_path_is_attached_read_only(tmp_path, entry, statement):
    folder = tmp_path.parents[-1] / "shop"
    profile = Profile("shop", "prod", "duckdb", {"attach": [entry]}, folder, folder)
    [attachment] = paths.read_only_attachments(profile)
    assert attach_statement(attachment) == f'attach {statement} ("read_only" TRUE)'


@pytest.mark.parametrize("kind", MOTHERDUCKS)
def test_motherduck_gets_its_token_and_no_write(tmp_path, kind):
    profile = project(tmp_path, MOTHERDUCKS[kind]).profile
    assert paths.motherduck_settings(profile) == {"motherduck_token": "s3cret"}
    target = adapter(profile).sandbox(profile, tmp_path, True)
    assert target.options == {"type": "duckdb", "path": ".warehouse/lake.duckdb"}
    with pytest.raises(RefusedError, match="on MotherDuck"):
        open_writer(profile).require_replaceable([ORDERS])


@pytest.mark.stories
def test_a_project_on_motherduck_compiles_without_it(tmp_path):
    models = {"one": "select 1 as a", "two": "from {{ ref('one') }}", "asks": asking("select 1")}
    compiled = project(tmp_path, MOTHERDUCKS["md"], **models).compile()
    nodes = compiled.manifest["nodes"]
    assert nodes["model.shop.two"]["compiled_code"] == 'from "lake"."main"."one"'
    assert "no connection" in compiled.errors["model.shop.asks"]


@pytest.mark.stories
@pytest.mark.parametrize("kind", LAKES)
def test_a_lake_is_read_and_written_from_any_folder_and_not_by_a_compile(
    tmp_path, kind, monkeypatch
):
    with duckdb.connect(config=NO_DOWNLOADS) as db:
        try:
            db.execute("load ducklake")
        except duckdb.IOException:
            pytest.skip("DuckDB's ducklake extension is not installed.")
        monkeypatch.chdir(tmp_path)
        db.execute("attach 'ducklake:lake.ducklake' (data_path 'data/')")
        db.execute("create table lake.orders as select range as id from range(1000)")
    monkeypatch.chdir(tmp_path.parent)
    count = "select count(distinct id) from lake.orders"
    writes = {"deletes": "delete from lake.orders", "tidies": "checkpoint lake"}
    models = {name: asking(sql) for name, sql in ({"reads": count} | writes).items()}
    dbt = project(tmp_path, LAKES[kind], **models)
    compiled = dbt.compile()
    assert compiled.errors.keys() == {f"model.shop.{name}" for name in writes}, compiled.errors
    assert compiled.manifest["nodes"]["model.shop.reads"]["compiled_code"] == "select 1000 as a"
    open_writer(dbt.profile).transact(["insert into lake.orders from range(1000, 2000)"])
    assert len(list(tmp_path.glob("data/**/*.parquet"))) == 2
    aside = adapter(dbt.profile).out_of_the_way(dbt.profile, tmp_path / "copies")
    with aside as notes, opened(dbt.profile) as warehouse:
        assert warehouse.rows(count) == [(2000,)] and "read in place" in notes[0]
        assert list(warehouse.catalog([ORDERS])) == [ORDERS] and not warehouse.states([ORDERS])
        with pytest.raises(QueryError, match="side effects"):
            warehouse.rows("from ducklake_cleanup_old_files('lake', cleanup_all => true)")
