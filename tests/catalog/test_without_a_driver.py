"""A warehouse that trueup has no driver for is known by dbt's artifacts alone."""

import json
import subprocess

import pytest
from catalog import bank as its
from catalog.bank import ACCOUNTS, DAILY, MATCHED, PAYMENTS

from trueup.catalog.lookup import refresh
from trueup.workspace.workspace import Workspace

# Each in a syntax that only its own dialect reads. Oracle stores names in upper case.
AMOUNT = {
    "sqlserver": ("top 9 p.[Amount]", str.title),
    "athena": ('try(p."amount") as amount', str.lower),
    "clickhouse": ("p.`amount`", str.lower),
    "oracle": ("p.amount", str.upper),
    "unheard_of": ("p.amount", str.lower),
}
MISSING = "has no driver"


def move_to(bank, adapter):
    (amount, spelt), manifest = AMOUNT[adapter], its.manifest()
    target = {"type": adapter, "schema": "main"}
    bank.write("profiles.yml", {"bank": {"target": "prod", "outputs": {"prod": target}}})
    manifest["metadata"]["adapter_type"] = adapter
    manifest["nodes"] = {id: manifest["nodes"][id] for id in (MATCHED, DAILY)}
    for id, sql, table, call in (
        (MATCHED, f"select {amount}, a.* from raw.payments p, raw.accounts a", None, None),
        (DAILY, "select region from main.matched", "main.matched", "{{ ref('matched') }}"),
    ):
        code = sql.replace(table, call) if table else sql
        for source in ("payments", "accounts"):
            code = code.replace(f"raw.{source}", f"{{{{ source('raw', '{source}') }}}}")
        path = f"models/{manifest['nodes'][id]['name']}.sql"
        manifest["nodes"][id] |= {
            "raw_code": code,
            "compiled_code": sql,
            "original_file_path": path,
        }
        (bank.folder / "models").mkdir(exist_ok=True)
        (bank.folder / path).write_text(code)
    bank.write("target/manifest.json", manifest)

    def table(schema, name, *columns):
        listed = {c: {"name": spelt(c), "type": "int", "index": n} for n, c in enumerate(columns)}
        return {"metadata": {"schema": spelt(schema), "name": spelt(name)}, "columns": listed}

    sources = {
        PAYMENTS: table("raw", "payments", "id", "amount"),
        ACCOUNTS: table("raw", "accounts", "region"),
    }
    nodes = {MATCHED: table("main", "matched", "amount", "region")}
    catalog = {"metadata": manifest["metadata"], "nodes": nodes, "sources": sources}
    bank.write("target/catalog.json", catalog)


@pytest.mark.parametrize("adapter", AMOUNT)
def test_columns_are_traced_in_the_adapters_dialect(bank, trueup, adapter):
    move_to(bank, adapter)
    assert PAYMENTS in json.dumps(trueup("lineage matched --column amount --target prod"))
    reached = trueup("impact raw.accounts --column region")  # through a `*`
    assert DAILY in json.dumps(reached) and "catalog.json" in " ".join(reached["notes"])
    assert DAILY not in json.dumps(trueup("impact raw.payments --column amount"))
    explained = trueup("explain matched")
    assert [column["type"] for column in explained["columns"]] == ["int", "int"]
    assert MISSING in " ".join(explained["notes"])


def test_all_else_says_what_is_missing(bank, trueup, capsys):
    from trueup.cli import run

    move_to(bank, "athena")
    said = trueup("init --yes", text=True)
    assert MISSING in said and "trueup scan" not in said
    for line in (
        *("scan", "scan --estimate", "incidents", "coverage", "why matched"),
        *("backtest --from 2026-01-01 --to 2026-01-02", "parity matched daily --key id"),
    ):
        assert run([*line.split(), "--project-dir", str(bank.folder)]) == 2, line
        assert MISSING in " ".join(capsys.readouterr().err.split()), line

    def doctor():
        run(["doctor", "--json", "--project-dir", str(bank.folder)])
        [checks] = json.loads(capsys.readouterr().out).values()
        return {one["name"]: (one["status"], one["detail"]) for one in checks}

    found = doctor()
    assert found["warehouse"][0] == "failing" and MISSING in found["warehouse"][1]
    assert found["catalog"][0] == "ok" and "dbt" not in found
    with Workspace(bank.folder) as workspace:  # as a worker does for the pages
        refresh(workspace)
        assert workspace.published.stored[PAYMENTS][1].name == "amount"
    for name, status in (("catalog", "warning"), ("manifest", "failing")):
        (bank.folder / f"target/{name}.json").unlink()
        found = doctor()["catalog"]
        assert found[0] == status and "dbt docs generate" in found[1]


@pytest.mark.parametrize("manifest_of_the_branch", [False, True])
def test_a_static_review_finds_a_lost_column(bank, trueup, manifest_of_the_branch):
    def git(*words):
        subprocess.run(["git", "-c", "user.name=O", *words], cwd=bank.folder, check=True)

    move_to(bank, "clickhouse")
    (bank.folder / ".gitignore").write_text("target\n*.duckdb\n")
    git("add", ".")
    git("commit", "-qm", "Start")
    assert trueup("review --static --base HEAD")["findings"] == []
    file = bank.folder / "models/matched.sql"
    file.write_text(file.read_text().replace(", a.*", ""))
    if manifest_of_the_branch:
        file = bank.folder / "target/manifest.json"
        file.write_text(file.read_text().replace(", a.*", ""))
    review = trueup("review --static --base HEAD", status=1)
    assert [(one["rule"], one["column"]) for one in review["findings"]] == [
        ("breaks_downstream", "region")
    ]
    assert review["verdict"] == "not_compared" and MISSING in " ".join(review["notes"])
    trueup("review --base HEAD", status=2, text=True)


def test_a_static_review_passes_over_no_reader(bank, trueup):
    move_to(bank, "clickhouse")
    manifest = json.loads((bank.folder / "target/manifest.json").read_text())
    manifest["nodes"][DAILY]["compiled_code"] = None
    bank.write("target/manifest.json", manifest)
    (bank.folder / "models/newer.sql").write_text("select region from {{ ref('matched') }}")
    (bank.folder / ".gitignore").write_text("target\n*.duckdb\n")
    for words in (["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run(["git", "-c", "user.name=O", *words], cwd=bank.folder, check=True)
    file = bank.folder / "models/matched.sql"
    file.write_text(file.read_text().replace(", a.*", ""))
    review = trueup("review --static --base HEAD", status=1)
    assert "newer" in review["findings"][0]["message"]  # which the manifest lacks
    assert "its input loses region" in review["unfinished"]["models/daily.sql"]
