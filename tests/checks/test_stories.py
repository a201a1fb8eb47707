"""Whole loops on a small project that real dbt builds."""

import json
import subprocess
from contextlib import closing

import duckdb
import pytest

from trueup import Client
from trueup.cli import run

pytestmark = pytest.mark.stories

RAW, SALES = "source.shop.raw.orders", "model.shop.sales"
FILES = {
    "dbt_project.yml": "{name: shop, profile: shop, models: {+materialized: table}}",
    "profiles.yml": "shop: {target: prod, outputs: {prod: {type: duckdb, path: wh.duckdb}}}",
    ".gitignore": "target\nlogs\n*.duckdb*\n.user.yml\n",
    "trueup.yml": "domains: {default: {owners: [owner@example.com]}}\n",
    "models/sales.sql": "select * from {{ source('raw', 'orders') }}",
    "models/totals.sql": "select status, sum(amount) as total from {{ ref('sales') }} group by 1",
    "models/shop.yml": """\
sources:
  - name: raw
    tables:
      - name: orders
        config:
          loaded_at_field: loaded_at
          freshness: {error_after: {count: 3, period: hour}}
      - name: buyers
        columns: [{name: buyer_id, data_tests: [unique]}]
models:
  - name: sales
    columns:
      - name: status
        data_tests:
          - accepted_values:
              arguments:
                values: [paid, sent]  # agreed with finance
""".replace("\n", "\r\n"),
}
ORDERS = """select n as order_id, n % 30 as buyer_id, ['paid', 'sent'][n % 2 + 1] as status,
    10 + n % 7 as amount, ['ann', 'bo'][n % 2 + 1] as email, ['n', 's'][n % 2 + 1] as "Group",
    (now() at time zone 'UTC') - n * interval 1 hour as loaded_at from range(960) as g(n)"""


class Shop:
    def __init__(self, folder, capsys):
        self.folder, self.capsys = folder, capsys
        (folder / "models").mkdir()
        for path, text in FILES.items():
            (folder / path).write_bytes(text.encode())
        self.sql(
            f"create schema raw; create table raw.orders as {ORDERS};"
            "create table raw.buyers as select n as buyer_id from range(30) as g(n)"
        )
        self.git("init", "-q")
        self.git("config", "user.email", "owner@example.com")
        self.commit()

    def sql(self, text):
        with closing(duckdb.connect(self.folder / "wh.duckdb")) as connection:
            return connection.execute(text).fetchall()

    def git(self, *arguments, given=None):
        command = ["git", "-c", "user.name=Owner", *arguments]
        subprocess.run(command, cwd=self.folder, check=True, input=given)

    def commit(self):
        self.git("add", ".")
        self.git("commit", "-qm", "Change")

    def dbt(self, *arguments):
        return subprocess.run(["dbt", "-q", *arguments], cwd=self.folder).returncode

    def trueup(self, *arguments):
        self.capsys.readouterr()
        status = run([*arguments, "--json", "--project-dir", str(self.folder)])
        return status, json.loads(self.capsys.readouterr().out)

    def scan(self):
        status, report = self.trueup("scan")
        assert status == bool(report["incidents"]), report
        return report["incidents"]

    def declare(self, *checks):
        lines = "".join(f"  - {check}\n" for check in checks)
        (self.folder / "trueup.yml").write_text(f"{FILES['trueup.yml']}checks:\n{lines}")
        self.commit()


@pytest.fixture
def shop(tmp_path, capsys):
    return Shop(tmp_path, capsys)


def told(incident):
    metrics = {symptom["metric"] for symptom in incident["symptoms"]}
    return incident["cause"]["kind"], incident["cause"]["asset"], metrics


def test_an_accepted_value_updates_its_checks_only_when_approved(shop):
    shop.declare("{asset: sales, type: accepted_values, column: status, values: [paid, sent]}")
    assert shop.dbt("run") == 0
    shop.sql("update raw.orders set status = 'held' where order_id = 30")
    assert shop.dbt("build") == 1
    [incident] = shop.scan()
    assert told(incident) == ("new_value", RAW, {"dbt_test", "run_skipped", "check"})

    shop.sql("update raw.orders set status = 'unseen' where order_id = 31")
    _, update = shop.trueup("accept", incident["id"])[1]["incidents"]
    [proposal] = update["proposals"]
    assert (proposal["kind"], proposal["rehearsal"]["passed"]) == ("code_change", True)
    assert proposal["diff"].count("[paid, sent, held]") == 2
    shop.git("apply", "--check", given=proposal["diff"].encode())
    shop.sql("update raw.orders set status = 'sent' where order_id = 31")
    assert [i["proposals"][0]["id"] for i in shop.scan()] == [proposal["id"]]
    assert shop.trueup("check")[0] == 1

    assert shop.trueup("approve", proposal["id"])[0] == 0
    assert [i["status"] for i in shop.scan()] == ["awaiting_merge"]
    shop.commit()
    assert shop.dbt("build") == 0
    assert shop.scan() == []


