"""Opens what a plan runs with: the reader, the writer, dbt and the orchestrators."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.dbt.write_profile import load_write_profile
from trueup.connectors.registry import open_orchestrator
from trueup.connectors.warehouses.registry import open_writer
from trueup.core.base import Progress, quiet
from trueup.core.errors import InputError, StaleError
from trueup.core.interfaces import Orchestrator
from trueup.core.plans import OrchestratorJob
from trueup.execute.ports import Ports
from trueup.workspace.connections import settings_of
from trueup.workspace.feature import feature_for
from trueup.workspace.workspace import Workspace


def ports_of(
    workspace: Workspace,
    output: Progress = quiet,
    pause: Callable[[], None] = lambda: None,
    intend: Progress = quiet,
    zone: str | None = None,
) -> Ports:
    writing = cache(lambda: replace(write_profile(workspace), zone=zone))
    return Ports(
        folder=workspace.folder,
        fingerprint=lambda: workspace.project.fingerprint(),
        reader=partial(workspace.reader, zone),
        writer=lambda: open_writer(writing()),
        runner=lambda: workspace.project.runner(writing()),
        output=output,
        orchestrator=partial(_orchestrator, workspace),
        handler=lambda step: feature_for(step.kind).step_handler(workspace, step, intend),
        differs=workspace.git.differs,
        pause=pause,
    )


def _orchestrator(workspace: Workspace, job_run: OrchestratorJob) -> Orchestrator:
    settings, request = settings_of(workspace, job_run.connection), job_run.request
    job = settings.jobs.get(request.job)
    allowed = job and (job.backfill if request.repeats else job.dbt)
    if not allowed or (settings.address, settings.target) != (
        job_run.url,
        workspace.project.profile.target,
    ):
        raise StaleError(
            f"trueup.yml no longer lets this plan run {job_run.label} at {job_run.url}."
        )
    return open_orchestrator(job_run.connection, settings)


def can_write_here(workspace: Workspace) -> bool:
    """False where plans need a write profile that this machine cannot load. It does not connect."""
    if write_folder(workspace):
        try:
            write_profile(workspace)
        except InputError:
            return False
    return True


def write_folder(workspace: Workspace) -> Path | None:
    given = os.environ.get("TRUEUP_WRITE_PROFILES_DIR") or workspace.settings.write_profiles_dir
    return workspace.folder / Path(given).expanduser() if given else None


def write_profile(workspace: Workspace) -> Profile:
    read, folder = workspace.project.profile, write_folder(workspace)
    return load_write_profile(read, folder, workspace.settings.vars) if folder else read
