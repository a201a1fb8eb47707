"""What is taken from the user's own dbt command must be what a compile would give now."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from trueup.connectors.dbt import compiler, forks
from trueup.connectors.dbt.last_build import last_build
from trueup.connectors.dbt.project import DbtProject
from trueup.core.plans import Edit

pytestmark = pytest.mark.xdist_group("dbt reuse")

SCHEMA = "models: [{name: top, columns: [{name: id, data_tests: [not_null]}]}]"
SETTLED = {
    "dbt_project.yml": "name: shop\nprofile: shop\nvars: {two: 2}\n",
    "profiles.yml": """shop: {target: prod, outputs: {
        prod: {type: duckdb, path: wh.duckdb},
        dev: {type: duckdb, path: wh.duckdb, schema: dev}}}""",
    "macros/one.sql": "{% macro one() %}{{ var('one', 1) }}{% endmacro %}",
    "models/base.sql": "select {{ one() }} as id, '{{ target.name }}' as built_on",
    "models/top.sql": "select * from {{ ref('base') }}",
    "models/old/spare.sql": "select 1 as id",
    "models/schema.yml": SCHEMA,
}
UNSETTLED = {
    "macros/salt.sql": "{% macro salt() %}'{{ env_var('SHOP_SALT') }}'{% endmacro %}",
    "models/inner.sql": "{{ config(materialized='ephemeral') }} select {{ salt() }} as salt",
    "models/salted.sql": "select * from {{ ref('inner') }}",
    "models/ledger.sql": """{{ config(materialized='incremental') }}
        select id from {{ ref('base') }} {% if is_incremental() %} where id > 5 {% endif %}""",
}


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def built(folder, files, *commands):
    write(folder, files)
    for command in commands:
        places = ["--project-dir", folder, "--profiles-dir", folder]
        done = subprocess.run(["dbt", *command.split(), *places], cwd=folder, capture_output=True)
        assert done.returncode == 0, done.stdout
    return DbtProject(folder, state=folder / ".trueup")


def code(compiled):
    return {node["name"]: node.get("compiled_code") for node in compiled.manifest["nodes"].values()}


@pytest.fixture
def selected(monkeypatch):
    """The selectors of each dbt that trueup runs."""
    found, invoke = [], compiler.invoke

    def noting(arguments, **options):
        found.append(arguments[arguments.index("--select") + 1 :])
        return invoke(arguments, **options)

    monkeypatch.setattr(compiler, "invoke", noting)
    return found


def test_a_build_stands_in_for_a_compile_until_anything_differs(tmp_path, selected):
    project = built(tmp_path, SETTLED, "build")
    taken = code(project.compile())
    assert selected == []

    def is_used(variables=None, **options):
        other = DbtProject(tmp_path, state=tmp_path / ".trueup", **options)
        return bool(last_build(tmp_path / "target", other.tree(), other.profile, variables or {}))

    assert is_used()
    assert not is_used(target="dev")
    assert not is_used(variables={"one": 2})
    results = tmp_path / "target/run_results.json"
    run = json.loads(results.read_text())
    for part, change in (
        ("args", {"empty": True}),
        ("args", {"defer": True}),
        ("args", {"project_dir": "/another/checkout"}),
        ("metadata", {"invocation_id": "a later dbt parse"}),
        ("metadata", {"generated_at": "2020-01-01T00:00:00Z"}),  # copied here since
    ):
        results.write_text(json.dumps(run | {part: run[part] | change}))
        assert not is_used(), change
    results.write_text(json.dumps(run))
    assert is_used()

    (tmp_path / "models/old/spare.sql").unlink()
    assert not is_used()
    write(tmp_path, {"models/old/spare.sql": "select 2 as id"})
    os.utime(tmp_path / "models/old/spare.sql", (0, 0))
    assert code(project.compile()) == taken | {"spare": "select 2 as id"}


def test_only_what_is_missing_or_in_doubt_is_compiled(tmp_path, selected, monkeypatch):
    monkeypatch.setenv("SHOP_SALT", "then-8f3a2c91")
    project = built(tmp_path, SETTLED | UNSETTLED, "run -s +ledger", "build --exclude spare")
    assert "where id > 5" in (tmp_path / "target/manifest.json").read_text()
    monkeypatch.setenv("SHOP_SALT", "now-77d1e0b4")
    compiled = code(project.compile())
    names = ("inner", "ledger", "salted", "spare")
    assert selected == [[f"file:{name}.sql,resource_type:model" for name in names]]
    assert all(compiled.values())
    assert "now-77d1e0b4" in compiled["salted"]
    assert "where" not in compiled["ledger"]
    kept = b"".join(file.read_bytes() for file in (tmp_path / ".trueup/dbt").iterdir())
    assert b"8f3a2c91" not in kept
    assert b"77d1e0b4" not in kept

    def with_schema(text):
        selected.clear()
        return code(project.compile(edits=[Edit(path="models/schema.yml", before="", after=text)]))

    tested = with_schema(SCHEMA.replace("not_null", "not_null, unique"))
    assert selected == [["file:schema.yml"]]
    assert "count(*) > 1" in tested.pop("unique_top_id")
    assert tested == compiled
    assert '"moved"' in with_schema("models: [{name: base, config: {alias: moved}}]")["top"]


def test_a_test_that_asked_the_warehouse_keeps_its_sql_until_the_next_build(tmp_path, selected):
    asks = "select 1 where {{ adapter.get_columns_in_relation(ref('top')) | length }} > 2"
    compiled = built(tmp_path, SETTLED | {"tests/narrow.sql": asks}, "build").compile()
    assert (selected, code(compiled)["narrow"]) == ([], "select 1 where 2 > 2")
    assert compiled.key is None


def test_a_target_that_the_environment_chose_is_parsed_again(tmp_path, monkeypatch):
    profiles = SETTLED["profiles.yml"].replace("dev}", "\"{{ env_var('SHOP_SCHEMA') }}\"}")
    monkeypatch.setenv("SHOP_SCHEMA", "ann")
    monkeypatch.setenv("DBT_TARGET", "dev")
    project = built(tmp_path, SETTLED | {"profiles.yml": profiles}, "compile")
    monkeypatch.setenv("SHOP_SCHEMA", "bob")
    assert '"bob"."base"' in code(project.compile())["top"]


@pytest.mark.skipif(sys.platform != "linux", reason="dbt is forked on Linux only")
def test_forks_of_one_dbt_keep_apart_and_end_with_their_time(tmp_path):
    """A package stands in for dbt, since what is under test is the process around it."""
    cli = """import os, sys, time
