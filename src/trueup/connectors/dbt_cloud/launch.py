"""Triggering runs. The API has no idempotency key, so a run's cause carries trueup's.

A trigger is sent only when no run has that cause. One that was held up on its way can still arrive
after its repeat. The platform runs a job's runs one after another, so the later of the two waits,
and is cancelled.
"""

import json
import math
import shlex
from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise
from typing import Any

from trueup.connectors.dbt_cloud import client
from trueup.connectors.dbt_cloud.artifacts import models_built
from trueup.connectors.dbt_cloud.client import (
    BUILDING,
    CAUSE,
    ERROR,
    QUEUED,
    STARTING,
    SUCCESS,
    Job,
    PlatformApi,
    Record,
    Run,
    subcommand,
    words_of,
)
from trueup.connectors.dbt_cloud.runs import detailed, summary
from trueup.connectors.http import ApiError
from trueup.connectors.orchestrators import mark, progress_of
from trueup.core.errors import RefusedError, suggest
from trueup.core.external_systems import JobProgress, JobRequest, Readiness
from trueup.core.yaml_files import NOT_YAML, parser

_CLOCK_SKEW = timedelta(hours=1)


def readiness(api: PlatformApi, request: JobRequest) -> Readiness:
    jobs = api.jobs()
    try:
        _body(api, _job(api, jobs, request.job), request)
    except RefusedError as refusal:
        return Readiness(obstacle=str(refusal))
    return Readiness(busy=next(_in_the_way(api, jobs, request), ""))


def queue(api: PlatformApi, key: str, request: JobRequest) -> None:
    if _queued(api, key, request):
        return
    job = _job(api, api.jobs(), request.job)
    body = _body(api, job, request) | {"cause": _cause(key, request)}
    try:
        api.ask(Record, f"/jobs/{job.id}/run/", body)
    except ApiError as error:
        if error.status not in (400, 403, 404, 409, 422):
            raise
        status = error.body.get("status") if isinstance(error.body, dict) else None
        said = status.get("user_message") or "" if isinstance(status, dict) else ""
        raise RefusedError(f"{error} {api.safe(said)}".strip()) from None


def progress(api: PlatformApi, key: str, request: JobRequest) -> JobProgress:
    if not (runs := _queued(api, key, request)):
        return JobProgress(state="never_started")
    first, *repeats = runs
    for run in repeats:
        if run.status in (QUEUED, STARTING):
            _cancel(api, run)
    if not all(run.is_over for run in runs):
        return JobProgress(state="running", runs=(summary(api, first, request.job),))
    ran = [first, *(run for run in repeats if run.status in (SUCCESS, ERROR))]
    read = detailed if any(run.status == ERROR for run in ran) else summary
    found = progress_of([read(api, run, request.job) for run in ran], 1)
    if found.state == "done" and first.git_sha != (commit := request.parameters.get("commit")):
        at = api.fact(first.git_sha or "unknown", 8)
        return found.but(
            state="failed",
            detail=f"The run {first.id} was at the commit {at}, and not at {str(commit)[:8]}.",
        )
    if found.state == "done" and len(ran) > 1:
        return found.but(detail="A request that had seemed lost came late, so it ran again.")
    return found


def stop(api: PlatformApi, key: str, request: JobRequest) -> None:
    for run in _queued(api, key, request):
        if not run.is_over:
            _cancel(api, run)


def _cancel(api: PlatformApi, run: Run) -> None:
    try:
        api.ask(Record, f"/runs/{run.id}/cancel/", {})
    except ApiError:
        # It may have ended meanwhile.
        if not api.ask(Run, f"/runs/{run.id}/", include_related="trigger").is_over:
            raise


def _cause(key: str, request: JobRequest) -> str:
    return f"{CAUSE}{key} ({mark(request)[:12]})"


def _queued(api: PlatformApi, key: str, request: JobRequest) -> list[Run]:
    """Oldest first. Every job's runs are searched, since a job can be renamed meanwhile."""
    found, oldest = [], request.not_before and request.not_before - _CLOCK_SKEW
    for number, run in enumerate(api.runs()):
        if oldest and number >= client.PAGE - 1 and run.created_at < oldest:
            break
        if run.trigger.cause.startswith(f"{CAUSE}{key} "):
            if run.trigger.cause != _cause(key, request):
                raise RefusedError(f"{api.name} has another request under {key}. Make a new plan.")
            found.append(run)
    return sorted(found, key=lambda run: run.id)


def _job(api: PlatformApi, jobs: dict[str, Job], name: str) -> Job:
    if name not in jobs:
        hint = suggest(name, jobs) or " Name it as `trueup poll --list` does."
        raise RefusedError(f"{api.name} has no job {name} in this environment.{hint}")
    return jobs[name]


def _in_the_way(api: PlatformApi, jobs: dict[str, Job], request: JobRequest) -> Iterator[str]:
    """Runs of the same job, and of any other that is not known to leave these models alone."""
    wanted = request.parameters.get("trueup_assets")
    running = {run.job_definition_id: run for run in api.under_way()}
    for name, job in jobs.items():
        if run := running.get(job.id):
            built = models_built(api, job) if name != request.job and wanted else []
            if not built or not isinstance(wanted, list) or any(id in wanted for id in built):
                yield f"The run {run.id} of {name} is {summary(api, run, name).state}."


def _body(api: PlatformApi, job: Job, request: JobRequest) -> dict[str, Any]:
    """Raises RefusedError unless it would run what was rehearsed."""
    if request.repeats:
        raise RefusedError(f"trueup repeats no run in {api.name}, such as {request.repeats[0].id}.")
    given = request.parameters
    selectors, variables = str(given.get("select") or "").split(), given.get("vars") or {}
    if not selectors:
        raise RefusedError(f"{request.job} was asked for no model. Make a new plan.")
    if not given.get("commit"):
        raise RefusedError(
            f"A run of {request.job} needs a commit. Scan in a git checkout of the project."
        )
    _require_variables(job, request.job, variables)
    words = ["dbt", "run", "--select", *selectors]
    words += ["--full-refresh"] * bool(given.get("full_refresh"))
    words += ["--vars", json.dumps(variables, sort_keys=True)] if variables else []
    return {
        "git_sha": given["commit"],
        "steps_override": [shlex.join(words)],
        "generate_docs_override": False,
        "timeout_seconds_override": math.ceil(api.settings.run_timeout),  # even if trueup dies
    }


def _require_variables(job: Job, name: str, ours: Any) -> None:
    """A rerun replaces the job's commands, and their `--vars` with them."""
    steps = [_variables(step) for step in job.execute_steps if subcommand(step) in BUILDING]
    if steps and not any(step is not None and step.items() <= ours.items() for step in steps):
        raise RefusedError(
            f"{name} runs dbt with `--vars` that trueup does not rehearse with. Give the same as "
            "`vars` in trueup.yml."
        )


def _variables(command: str) -> dict[str, Any] | None:
    """None if they cannot be read."""
    words = [
        part
        for word in words_of(command)
        for part in (word.split("=", 1) if word.startswith("--vars=") else [word])
    ]
    text = next((value for flag, value in pairwise(words) if flag == "--vars"), "{}")
    try:
        found = parser(dates_as_text=True).load(text)
    except NOT_YAML:
        return None
    return found if isinstance(found, dict) else None
