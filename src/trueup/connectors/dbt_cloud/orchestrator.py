"""The dbt platform as an orchestrator. A hop is a job of the connection's environment."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from trueup.connectors.dbt_cloud import launch
from trueup.connectors.dbt_cloud.artifacts import models_built
from trueup.connectors.dbt_cloud.client import Job, PlatformApi
from trueup.connectors.dbt_cloud.runs import recent
from trueup.connectors.http import ApiError, each
from trueup.connectors.orchestrators import next_by_cron
from trueup.core.base import utc_now
from trueup.core.connection_settings import ConnectionSettings
from trueup.core.external_systems import Access, Hop, JobProgress, JobRequest, JobRun, Readiness


class DbtCloud:
    def __init__(self, name: str, settings: ConnectionSettings) -> None:
        self._api = PlatformApi(name, settings)

    def close(self) -> None:
        self._api.close()

    def check(self) -> Access:
        api, lacks, excess = self._api, [], []
        where: dict[str, Any] = {"environment_id": api.settings.environment, "limit": 1}
        if self._is_forbidden("/jobs/", **where) or self._is_forbidden("/runs/", **where):
            lacks.append("It may not read jobs and runs. Give its token the Job Viewer set.")
        elif not api.jobs():
            lacks.append(
                f"It sees no job in the environment {api.settings.environment}. Check that "
                "number, and give its token that project."
            )
        # No job has this id, so nothing runs.
        if api.settings.runs_jobs and self._is_forbidden("/jobs/0/run/", {}, fine=(400, 404)):
            lacks.append("It may not run jobs. Give its token the Job Runner set.")
        if not self._is_forbidden("/users/", limit=1):
            least = "Job Runner" if api.settings.runs_jobs else "Job Viewer"
            excess.append(f"Its token can list the account's users. The {least} set is enough.")
        return Access(version="dbt_cloud API v2", lacks=tuple(lacks), excess=tuple(excess))

    def hops(self) -> Iterator[Hop]:
        return each(self._api.name, self._api.jobs().items(), lambda job: [self._hop(*job)])

    def activity(self, since: datetime) -> Iterator[JobRun]:
        names = {job.id: name for name, job in self._api.jobs().items()}
        yield from recent(self._api, since, names)

    def readiness(self, request: JobRequest) -> Readiness:
        self._api.renew()
        return launch.readiness(self._api, request)

    def queue(self, key: str, request: JobRequest) -> None:
        self._api.renew()
        launch.queue(self._api, key, request)

    def progress(self, key: str, request: JobRequest) -> JobProgress:
        self._api.renew()
        return launch.progress(self._api, key, request)

    def stop(self, key: str, request: JobRequest) -> None:
        self._api.renew()
        launch.stop(self._api, key, request)

    def _hop(self, name: str, job: Job) -> Hop:
        api, next_run = self._api, None
        if job.triggers.schedule and job.schedule and job.schedule.cron:
            with suppress(ValueError):  # a form that only the platform knows
                next_run = next_by_cron(job.schedule.cron, utc_now())
        return Hop(
            name=name,
            kind="job",
            writes=tuple(models_built(api, job)),
            description=(job.description or "")[:1000],
            url=f"{api.url}/deploy/{api.settings.account}/projects/{job.project_id}/jobs/{job.id}",
            next_run=next_run,
        )

    def _is_forbidden(
        self, path: str, body: Any = None, fine: tuple[int, ...] = (), **params: Any
    ) -> bool:
        try:
            self._api.whole(path, body, **params)
        except ApiError as error:
            if error.status not in (403, *fine):
                raise
            return error.status == 403
        return False
