"""A small project on DuckDB with the artifacts that dbt would have left, and no dbt."""

import json
import subprocess

import duckdb

OWNER = "owner@example.com"
SCAN = "scan --as-of 2026-03-01T08:00Z"
PAYMENTS, ACCOUNTS = "source.bank.raw.payments", "source.bank.raw.accounts"
MATCHED, DAILY, LEDGER = (f"model.bank.{name}" for name in ("matched", "daily", "ledger"))
BOARD, TEST = "exposure.bank.board", "test.bank.unique_matched_id"
MODELS = {
    MATCHED: (
        """select p.id, p."Amount", p.paid_at, a.region from raw.payments as p
           join raw.accounts as a using (account_ref) where p.method <> 'test'""",
        [PAYMENTS, ACCOUNTS],
    ),
    DAILY: (
        'select paid_at::date as day, sum("Amount") as total from main.matched group by 1',
        [MATCHED],
    ),
    LEDGER: ("select id, paid_at from main.matched", [MATCHED]),
}
_DATA = """
    create schema if not exists raw;
    create or replace table raw.accounts as
    select 'AC' || (1000 + n) as account_ref, 'r' || n % 3 as region from range(40) as t(n);
    create or replace table raw.payments as
    select n as id, 'AC' || (1000 + n % 40) as account_ref, 10 + n % 7 as "Amount",
        'card' as method, timestamp '2026-01-20' + to_minutes(n * 6) as paid_at
    from range(9600) as t(n)
"""


class Bank:
    def __init__(self, folder):
        self.folder = folder
        (folder / "dbt_project.yml").write_text("name: bank\nprofile: bank\n")
        target = {"type": "duckdb", "path": "bank.duckdb"}
        self.write("profiles.yml", {"bank": {"target": "prod", "outputs": {"prod": target}}})
        self.write("target/manifest.json", manifest())
        self.write("target/run_results.json", results({TEST: "pass"}))
        subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
        self.act_as(OWNER)
        self.load()

    def write(self, path, document):
        (self.folder / path).parent.mkdir(exist_ok=True)
        (self.folder / path).write_text(json.dumps(document))

    def configure(self, **settings):
        domains = {"default": {"owners": [OWNER]}}
        self.write("trueup.yml", {"domains": domains, "artifacts": "target"} | settings)

    def act_as(self, person):
        subprocess.run(["git", "config", "user.email", person], cwd=self.folder, check=True)

    def sql(self, statement):
        with duckdb.connect(self.folder / "bank.duckdb") as connection:
            connection.execute(statement)

    def load(self, change="select 1"):
        builds = (
            f"create or replace table {id.rpartition('.')[2]} as {sql}"
            for id, (sql, _) in MODELS.items()
        )
        self.sql(";".join([_DATA, change, *builds]))

    def change_keys(self):
        self.load(
            "update raw.payments set account_ref = md5(account_ref)::uuid::text "
            "where paid_at >= '2026-02-26' and id % 8 = 0"
        )

    def run_early(self):
        self.load()
        self.sql("delete from matched where paid_at between '2026-02-27 19:00' and '2026-02-28'")


def _node(id, parents=(), **more):
    kind, _, *_, name = id.split(".")
    common = {"resource_type": kind, "name": name, "package_name": "bank", "fqn": ["bank", name]}
    return common | {"schema": "main", "depends_on": {"nodes": list(parents)}} | more


def manifest():
    nodes = {
        id: _node(id, parents, raw_code=sql, compiled_code=sql, config={"materialized": "table"})
        for id, (sql, parents) in MODELS.items()
    }
    nodes[MATCHED] |= {"description": "Payments with their account.", "meta": {"owner": OWNER}}
    nodes[LEDGER]["config"] = {"materialized": "incremental"}
    nodes[LEDGER]["raw_code"] += " {% if is_incremental() %} ... {% endif %}"
    nodes[LEDGER]["compiled_code"] += " where id > (select max(id) from main.ledger)"
    nodes[TEST] = _node(TEST, [MATCHED], test_metadata={"name": "unique"}, column_name="id")
    return {
        "metadata": {
            "project_name": "bank",
            "adapter_type": "duckdb",
            "generated_at": "2026-03-01T02:00:00Z",
        },
        "nodes": nodes,
        "sources": {id: _node(id, schema="raw", source_name="raw") for id in (PAYMENTS, ACCOUNTS)},
        "exposures": {BOARD: _node(BOARD, [DAILY], type="dashboard", meta={"deadline": 420})},
    }


def results(statuses):
    return {
        "metadata": {"generated_at": "2026-03-01T02:00:00Z"},
        "args": {"which": "build"},
        "results": [{"unique_id": id, "status": status} for id, status in statuses.items()],
    }
