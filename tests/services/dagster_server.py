"""A throwaway Dagster on loopback: two code servers, the webserver and the daemon."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx
import yaml
from services.install import free_port, python_packages
from services.processes import started

JOBS = Path(__file__).parents[1] / "stack" / "jobs"
LOCATIONS = {"loads": "dagster_jobs.py", "shop": "dagster_models.py"}
# As docs/connectors.md advises: a twin waits for as long as the first run lasts.
ONE_A_KEY = {"key": "trueup/key", "value": {"applyLimitPerUniqueValue": True}, "limit": 1}
INSTANCE = {
    "telemetry": {"enabled": False},
    "run_queue": {"dequeue_interval_seconds": 1, "tag_concurrency_limits": [ONE_A_KEY]},
    "run_retries": {"enabled": True},
}


def install():
    # dagster-dbt pins Dagster, and trails its releases.
    dagster = ("dagster==1.13.27", "dagster-webserver==1.13.27", "dagster-dbt==0.29.27")
    return python_packages("dagster", *dagster, "dbt-core==1.11.16", "dbt-duckdb==1.12.0")


@dataclass(frozen=True)
class Server:
    url: str
    home: Path  # the jobs write their `notes` here, and dbt its `shop.duckdb`

    def call(self, query, **variables):
        body = {"query": query, "variables": variables}
        return httpx.post(f"{self.url}/graphql", json=body, timeout=120).json()["data"]

    @cache  # noqa: B019
    def partition_run(self):
        """The id of a run as its schedule would make it, of the day on which the clocks change."""
        home = {"repositoryLocationName": "loads", "repositoryName": "__repository__"}
        tags = {"dagster/partition": "2024-03-30", "dagster/max_retries": "2"}
        params = {
            "selector": home | {"jobName": "load_orders"},
            "executionMetadata": {"tags": [{"key": k, "value": v} for k, v in tags.items()]},
        }
        query = """mutation ($params: ExecutionParams!) {
          launchRun(executionParams: $params) { ... on LaunchRunSuccess { run { runId } } } }"""
        return self.call(query, params=params)["launchRun"]["run"]["runId"]

    def dequeues(self):
        query = """{ instance { daemonHealth {
          daemonStatus(daemonType: "QUEUED_RUN_COORDINATOR") { healthy } } } }"""
        return self.call(query)["instance"]["daemonHealth"]["daemonStatus"]["healthy"]


@contextmanager
def running_server():
    programs, port = install() / "bin", free_port()
    ports = {name: free_port() for name in LOCATIONS}
    with ExitStack() as stack:
        folder = tempfile.TemporaryDirectory(prefix="trueup-dagster-", ignore_cleanup_errors=True)
        home = Path(stack.enter_context(folder))
        server = Server(f"http://127.0.0.1:{port}", home)
        workspace = [
            {"grpc_server": {"host": "127.0.0.1", "port": at, "location_name": name}}
            for name, at in ports.items()
        ]
        (home / "dagster.yaml").write_text(yaml.safe_dump(INSTANCE))
        (home / "workspace.yaml").write_text(yaml.safe_dump({"load_from": workspace}))
        shutil.copytree(JOBS / "shop", home / "shop")
        env = os.environ | {
            "DAGSTER_HOME": str(home),
            "DAGSTER_EVENT_LOG_CONSUMER_DAEMON_INTERVAL_SECONDS": "1",
            "DO_NOT_TRACK": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        }

        def start(name, program, *arguments, ready=None):
            log, command = home / f"{name}.log", [programs / program, *map(str, arguments)]
            ready = ready or (lambda: "Started Dagster code server" in log.read_text())
            stack.enter_context(started(command, log, ready, env=env, cwd=home))

        def serve(name):
            address = ("-h", "127.0.0.1", "-p", ports[name])
            start(name, "dagster", "api", "grpc", *address, "-f", JOBS / LOCATIONS[name])

        with subprocess.Popen([programs / "dbt", "-q", "parse"], cwd=home / "shop", env=env):
            serve("loads")
        serve("shop")
        start("daemon", "dagster-daemon", "run", ready=lambda: True)
        start("web", "dagster-webserver", "-h", "127.0.0.1", "-p", port, ready=server.dequeues)
        yield server


if __name__ == "__main__":
    install()
