"""Look-ups read a kept graph in place of the manifest, for as long as the code is the same."""

import duckdb
import pytest
from catalog.bank import manifest

from trueup.catalog import manifest_cache
from trueup.connectors.dbt.compiler import Compiler
from trueup.connectors.warehouses.duckdb.paths import database_file
from trueup.connectors.warehouses.duckdb.warehouse import DuckDBWarehouse
from trueup.core.base import utc_now
from trueup.workspace.workspace import Workspace

LINE = "impact payments --column amount"


@pytest.fixture
def reads(bank, tmp_path, monkeypatch):
    """One entry for each manifest that is read. dbt's part is the bank's manifest."""

    def compiled(compiler, incremental, near):
        entry = {"manifest": manifest(), "errors": {}, "at": "2026-01-01T00:00:00+00:00"}
        compiler.cache.put(compiler.key(incremental), entry)
        return entry

    (tmp_path / "no-dbt").touch(0o700)
    found, read = [], manifest_cache.read_manifest
    monkeypatch.setattr(Compiler, "_fresh", compiled)
    monkeypatch.setattr(manifest_cache, "read_manifest", lambda *a: found.append(1) or read(*a))
    return found


def test_the_answer_is_the_same_and_an_edit_is_seen(bank, trueup, reads):
    first = trueup(LINE)
    assert len(reads) == 2  # the full and the incremental form
    assert (trueup(LINE), len(reads)) == (first, 2)
    (bank.folder / "models").mkdir(exist_ok=True)
    (bank.folder / "models/new.sql").write_text("select 1")
    trueup(LINE)
    assert len(reads) == 4


def test_damaged_files_are_made_again(bank, trueup, reads):
    first = trueup(LINE)
    for kept in ("graph", "lineage"):
        for file in (bank.folder / ".trueup" / kept).iterdir():
            file.write_bytes(file.read_bytes().replace(b"bank", b"bunk"))
    assert (trueup(LINE), len(reads)) == (first, 4)


def test_a_compile_that_cannot_be_repeated_serves_look_ups_for_an_hour(
    bank, trueup, reads, monkeypatch
):
    at = utc_now()

    def unrepeatable(compiler, incremental, near):
        made = manifest()
        for node in made["nodes"].values():
            if node.get("compiled_code"):
                node["compiled_code"] = (
                    f"select * from ({node['compiled_code']}) where 'a-row' > ''"
                )
        return {"manifest": made, "errors": {}, "at": at.isoformat()}

    monkeypatch.setattr(Compiler, "_fresh", unrepeatable)
    first, again = trueup(LINE), trueup(LINE)
    assert len(reads) == 2
    assert "within the last hour" in str(again) and "within the last hour" not in str(first)
    assert not any(b"a-row" in f.read_bytes() for f in (bank.folder / ".trueup/graph").iterdir())
    trueup("explain payments")  # which runs the SQL
    assert len(reads) == 3
    monkeypatch.setattr(manifest_cache, "utc_now", lambda: at + manifest_cache.LATELY)
    assert (trueup(LINE), len(reads)) == (first, 5)


def test_kept_columns_follow_the_warehouse(bank, trueup, reads, monkeypatch):
    asked, catalog = [], DuckDBWarehouse.catalog
    monkeypatch.setattr(DuckDBWarehouse, "catalog", lambda *a: asked.append(1) or catalog(*a))

    def columns_after(statement=None):
        if statement:
            with duckdb.connect(database_file(Workspace(bank.folder).project.profile)) as database:
                database.execute(statement)
        return str(trueup("lineage raw.accounts"))

    table = "raw.accounts"
    assert columns_after() == columns_after()
    assert len(asked) == 1
    assert "channel" in columns_after(f"alter table {table} add column channel text")

    (file := bank.folder / "rows.csv").write_text("id,first_form\n1,2\n")
    assert "first_form" in columns_after(
        f"drop table {table}; create view {table} as from '{file}'"
    )
    file.write_text("id,second_form\n1,2\n")
    assert "second_form" in columns_after()
