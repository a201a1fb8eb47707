"""What is the dbt platform's own. No dbt runs here: runs stay queued, or are only records."""

import json
from contextlib import closing
from datetime import timedelta
from urllib.error import HTTPError

import pytest
from control.conftest import shop, trueup  # noqa: F401
from control.shop import ASSET, OWNER, SAVE
from stack.dbt_cloud_double import (
    CANCELLED,
    ERROR,
    HOOK_SECRET,
    QUEUED,
    RUNNING,
    SUCCESS,
    DbtCloudDouble,
    results,
)
from stack.double import SECRET
from web.servers import in_thread

from trueup.connectors.registry import open_orchestrator
from trueup.core.base import quiet, utc_now
from trueup.core.connection_settings import ConnectionSettings
from trueup.core.errors import RefusedError
from trueup.core.external_systems import Job, JobRequest
from trueup.core.plans import DbtRun, OrchestratorJob
from trueup.execute import orchestrated_steps
from trueup.repair.orchestrated_runs import left_to_the_job
from trueup.tasks.attempt import Attempt
from trueup.worker.polling import Watch

COMMIT = "c0ffee" * 6 + "abcd"
REQUEST = JobRequest(
    job="nightly", parameters={"select": "sales", "commit": COMMIT, "trueup_assets": [ASSET]}
)
JOBS = {"nightly": {"dbt": {}}}


@pytest.fixture
def double(monkeypatch):
    monkeypatch.setenv("PLATFORM_TOKEN", SECRET)
    monkeypatch.setenv("PLATFORM_HOOK", HOOK_SECRET)
    with DbtCloudDouble() as made:
        made.slots.clear()
        made.nightly = made.add_job("Nightly")
        yield made


@pytest.fixture
def platform(double):
    settings = ConnectionSettings(**double.settings, jobs=JOBS)
    with closing(open_orchestrator("dbt", settings)) as opened:
        yield opened


@pytest.fixture
def project(shop, double):  # noqa: F811
    def configure(**changes):
        dbt = double.settings | {"jobs": JOBS, "webhook_secret_env": "PLATFORM_HOOK"} | changes
        settings = {"domains": {"all": {"owners": [OWNER]}}, "artifacts": "connections.dbt"}
        (shop.folder / "trueup.yml").write_text(
            json.dumps(settings | {"connections": {"dbt": dbt}})
        )

    configure()
    shop.connect = configure
    return shop


def end(run, status=SUCCESS, **changes):
    run.update(status=status, finished_at=str(utc_now()), **changes)


def tasks(project):
    with project.open() as workspace, workspace.store.reading() as tx:
        return [(task.kind, task.status) for task in tx.tasks()]


def test_a_rerun_is_one_command_at_the_rehearsed_commit(double, platform):
    double.nightly["execute_steps"] = ["dbt seed", "dbt --fail-fast build --vars='{day: 1}'"]
    assert "--vars" in platform.readiness(REQUEST).obstacle
    more = {"select": "a b", "full_refresh": True, "vars": {"day": 1, "who": "it's"}}
    request = REQUEST.but(parameters=REQUEST.parameters | more)
    platform.queue("key", request)
    [run] = double.reruns
    assert run["trigger"]["git_sha"] == COMMIT
    assert run["trigger"]["steps_override"] == [
        """dbt run --select a b --full-refresh --vars '{"day": 1, "who": "it'"'"'s"}'"""
    ]
    end(run, git_sha="0" * 40)
    assert "not at c0ffeec0" in platform.progress("key", request).detail
    with pytest.raises(RefusedError, match="another request"):
        platform.queue("key", REQUEST)


@pytest.mark.parametrize("late", [QUEUED, SUCCESS])
def test_a_request_that_comes_after_its_repeat_is_cancelled_or_told_of(double, platform, late):
    platform.queue("key", REQUEST)
    [first] = double.reruns
    second = double.add_run(double.nightly, late, **first["trigger"])
    assert platform.progress("key", REQUEST).state == "running"
    assert (first["status"], second["status"]) == (QUEUED, CANCELLED if late == QUEUED else late)
    end(first)
    found = platform.progress("key", REQUEST)
    assert (found.state, "ran again" in found.detail) == ("done", late == SUCCESS)


