"""Handing a plan's dbt runs to the job that trueup.yml names for them."""

from collections.abc import Sequence

from trueup.core.external_systems import ExternalActivity, Job, JobRequest
from trueup.core.plans import DbtRun, OrchestratorJob, SaveRows, Step
from trueup.graph.graph import Graph
from trueup.graph.selectors import select
from trueup.measure.wording import listed, short


class NoJobError(Exception):
    """The project has its dbt runs orchestrated, and no one job may build these models."""


def dbt_job(graph: Graph, around: ExternalActivity, models: Sequence[str]) -> Job | None:
    """None where no job builds any of them, and dbt runs on this machine."""
    holds = [
        (job, select(graph, job.settings.dbt.models))
        for job in around.jobs.values()
        if job.settings.dbt
    ]
    whole = next((job for job, held in holds if held >= set(models)), None)
    if not whole and any(held & set(models) for _, held in holds):
        raise NoJobError(f"no one job in trueup.yml may build {listed(map(short, models))}")
    return whole


def through(job: Job, step: DbtRun, commit: str | None) -> DbtRun:
    dbt = job.settings.dbt
    assert dbt
    parameters = dbt.asking(" ".join(step.selectors), step.full_refresh, commit)
    if job.takes_assets:
        parameters["trueup_assets"] = list(step.assets)
    if job.variables:
        parameters["vars"] = job.variables
    request = JobRequest(job=job.name, parameters=parameters)
    # A job that is told the commit checks it out, whichever one it had before.
    return step.but(through=job_run(job, request).but(commit=None if dbt.commit else commit))


def left_to_the_job(job: Job, steps: list[Step]) -> tuple[list[Step], str]:
    """The steps to take, and a sentence on whose credentials they need.

    Backups are left out if trueup.yml says so and nothing else would have trueup write.
    """
    assert job.settings.dbt
    runs = [step for step in steps if isinstance(step, DbtRun)]
    needs = ["load a seed"] * any(run.seed for run in runs)
    needs += ["fix single rows"] * any(run.fix for run in runs)
    needs += ["do a full refresh"] * any(run.full_refresh and not run.through for run in runs)
    saves = any(isinstance(step, SaveRows) for step in steps)
    if needs or (saves and job.settings.dbt.save_rows):
        purposes = listed([*["save rows"] * saves, *needs])
        return steps, f"trueup needs write credentials of its own to {purposes}."
    alone = f"{job.name} in {job.connection} does all the writing"
    unsaved = ". No rows are saved, so it cannot be undone" * saves
    return [run.but(foreign_rows={}) for run in runs], f"{alone}{unsaved}."


def job_run(job: Job, request: JobRequest) -> OrchestratorJob:
    return OrchestratorJob(
        connection=job.connection, url=job.url, request=request, patience=job.patience
    )
