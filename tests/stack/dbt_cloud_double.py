"""The dbt platform's API v2, from its OpenAPI description and its pages on the scheduler, webhooks,
permission sets and rate limits. A run clones the repository and runs real dbt."""

import hmac
import json
import os
import shlex
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from stack.double import SECRET, Double

ACCOUNT, PROJECT, ENVIRONMENT = 11, 22, 33
QUEUED, RUNNING, SUCCESS, ERROR, CANCELLED = 1, 3, 10, 20, 30
HOOK_SECRET = "the-secret-of-the-webhook"
TOKENS = {
    SECRET: {"read", "run"},  # Job Runner
    "viewer-of-the-double": {"read"},  # Job Viewer
    "admin-of-the-double": {"read", "run", "users"},  # Account Admin
    "metadata-of-the-double": set(),
}
_TRIGGER = {
    *("cause", "git_sha", "git_branch", "schema_override", "steps_override"),
    *("generate_docs_override", "timeout_seconds_override"),
}
_BASE = f"/api/v2/accounts/{ACCOUNT}"


def now():
    return str(datetime.now(UTC))  # with a space, as the platform writes it


def envelope(data, code=200, message="Success!", **more):
    status = {"code": code, "is_success": code == 200, "user_message": message}
    return code, {"status": status | {"developer_message": ""}, "data": data, **more}


def not_found():
    return envelope(None, 404, "The requested resource was not found.")


