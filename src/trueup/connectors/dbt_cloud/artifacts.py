"""Finds production's artifacts among the dbt platform's runs.

A job's own address for artifacts serves only its last success, and a run's only its last step.
Neither shows a failed test, so they are asked for by run and step.
"""

from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

from trueup.connectors.dbt_cloud.client import (
    BUILDING,
    ERROR,
    SUCCESS,
    Job,
    PlatformApi,
    Run,
    Step,
)
from trueup.connectors.http import ApiError
from trueup.connectors.orchestrators import parsed
from trueup.core.base import utc_now
from trueup.core.errors import InputError

_RECENT = timedelta(days=35)  # an older run's failures are no news, and a monthly job is in it
_REPORTING = BUILDING | {"test", "seed", "snapshot", "retry"}


def results(api: PlatformApi, note: Callable[[str], None]) -> Iterator[dict[str, Any]]:
    """The run_results.json and sources.json of each job's last run, and of the reruns since."""
    for name, job in api.jobs().items():
        for run in _latest(api, job):
            steps = api.steps(run)
            found = [
                *_files(api, run, steps, _REPORTING, "run_results.json"),
                *_files(api, run, steps, frozenset({"source"}), "sources.json"),
            ]
            if run.status == ERROR and not found:
                note(f"The run {run.id} of {name} in {api.name} failed and left no results.")
            yield from found


def models_built(api: PlatformApi, job: Job) -> list[str]:
    """The unique ids of those that its last regular run selected."""
    found = {
        str(result["unique_id"])
        for run in _latest(api, job)
        if not run.is_ours
        for document in _files(api, run, api.steps(run), BUILDING, "run_results.json")
        for result in document["results"]
    }
    return sorted(id for id in found if id.startswith("model."))


def manifest(api: PlatformApi) -> tuple[str, dict[str, Any]]:
    """The newest, and where it is from. The jobs that trueup.yml names come first.

    It holds the SQL of what its step selected, so a rerun's is passed over.
    """
    runs = [
        (name in api.settings.jobs, run)
        for name, job in api.jobs().items()
        for run in _latest(api, job)
        if not run.is_ours
    ]
    for _, run in sorted(runs, key=lambda one: (one[0], one[1].id), reverse=True):
        steps = api.steps(run)[::-1]
        for commands in (frozenset({"docs", "compile"}), BUILDING):
            for document in _files(api, run, steps, commands, "manifest.json"):
                return f"the manifest of run {run.id} in {api.name}", document
    raise InputError(f"No recent run in {api.name} has left a manifest. Run a job there.")


def _latest(api: PlatformApi, job: Job) -> Iterator[Run]:
    """Newest first, back to the last run that trueup did not ask for."""
    for run in api.runs(job_definition_id=job.id):
        if run.created_at < utc_now() - _RECENT:
            return
        if run.status in (SUCCESS, ERROR):
            yield run
            if not run.is_ours:
                return


def _files(
    api: PlatformApi, run: Run, steps: list[Step], commands: frozenset[str], name: str
) -> Iterator[dict[str, Any]]:
    path = f"/runs/{run.id}/artifacts/{name}"
    for step in steps:
        if step.command in commands and step.status in (SUCCESS, ERROR):
            try:
                yield parsed(api, dict[str, Any], api.whole(path, step=step.index), path)
            except ApiError as error:
                if error.status != 404:  # as when dbt could not parse the project
                    raise