def cli():
    sys.seen = [*getattr(sys, "seen", []), os.environ.get("OWN")]
    print(os.getcwd(), sys.seen, flush=True)
    if sys.argv[1] == "hang":
        with open("pid", "w") as file:
            file.write(str(os.getpid()))
        time.sleep(60)
    return int(sys.argv[1])
"""
    script = f"#!{sys.executable}\nfrom dbt.cli.main import cli\nraise SystemExit(cli())\n"
    write(tmp_path, {"lib/dbt/__init__.py": "", "lib/dbt/cli/main.py": cli, "dbt": script})

    def run(argument, timeout=None):
        shared, command = {"PYTHONPATH": str(tmp_path / "lib")}, [str(tmp_path / "dbt"), argument]
        return forks.run_forked(command, "duckdb", tmp_path, shared, {"OWN": argument}, timeout)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, "012")) == [
            (n, f"{tmp_path} ['{n}']\n".encode()) for n in (0, 1, 2)
        ]
    with pytest.raises(TimeoutError):
        run("hang", timeout=0.5)
    [server] = forks._servers.values()
    forks._stop()
    server.process.wait(30)  # it waits for its commands
    assert not Path("/proc", (tmp_path / "pid").read_text()).exists()

    (tmp_path / "lib/dbt/cli/main.py").write_text("raise ImportError")
    shutil.rmtree(tmp_path / "lib/dbt/cli/__pycache__", ignore_errors=True)
    assert run("0") is None  # so that dbt itself is started, and says what is wrong