class DbtCloudDouble(Double):
    """`profiles` is the text of the profiles.yml that its runs use, and that trueup never sees."""

    routes = {
        f"GET {_BASE}/users/": "list_users",
        f"GET {_BASE}/jobs/": "list_jobs",
        f"POST {_BASE}/jobs/*/run/": "trigger",
        f"GET {_BASE}/runs/": "list_runs",
        f"GET {_BASE}/runs/*/": "get_run",
        f"POST {_BASE}/runs/*/cancel/": "cancel",
        f"GET {_BASE}/runs/*/artifacts/*": "artifact",
    }

    def __init__(self, repository=None, profiles=""):
        super().__init__()
        self.repository, self.profiles = repository, profiles
        self.jobs, self.runs, self.artifacts = [], [], {}
        self.hook, self.deliveries = None, []
        self.slots = threading.Event()  # cleared, runs stay queued
        self.slots.set()
        self._ids, self._lock = count(100), threading.RLock()
        self._threads, self._recent = [], []
        self.settings = {
            "type": "dbt_cloud",
            "url": self.url,
            "account": ACCOUNT,
            "environment": ENVIRONMENT,
            "token_env": "PLATFORM_TOKEN",
            "target": "prod",
        }

    def close(self):
        super().close()
        for thread in self._threads:
            thread.join()

    def add_job(self, name, *steps, cron=None, **fields):
        job = {
            "id": next(self._ids),
            "account_id": ACCOUNT,
            "project_id": PROJECT,
            "environment_id": ENVIRONMENT,
            "name": name,
            "description": "",
            "job_type": "scheduled" if cron else "other",
            "execute_steps": list(steps or ["dbt build"]),
            "triggers": {"github_webhook": False, "schedule": bool(cron)},
            "schedule": {"cron": cron or "0 * * * *"},
        }
        self.jobs.append(job | fields)
        return self.jobs[-1]

    def add_run(self, job, status=QUEUED, steps=(), cause="Kicked off from UI", **trigger):
        """Only its record. `steps` are (command, status, artifacts by name)."""
        id, over = next(self._ids), status >= SUCCESS
        run = {
            "id": id,
            "account_id": ACCOUNT,
            "project_id": PROJECT,
            "environment_id": job["environment_id"],
            "job_definition_id": job["id"],
            "status": status,
            "status_message": None,
            "git_sha": trigger.get("git_sha"),
            "created_at": now(),
            "started_at": None if status == QUEUED else now(),
            "finished_at": now() if over else None,
            "href": f"{self.url}/deploy/{ACCOUNT}/projects/{PROJECT}/runs/{id}/",
            "trigger": {"cause": cause, "job_definition_id": job["id"], **trigger},
            "run_steps": [],
        }
        for command, state, files in steps:
            self._add_step(run, f"Invoke dbt with `{command}`", state, files=files)
        self.runs.append(run)
        return run

    def start(self, job, **trigger):
        with self._lock:
            run = self.add_run(job, **trigger)
            self._threads.append(threading.Thread(target=self._see_through, args=(job, run)))
            self._threads[-1].start()
        return run

    def run(self, job):
        """As its schedule does, and to the end."""
        run = self.start(job, cause="Scheduled")
        self.wait()
        return run

    def wait(self):
        for thread in self._threads:
            thread.join()

    @property
    def reruns(self):
        return [run for run in self.runs if "steps_override" in run["trigger"]]

    def deliver(self, run, event="job.run.completed", secret=HOOK_SECRET):
        ids = {"jobId": "job_definition_id", "runId": "id", "environmentId": "environment_id"}
        data = {name: str(run[key]) for name, key in ids.items()} | {"runReason": ""}
        body = json.dumps({"accountId": ACCOUNT, "eventType": event, "data": data}).encode()
        signed = {"Authorization": hmac.new(secret.encode(), body, "sha256").hexdigest()}
        with build_opener(ProxyHandler({})).open(Request(self.hook, body, signed)) as answer:
            self.deliveries.append(json.load(answer))
        return self.deliveries[-1]

    def refusal(self, request):
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme not in ("Token", "Bearer") or token not in TOKENS:
            return envelope(None, 401, "Invalid token.")
        self._recent = [at for at in (*self._recent, time.time()) if at > time.time() - 60]
        if len(self._recent) > 5000:
            return *envelope(None, 429, "Too many requests."), {"Retry-After": "300"}
        right = "users" if "/users/" in request.path else "read"
        if ("run" if request.method == "POST" else right) not in TOKENS[token]:
            return envelope(None, 403, "You do not have permission to perform this action.")
        return None

    def list_users(self, request):
        return self._page(request, [])

    def list_jobs(self, request):
        return self._page(request, self.jobs, "environment_id")

    def list_runs(self, request):
        runs = [self._shown(request, run, ["trigger"]) for run in self.runs]
        if span := request.param("finished_at__range"):
            low, high = map(datetime.fromisoformat, json.loads(span))
            ended = (run for run in runs if run["finished_at"])
            runs = [r for r in ended if low <= datetime.fromisoformat(r["finished_at"]) <= high]
        return self._page(request, runs, "environment_id", "job_definition_id", "status")

    def get_run(self, request, id):
        run = self._find(self.runs, id)
        return envelope(self._shown(request, run, ["trigger", "run_steps"])) if run else not_found()

    def trigger(self, request, id):
        if not (job := self._find(self.jobs, id)):
            return not_found()
        given = request.json
        assert given.keys() <= _TRIGGER
        steps = given.get("steps_override", [])
        if not given.get("cause") or not all(step.startswith("dbt ") for step in steps):
            return envelope(None, 400, "The request was invalid.")
        return envelope(self._shown(request, self.start(job, **given), []))

    def cancel(self, request, id):
        if not (run := self._find(self.runs, id)):
            return not_found()
        with self._lock:
            if run["status"] >= SUCCESS:
                return envelope(None, 400, "This run has already finished.")
            run["cancelling"] = True
            if run["status"] == QUEUED:
                run.update(status=CANCELLED, finished_at=now())
        return envelope(self._shown(request, run, []))

    def artifact(self, request, id, name):
        if not (run := self._find(self.runs, id)) or run["status"] < SUCCESS:
            return not_found()
        step = int(request.param("step", len(run["run_steps"])))
        found = self.artifacts.get((run["id"], step, name))
        return not_found() if found is None else (200, found)

    def _find(self, records, id):
        return next((record for record in records if str(record["id"]) == id), None)

    def _shown(self, request, run, related):
        asked = set(request.param("include_related", "").split(",")) & set(related)
        with self._lock:
            whole = {key: value for key, value in run.items() if key != "cancelling"}
        return whole | {"trigger": None, "run_steps": []} | {key: whole[key] for key in asked}

    def _page(self, request, records, *filters):
        offset, limit = int(request.param("offset", 0)), int(request.param("limit", 100))
        if limit > 100:
            return envelope(None, 400, "The limit must be at most 100.")
        asked = {key: int(request.param(key)) for key in filters if request.param(key)}
        order = request.param("order_by", "id")
        found = [record for record in records if asked.items() <= record.items()]
        found.sort(key=lambda record: record[order.lstrip("-")], reverse=order[0] == "-")
        page = found[offset : offset + limit]
        counts = {"count": len(page), "total_count": len(found)}
        return envelope(page, extra={"filters": asked, "order_by": order, "pagination": counts})

    def _add_step(self, run, name, status, logs="", files=None, began=None):
        index = len(run["run_steps"]) + 1
        times = {"started_at": began or now(), "finished_at": now()}
        step = {"run_id": run["id"], "index": index, "name": name, "status": status, "logs": logs}
        run["run_steps"].append(step | times)
        self.artifacts |= {(run["id"], index, name): one for name, one in (files or {}).items()}

    def _its_turn(self, run):
        """The runs of one job go one after another."""
        same = (one for one in self.runs if one["job_definition_id"] == run["job_definition_id"])
        return self.slots.is_set() and next(one for one in same if one["status"] < SUCCESS) is run

    def _see_through(self, job, run):
        while run["status"] != RUNNING:
            with self._lock:
                if run["status"] == CANCELLED:
                    return
                if self._its_turn(run):
                    run.update(status=RUNNING, started_at=now())
            if self.closing.wait(0.01):
                return
        with tempfile.TemporaryDirectory() as folder:
            status = self._execute(job, run, Path(folder))
        with self._lock:
            run.update(status=status, finished_at=now())
        if self.hook and status != CANCELLED:
            for event in (*["job.run.errored"] * (status == ERROR), "job.run.completed"):
                self.deliver(run, event)

    def _execute(self, job, run, home):
        trigger, project = run["trigger"], home / "project"
        try:
            git = ["git", "clone", "-q", "--no-local", self.repository, project]
            subprocess.run(git, check=True, capture_output=True)
            git = ["git", "-C", project, "checkout", "-q", trigger.get("git_sha", "HEAD")]
            subprocess.run(git, check=True, capture_output=True)
        except subprocess.CalledProcessError as error:
            self._add_step(run, "Clone git repository", ERROR, error.stderr.decode())
            return ERROR
        head = subprocess.check_output(["git", "-C", project, "rev-parse", "HEAD"], text=True)
        run["git_sha"] = head.strip()
        (home / "profiles.yml").write_text(self.profiles)
        for name in ("Clone git repository", "Create profile", "Invoke dbt with `dbt deps`"):
            self._add_step(run, name, SUCCESS)
        deadline = time.monotonic() + (trigger.get("timeout_seconds_override") or 86400)
        for command in trigger.get("steps_override") or job["execute_steps"]:
            began = now()
            status, logs = self._dbt(command, run, project, deadline)
            files = {file.name: file.read_bytes() for file in project.glob("target/*.json")}
            self._add_step(run, f"Invoke dbt with `{command}`", status, logs, files, began)
            if status != SUCCESS:
                return status
        return SUCCESS

    def _dbt(self, command, run, project, deadline):
        env = {name: value for name, value in os.environ.items() if not name.startswith("DBT_")}
        env |= {"DBT_PROFILES_DIR": str(project.parent), "DO_NOT_TRACK": "1"}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(shlex.split(command), cwd=project, env=env, **streams) as dbt:
            while not (run.get("cancelling") or self.closing.is_set()):
                with suppress(subprocess.TimeoutExpired):
                    logs = dbt.communicate(timeout=0.05)[0]
                    return ERROR if dbt.returncode else SUCCESS, logs
                if time.monotonic() > deadline:
                    run["status_message"] = "The run timed out."
                    break
            dbt.kill()
        return CANCELLED, ""


def results(which="build", **statuses):
    """A step's run_results.json, for a run that is only a record. A test's name starts `test_`."""
    found = [
        {"unique_id": f"{'test' if name[:5] == 'test_' else 'model'}.shop.{name}", "status": status}
        for name, status in statuses.items()
    ]
    metadata = {"generated_at": datetime.now(UTC).isoformat()}
    return {"run_results.json": {"metadata": metadata, "args": {"which": which}, "results": found}}
