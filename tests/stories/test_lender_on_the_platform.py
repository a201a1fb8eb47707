"""The lender on the dbt platform's double and the newest dbt-core. trueup's role can only read."""

import json
import os
import subprocess
import time
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import psycopg
import pytest
from notify.servers import PagerDuty
from stack.dbt_cloud_double import HOOK_SECRET, SUCCESS, DbtCloudDouble
from stack.double import SECRET
from web.servers import in_thread

from trueup.core.base import quiet, utc_now
from trueup.core.plans import Precondition
from trueup.demo import estates
from trueup.demo.databases import Postgres
from trueup.demo.history import commit_all
from trueup.execute.preconditions import holds
from trueup.worker.service import Service
from trueup.workspace.workspace import Workspace


def profile(database, password):
    output = Postgres(database.url).output() | {"password": password, "schema": "lending"}
    return json.dumps({"lender": {"target": "prod", "outputs": {"prod": output}}})


@pytest.fixture
def estate(postgres, dbt_latest_server, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", dbt_latest_server, prepend=os.pathsep)
    yesterday = utc_now().date() - timedelta(days=1)
    made = estates.create("lender", tmp_path / "estate", last_day=yesterday, postgres=postgres.url)
    made.damage()
    reader = replace(postgres, user=f"{postgres.dbname}_reader", password="only-reads")
    made.query(f"create role {reader.user} login password 'only-reads' in role pg_read_all_data")
    (made.folder / "profiles.yml").write_text(profile(reader, reader.password))
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        Postgres(reader.url).query("create schema trueup_backup")
    return made


def assert_lost_history_voids(estate, home, rerun):
    """There is no backup, and the full refresh would lose the source's oldest rows with it."""
    pins = [Precondition(**one) for one in rerun["plan"]["preconditions"] if one["sql"]]
    payments = "raw_payments.loan_payments"
    estate.query(
        f"create table public.aside as select * from {payments} order by paid_at limit 50;"
        f"delete from {payments} where payment_id in (select payment_id from public.aside)"
    )
    with home.reader() as warehouse:
        moved = [pin.subject for pin in pins if not holds(pin, warehouse)]
    assert moved and all("a full refresh" in subject for subject in moved)
    estate.query(f"insert into {payments} select * from public.aside")


def test_from_a_jobs_end_to_a_resolved_page(estate, postgres, trueup, monkeypatch):
    folder = estate.folder
    secrets = {"PLATFORM_TOKEN": SECRET, "PLATFORM_HOOK": HOOK_SECRET, "PAGER_KEY": PagerDuty.KEY}
    for name, value in (secrets | {"no_proxy": "*"}).items():
        monkeypatch.setenv(name, value)
    with (
        DbtCloudDouble(folder, profile(postgres, postgres.password)) as platform,
        closing(PagerDuty()) as pager,
    ):
        nightly = platform.add_job("Nightly", "dbt test", "dbt docs generate", cron="0 3 * * *")
        jobs = {"nightly": {"dbt": {"save_rows": False}}}
        dbt = platform.settings | {"jobs": jobs, "webhook_secret_env": "PLATFORM_HOOK"}
        trueup("init", "--yes")
        with (folder / "trueup.yml").open("a") as settings:
            settings.write(
                f"artifacts: connections.dbt\nconnections: {json.dumps({'dbt': dbt})}\n"
                f"notify: {json.dumps({'channels': {'pager': pager.channel}})}\n"
            )
        commit_all(folder, "Add trueup")

        with Workspace(folder) as home, in_thread(home) as server:
            home.as_of, platform.hook = estate.as_of, f"{server.url}/hooks/lender/dbt"

            def work():
                return [(task.kind, done) for task, done in Service([home], quiet).once()]

            assert platform.run(nightly)["status"] == SUCCESS
            assert [kind for kind, _ in work()] == ["poll", "scan"]
            assert pager.states == ["triggered"]
            checked = {one["name"]: one for one in trueup("doctor")["connections"]}
            for name in ("connection dbt", "artifacts", "write profile"):
                assert checked[name]["status"] == "ok", checked[name]
            _, manifest = home.artifacts.earlier()
            assert manifest["metadata"]["dbt_version"].startswith("1.12.")
            assert manifest["nodes"]["model.lender.int_payments_matched"]["compiled_code"]
            assert {result.status for result in home.artifacts.results()} == {"pass"}

            [incident] = trueup("incidents", status=0)["incidents"]
            cause, fix = incident["cause"], incident["proposals"][0]
            assert (cause["kind"], cause["column"]) == ("format_change", "account_ref")
            trueup("approve", fix["id"])
            commit_all(folder, fix["title"])
            as_of = ("--as-of", estate.as_of.isoformat())
            rerun = trueup("scan", *as_of, status=1)["incidents"][0]["proposals"][0]
            assert "does all the writing. No rows are saved" in rerun["detail"]
            assert [step["reversible"] for step in rerun["steps"]] == [False]

            assert_lost_history_voids(estate, home, rerun)

            # The branch moves on, and trueup is killed once it has asked for the run.
            (folder / "models/marts/fct_repayments_daily.sql").write_text("not SQL")
            commit_all(folder, "Break a model")
            subprocess.run(["git", "checkout", "-q", "HEAD~", "--", "."], cwd=folder, check=True)
            platform.slots.clear()
            approving = subprocess.Popen(["trueup", "approve", rerun["id"], "--wait"], cwd=folder)
            while not platform.reruns:
                assert approving.poll() is None
                time.sleep(0.1)
            approving.kill()
            approving.wait()
            platform.slots.set()
            monkeypatch.setenv("TRUEUP_WRITE_PROFILES_DIR", "absent")  # a worker that only reads
            done = work()
            platform.wait()
            done += work()

            assert [kind for kind, _ in done] == ["run", "poll"]  # and no scan for its own run
            [run] = platform.reruns
            assert (run["status"], run["git_sha"]) == (SUCCESS, rerun["plan"]["commit"])
            receipt = done[0][1].receipt
            assert receipt.verdict == "passed" and str(run["id"]) in receipt.model_dump_json()
            assert estate.figures() == estate.truth
            assert pager.states == ["resolved"]
        assert trueup("scan", *as_of)["incidents"] == []
        trueup("audit", "verify")
