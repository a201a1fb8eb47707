import json
import os

import pytest

from trueup.connectors.dbt.process import against_dotenv, environment_for
from trueup.connectors.dbt.profile import load_profile
from trueup.connectors.dbt.project import DbtProject
from trueup.connectors.dbt.write_profile import load_write_profile
from trueup.core.errors import InputError

PROFILES = """
shop:
  target: "{{ env_var('SHOP_TARGET', 'dev') }}"
  outputs:
    dev: &dev
      type: duckdb
      path: PLACE.duckdb
    prod:
      <<: *dev
      port: "{{ env_var('SHOP_PORT', '5432') | as_number }}"
      keep_open: "{{ 'False' | as_bool }}"
      password: "{{ env_var('SHOP_PASSWORD') }}"
other: {target: only, outputs: {only: {type: postgres}}}
"""


def put(folder, text=PROFILES):
    folder.mkdir(exist_ok=True)
    (folder / "profiles.yml").write_bytes(text.replace("PLACE", folder.name).encode())
    return folder


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


def test_places_are_tried_in_dbts_order(tmp_path, monkeypatch):
    project = tmp_path / "project"

    def found(**given):
        return load_profile(project, "shop", **given).options["path"]

    with pytest.raises(InputError, match=r"project/profiles\.yml and .*\.dbt/profiles\.yml"):
        found()
    put(tmp_path / ".dbt")
    assert found() == ".dbt.duckdb"
    put(project)
    assert found() == "project.duckdb"
    monkeypatch.setenv("DBT_PROFILES_DIR", str(put(tmp_path / "old")))
    assert found() == "old.duckdb"
    monkeypatch.setenv("DBT_ENGINE_PROFILES_DIR", str(put(tmp_path / "new")))
    assert found() == "new.duckdb"
    assert found(profiles_dir=put(tmp_path / "flag")) == "flag.duckdb"
    with pytest.raises(InputError, match="nowhere"):
        found(profiles_dir=tmp_path / "nowhere")


