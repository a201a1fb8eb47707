"""Reads the dbt platform's runs, with their steps and the end of a failure's log."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from trueup.connectors.dbt_cloud.client import CANCELLED, ERROR, QUEUED, SUCCESS, PlatformApi, Run
from trueup.connectors.orchestrators import LOGS_A_POLL, log_tail
from trueup.core.base import utc_now
from trueup.core.external_systems import JobRun, RunState, TaskRun

_STATES: dict[int, RunState] = {
    QUEUED: "queued",
    SUCCESS: "succeeded",
    ERROR: "failed",
    CANCELLED: "cancelled",
}
_WITH_STEPS = 5  # of the runs that succeeded, as each costs a request
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def recent(api: PlatformApi, since: datetime, hops: Mapping[int, str]) -> Iterator[JobRun]:
    """`hops` names each job by its id."""
    span = json.dumps([since.isoformat(), (utc_now() + timedelta(days=1)).isoformat()])
    latest = {run.id: run for run in (*api.under_way(), *api.runs(finished_at__range=span))}
    left = {ERROR: LOGS_A_POLL, SUCCESS: _WITH_STEPS}
    for run in sorted(latest.values(), key=lambda run: -run.id):
        if hop := hops.get(run.job_definition_id):
            left[run.status] = left.get(run.status, 0) - 1
            yield detailed(api, run, hop) if left[run.status] >= 0 else summary(api, run, hop)


def summary(api: PlatformApi, run: Run, hop: str) -> JobRun:
    return JobRun(
        hop=hop,
        id=str(run.id),
        state=_STATES.get(run.status, "running"),
        started=run.started_at,
        ended=run.finished_at if run.is_over else None,
        detail=api.safe(run.status_message or "") if run.status in (ERROR, CANCELLED) else "",
        url=run.href if (run.href or "").startswith(("https://", "http://")) else None,
        by_trueup=run.is_ours,
    )


def detailed(api: PlatformApi, run: Run, hop: str) -> JobRun:
    tasks = tuple(
        TaskRun(
            # The rest of a command may hold the values of variables.
            name=f"dbt {step.command}" if step.command else api.safe(step.name, 100),
            state=_STATES.get(step.status, "running"),
            started=step.started_at,
            ended=step.finished_at,
            log=log_tail(api, [_COLOUR.sub("", step.logs or "")]) if step.status == ERROR else "",
        )
        for step in api.steps(run)
    )
    found = summary(api, run, hop).but(tasks=tasks)
    failed = [task.name for task in tasks if task.state == "failed"]
    if found.state == "failed" and failed and not found.detail:
        return found.but(detail=f"The step `{failed[-1]}` failed.")
    return found