def test_a_run_is_found_behind_many_others_and_older_ones_are_not_searched(double, platform):
    for _ in range(400):
        double.add_run(double.nightly, SUCCESS)["created_at"] = str(utc_now() - timedelta(days=1))
    request = REQUEST.but(not_before=utc_now())
    platform.queue("key", request)
    for _ in range(150):
        double.add_run(double.nightly, SUCCESS)
    double.nightly["name"] = "Renamed"
    double.requests.clear()
    platform.queue("key", request)
    assert (len(double.reruns), len(double.requests)) == (1, 2)


def test_only_a_run_that_may_build_the_same_models_is_in_the_way(double, platform):
    for name, model in (("Other", "costs"), ("Hourly", "sales")):
        assert not platform.readiness(REQUEST).busy
        job = double.add_job(name)
        double.add_run(job, SUCCESS, [("dbt run", SUCCESS, results(**{model: "success"}))])
        double.add_run(job, RUNNING)
    assert "of hourly is running" in platform.readiness(REQUEST).busy


@pytest.mark.parametrize(
    ("token", "jobs", "lacks", "excess"),
    [
        (SECRET, JOBS, "", ""),
        ("viewer-of-the-double", {}, "", ""),
        ("viewer-of-the-double", JOBS, "Job Runner", ""),
        ("admin-of-the-double", {}, "", "Job Viewer"),
    ],
)
def test_the_tokens_rights_are_checked(double, monkeypatch, token, jobs, lacks, excess):
    monkeypatch.setenv("PLATFORM_TOKEN", token)
    with closing(open_orchestrator("dbt", ConnectionSettings(**double.settings, jobs=jobs))) as it:
        access = it.check()
    for word, found in ((lacks, access.lacks), (excess, access.excess)):
        assert [word in sentence for sentence in found] == [True] * bool(word)
    assert not double.runs


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"environment": None}, "needs its `environment`"),
        ({"jobs": {"nightly": {"backfill": True}}}, "no backfills"),
        ({"jobs": {"nightly": {"dbt": {"parameters": {"a": 1}}}}}, "no parameters"),
    ],
)
def test_a_mistaken_connection_is_refused(project, trueup, change, said):  # noqa: F811
    project.connect(**change)
    assert said in trueup("poll", 2)["error"]


def test_a_runs_artifacts_can_be_read_by_url_with_a_token(double, project):
    run = double.add_run(double.nightly, ERROR, [("dbt run", ERROR, results(sales="error"))])
    url = f"{double.url}/api/v2/accounts/{run['account_id']}/runs/{run['id']}/artifacts"
    file = project.folder / "trueup.yml"
    artifacts = {"url": url, "token_env": "PLATFORM_TOKEN"}
    file.write_text(json.dumps(json.loads(file.read_text()) | {"artifacts": artifacts}))
    with project.open() as workspace:
        assert [one.status for one in workspace.artifacts.results()] == ["error"]
        assert not workspace.artifacts.notes


def test_each_nodes_latest_result_is_read_from_any_job_and_step(double, project):
    def statuses():
        with project.open() as workspace:
            found = workspace.artifacts.results()
            return {one.node.split(".")[-1]: one.status for one in found}, workspace.artifacts.notes

    failing = results(sales="error", costs="success", test_unique="fail")
    compiled = results("generate", sales="success", test_unique="success")
    steps = [("dbt build", ERROR, failing), ("dbt docs generate", SUCCESS, compiled)]
    double.add_run(double.nightly, ERROR, steps)
    elsewhere = [("dbt build", SUCCESS, results(test_unique="pass"))]
    double.add_run(double.nightly, SUCCESS, elsewhere, schema_override="scratch")
    expected = {"sales": "error", "costs": "success", "test_unique": "fail"}
    assert statuses() == (expected, [])
    mended = [("dbt run", SUCCESS, results("run", sales="success"))]
    double.add_run(double.nightly, SUCCESS, mended, cause="trueup EXE-1")
    double.add_run(double.add_job("Hourly"), ERROR, [("dbt run", ERROR, {})])
    found, [note] = statuses()
    assert found == expected | {"sales": "success"} and "hourly in dbt failed" in note
    project.connect(target="dev")
    assert statuses() == ({}, [])