def test_dbt_failures_last_only_while_the_data_is_wrong(shop):
    # A transient failure: the source is away during one run.
    assert shop.dbt("run") == 0
    shop.sql("update raw.orders set amount = 11 where order_id = 40")
    shop.sql("alter table raw.orders rename to away")
    assert shop.dbt("run") == 1
    shop.sql("alter table raw.away rename to orders")
    [incident] = shop.scan()
    assert told(incident) == ("run_failure", SALES, {"run_error", "run_skipped"})
    assert shop.trueup("approve", incident["proposals"][0]["id"], "--wait")[0] == 0
    assert shop.sql("select amount from sales where order_id = 40") == [(11,)]
    assert shop.scan() == []
    (shop.folder / ".trueup/store.db").unlink()  # even with no memory of that rerun
    assert shop.scan() == []

    shop.sql("create table kept as from raw.orders; delete from raw.orders where order_id < 5")
    shop.sql("insert into raw.buyers values (1)")
    assert (shop.dbt("test"), shop.dbt("source", "freshness")) == (1, 1)
    causes = {(kind, asset): metrics for kind, asset, metrics in map(told, shop.scan())}
    assert causes.keys() == {("stale_source", RAW), ("duplicate_rows", "source.shop.raw.buyers")}
    assert "dbt_freshness" in causes["stale_source", RAW]
    shop.sql("insert into raw.orders from kept where order_id < 5")
    shop.sql("create or replace table raw.buyers as select distinct * from raw.buyers")
    assert shop.scan() == []


def test_suggestions_apply_and_pass(shop):
    shop.declare("{asset: sales, type: not_null, column: email}")
    shop.sql("update raw.orders set amount = null where order_id = 3")
    assert shop.dbt("run") == 0
    found = shop.trueup("suggest", "sales")[1]
    assert {(s["column"], s["test"]) for s in found["suggestions"]} == {
        *((name, "not_null") for name in ("order_id", "buyer_id", "status", "Group", "loaded_at")),
        ("order_id", "unique"),
        ("buyer_id", "relationships"),
        ("Group", "accepted_values"),
    }
    shop.git("apply", given=found["diff"].encode())
    assert shop.dbt("build") == 0


def test_checks_and_posted_numbers_open_and_close_incidents(shop):
    def change(how):
        shop.sql(f"update raw.orders set {how}; update sales set {how}")

    shop.declare("{asset: sales, type: range, column: amount, max: 16, where: buyer_id = 1}")
    shop.sql("update raw.orders set amount = 19 where order_id = 31")
    assert shop.dbt("run") == 0
    [incident] = shop.scan()
    assert told(incident) == ("unknown", RAW, {"check"})
    change("buyer_id = 2 where buyer_id = 1")
    assert [i["id"] for i in shop.scan()] == [incident["id"]]  # no data is not a pass
    change("buyer_id = 1 where order_id = 1")
    assert shop.scan() == []

    change("buyer_id = 1 where order_id = 31")
    days = shop.sql("select distinct loaded_at::date from sales order by 1")
    points = [
        {"name": "sent", "asset": "totals", "time": day, "value": 900 + n % 9 if n < 38 else 9000}
        for n, (day,) in enumerate(days)
    ]
    Client(shop.folder).post_metrics(points)
    check, posted = shop.scan()
    assert told(posted) == ("unknown", "model.shop.totals", {"posted_metric"})
    assert len(shop.trueup("accept", posted["id"])[1]["incidents"]) == 1
    [proposal] = shop.trueup("accept", check["id"])[1]["incidents"][1]["proposals"]
    assert "max: 19, where" in proposal["diff"]
    assert shop.trueup("reject", proposal["id"])[0] == 0
    assert shop.scan() == []
    assert "max: 16" in (shop.folder / "trueup.yml").read_text()