def test_only_the_chosen_target_is_rendered(tmp_path, monkeypatch):
    put(tmp_path, "\ufeff" + PROFILES.replace("\n", "\r\n"))
    assert load_profile(tmp_path, "shop").target == "dev"
    monkeypatch.setenv("DBT_TARGET", "prod")
    assert load_profile(tmp_path, "shop", target="dev").target == "dev"
    with pytest.raises(InputError, match="environment variable SHOP_PASSWORD"):
        load_profile(tmp_path, "shop")
    monkeypatch.setenv("SHOP_PASSWORD", "0123")
    options = load_profile(tmp_path, "shop").options
    assert (options["port"], options["keep_open"], options["password"]) == (5432, False, "0123")
    monkeypatch.setenv("DBT_PROFILE", "other")
    assert load_profile(tmp_path, "shop", target="only").adapter == "postgres"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shops: {}", "no profile 'shop'. Did you mean shops"),
        ("shop: {target: prd, outputs: {prod: {}}}", "no target 'prd'. Did you mean prod"),
        ("shop: {outputs: {default: {}}}", "has no `type`"),
        ("shop:\n  password: hunter2: x", "not valid YAML near line 2"),
        ("", "is empty"),
        ("shop: {target: \"{{ ''.__class__.__mro__ }}\"}", "Jinja fails"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as failure:
        load_profile(put(tmp_path, text), "shop")
    assert "hunter2" not in str(failure.value)


def test_secrets_are_taken_out_of_messages(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "s3cr(t")
    profile = load_profile(put(tmp_path), "shop", target="prod")
    text = "bad s3cr(t for postgres://ann:other@db and password=third"
    assert profile.redact(text) == "bad ***** for postgres://ann:*****@db and password=*****"


def test_the_nearest_dotenv_fills_in_what_the_shell_does_not_set(tmp_path, monkeypatch):
    project = put(tmp_path / "project")
    (tmp_path / ".env").write_text(
        'export DBT_TARGET=prod\nSHOP_PORT=1\nSHOP_PASSWORD="a b ${SHOP_PORT}" # note\n'
        "DBT_FULL_REFRESH=true\nPYTHONPATH=/elsewhere\nLD_PRELOAD=x.so\n"
    )
    monkeypatch.setenv("SHOP_PORT", "6000")
    profile = load_profile(project, "shop")
    assert (profile.target, profile.options["password"]) == ("prod", "a b 6000")
    given = environment_for({}, profile)
    assert (given["SHOP_PORT"], given["SHOP_PASSWORD"]) == ("6000", "a b 6000")
    assert "DBT_FULL_REFRESH" not in given
    assert against_dotenv(profile) == {"DBT_FULL_REFRESH": "false"}
    assert "x.so" not in given.values() and "/elsewhere" not in given.values()
    assert "SHOP_PASSWORD" not in os.environ

    (project / ".env").write_text("")
    assert load_profile(project, "shop").target == "dev"


POSTGRES = {"type": "postgres", "host": "db", "user": "u"}
TRINO = {"type": "trino", "host": "db", "port": 1, "user": "u", "schema": "s"}
DATABRICKS = {"type": "databricks", "host": "db", "schema": "s", "token": "t"}
DATABRICKS["http_path"] = "/sql/1.0/warehouses/1"
DUCKDB = {"type": "duckdb", "path": "wh.duckdb"}


@pytest.mark.parametrize(
    ("shared", "name", "alias"),
    [
        ({"type": "bigquery", "method": "oauth", "project": "p"}, "schema", "dataset"),
        ({"type": "bigquery", "method": "oauth", "dataset": "d"}, "database", "project"),
        (POSTGRES | {"schema": "s"}, "database", "dbname"),
        (TRINO, "database", "catalog"),
        (DATABRICKS, "database", "catalog"),
        (DUCKDB, "database", "database"),
        (DUCKDB, "external_root", "external_root"),
    ],
)
def test_a_write_profile_must_build_in_the_same_place_however_it_is_spelt(
    tmp_path, shared, name, alias
):
    if shared["type"] == "bigquery":
        pytest.importorskip("google.cloud.bigquery")

    def folder(label, **own):
        profiles = {"shop": {"target": "t", "outputs": {"t": shared | own}}}
        return put(tmp_path / label, json.dumps(profiles))

    read = load_profile(folder("read", **{alias: "one"}), "shop")
    load_write_profile(read, folder("same", **{name: "one"}), {})
    for spelling in {name, alias}:
        with pytest.raises(InputError, match="but plans are rehearsed on"):
            load_write_profile(read, folder("other", **{spelling: "two"}), {})


@pytest.mark.parametrize(
    ("jinja", "value"),
    [
        ("{{ env_var('WORKERS', '4') | int }}", 4),
        ("{{ env_var('WORKERS', '04') }}", "04"),
        ("{{ env_var('WORKERS', 4) }}", 4),
        ("{{ '1.5' | as_number }}", 1.5),
        ("n{{ '1.5' | as_number }}", "n1.5"),
        ("{{ (env_var('ON', 'x') == 'x') | as_bool }}", True),
        ("{{ '[1, 2]' | as_native }}", [1, 2]),
        ("{{ var('n', 12) | as_text }}", "12"),
        ("{{ fromjson('{\"a\": [1]}') }}", {"a": [1]}),
        ("{{ fromjson('{', 'none') }}", "none"),
        ("{{ fromyaml('a: no').a }}", False),
        ("{{ tojson({'b': 1, 'a': 2}, sort_keys=true) }}", '{"a": 2, "b": 1}'),
        ("{{ toyaml({'b': 1, 'a': [2]}) }}", "b: 1\na:\n- 2\n"),
        ("dev_{{ local_md5('a')[:4] }}", "dev_0cc1"),
        ("{{ modules.re.sub('[^a-z]', '_', 'a-b') }}", "a_b"),
        ("{{ modules.datetime.date(2026, 1, 2).strftime('%m') }}", "01"),
        ("{{ modules.pytz.timezone('Asia/Tokyo').zone }}", "Asia/Tokyo"),
        ("{{ zip([1], [2]) | list }}", [(1, 2)]),
        ("{{ set([1, 1]) | length }}", 1),
        ("{{ diff_of_two_dicts({'a': ['x', 'y']}, {'A': ['X']}) }}", {"a": ["y"]}),
        ("{% set a = [] %}{% do a.append(3) %}{{ a[0] }}", 3),
        ("{% if unknown %}a{% else %}b{% endif %}{# why #}", "b"),
        ("{{ 'full' if flags.FULL_REFRESH else 'plain' }}", "plain"),
        ("{{ dbt_version[:2] }}", "1."),
    ],
)
def test_a_value_is_what_dbt_makes_of_it(tmp_path, jinja, value, plain_dbt):
    target = {"type": "duckdb", "it": jinja, "password": "a{{b{%"}
    put(tmp_path, json.dumps({"shop": {"outputs": {"default": target}}}))
    options = load_profile(tmp_path, "shop").options
    assert (options["it"], type(options["it"])) == (value, type(value))
    assert options["password"] == target["password"]


@pytest.mark.parametrize("jinja", ["{{ 'yes' | as_bool }}", "{{ 'x' | as_number }}", "{{ nil }}"])
def test_a_value_that_dbt_refuses_is_refused(tmp_path, jinja):
    put(tmp_path, json.dumps({"shop": {"outputs": {"default": {"type": "duckdb", "it": jinja}}}}))
    with pytest.raises(InputError, match="Jinja fails"):
        load_profile(tmp_path, "shop")


def test_a_projects_paths_can_use_the_target_and_vars_yml(tmp_path):
    (put(tmp_path) / "vars.yml").write_text("vars: {area: north}")
    (tmp_path / "dbt_project.yml").write_text(
        "name: shop\nprofile: shop\nmodel-paths: ['{{ target.type }}', '{{ var(\"area\") }}']"
    )
    project = DbtProject(tmp_path, state=tmp_path / ".trueup")
    assert project.model_paths == project.tree().layout.paths("model") == ("duckdb", "north")