@pytest.mark.parametrize("how", ["times out", "is cancelled", "is moved"])
def test_a_plan_that_stops_waiting_cancels_its_run(double, project, trueup, monkeypatch, how):  # noqa: F811
    def cancel(_):
        with project.open() as workspace, workspace.store.transaction() as tx:
            tx.save_task(tx.tasks()[-1].but(cancelled_by=OWNER))

    monkeypatch.setattr(orchestrated_steps.time, "sleep", cancel)
    address = ConnectionSettings(**double.settings).address
    patience = 0 if how == "times out" else 60
    job = OrchestratorJob(connection="dbt", url=address, request=REQUEST, patience=patience)
    step = DbtRun(assets=(ASSET,), selectors=("sales",), through=job)
    id = project.propose(plan=project.plan(steps=(step,)))
    monkeypatch.setenv("TRUEUP_WRITE_PROFILES_DIR", "absent")
    if how == "is moved":
        project.connect(environment=1)
        assert "no longer lets this plan" in trueup(f"approve {id} --wait", 1)["error"]
        assert not double.runs
        return
    receipt = trueup(f"approve {id} --wait", 1)["receipt"]
    assert receipt["verdict"] == "failed" and "of nightly was cancelled" in receipt["reason"]
    assert [run["status"] for run in double.runs] == [CANCELLED]


def test_backups_stay_unless_the_job_does_all_the_writing(double):
    def left(*runs, save_rows=False):
        jobs = {"nightly": {"dbt": {"save_rows": save_rows}}}
        settings = ConnectionSettings(**double.settings, jobs=jobs).jobs["nightly"]
        job = Job("", "nightly", "dbt", "", settings, takes_assets=True, patience=1)
        steps, said = left_to_the_job(job, [SAVE, *runs])
        return SAVE in steps, said

    here = DbtRun(assets=(ASSET,), selectors=("sales",))
    there = here.but(through=OrchestratorJob(connection="dbt", url="", request=REQUEST, patience=1))
    needs = "trueup needs write credentials of its own to save rows"
    assert left(there, save_rows=True) == (True, f"{needs}.")
    assert left(here.but(seed=True), there) == (True, f"{needs} and load a seed.")
    saved, said = left(there)
    assert not saved and "cannot be undone" in said


def test_a_poll_queues_one_scan_for_a_run_and_none_for_a_rerun(double, project):
    def poll():
        watch = Watch(quiet)
        with project.open() as workspace:
            watch.start_round(workspace)
            watch.wait()
        return tasks(project)

    project.connect(poll_every=0.001)
    double.add_run(double.nightly, SUCCESS, cause="trueup EXE-1")
    run = double.add_run(double.nightly, RUNNING)
    assert poll() == []
    end(run, ERROR)
    assert poll() == poll() == [("scan", "queued")]
    with project.open() as workspace, workspace.store.transaction() as tx:
        tx.save_task(tx.tasks()[0].but(status="failed"))
    assert poll() == [("scan", "failed")]
    double.add_run(double.nightly, SUCCESS)
    project.connect(poll_every=0.001, scan_after_runs=False)
    assert poll() == [("scan", "failed")]


def test_a_signed_webhook_only_says_where_to_look(double, project):
    with project.open() as workspace, in_thread(workspace) as server:
        double.hook = f"{server.url}/hooks/shop/dbt"
        run = double.add_run(double.nightly, RUNNING)
        with pytest.raises(HTTPError, match="403"):
            double.deliver(run, secret="another")
        assert double.deliver(run, "job.run.started")["task"] is None
        assert double.deliver(run | {"environment_id": 1})["task"] is None
        with pytest.raises(HTTPError, match=r"400|422"):
            double.deliver(run | {"id": "seven"})
        task = double.deliver(run)["task"]
        assert double.deliver(run) == {"outcome": "Delivered before.", "task": task}
        assert Attempt(workspace, task).job().outcome == "No run calls for a scan."
        Attempt(workspace, double.deliver(double.add_run(double.nightly, SUCCESS))["task"]).job()
    assert tasks(project) == [("poll", "succeeded"), ("poll", "succeeded"), ("scan", "queued")]
