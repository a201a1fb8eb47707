"""Running BigQuery jobs within a time limit. Failures become ours, and hold no table values."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from math import ceil
from typing import Any

from google.api_core import exceptions
from google.api_core.client_options import ClientOptions
from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.bigquery.auth import credentials, project
from trueup.connectors.warehouses.metered import TAG
from trueup.connectors.warehouses.remote import required
from trueup.core.assets import Relation
from trueup.core.errors import BudgetError, QueryError, TrueupError, UnavailableError
from trueup.core.interfaces import Row

PATIENCE = 20.0  # seconds for which one request is repeated while the service is busy or away
_PAUSES = (1.0, 4.0)  # seconds before each further try of a job
_FAILURES = (exceptions.GoogleAPIError, GoogleAuthError, OSError)
# Reasons, from BigQuery's table of errors. The last kind fails every query, whatever its table.
_BRIEF = re.compile(r"(?i)(job)?(rateLimitExceeded|backendError|internalError)|tableUnavailable")
_PASSING = ("quotaExceeded", "blocked", "badGateway")
_SHUT_OUT = (
    *("billingNotEnabled", "accessNotConfigured", "forbidden", "insufficientPermissions"),
    "proxyAuthenticationRequired",
)


class TimedOutError(UnavailableError):
    pass


class FailedJobError(UnavailableError):
    """It has ended and changed nothing, and may well succeed if it is sent again."""


class MissingError(QueryError):
    pass


class TooManyBytesError(BudgetError):
    pass


class Jobs:
    def __init__(self, profile: Profile, tag: str) -> None:
        self._profile = profile
        self._labels = {"app": TAG, TAG: re.sub(r"[^a-z0-9_-]", "_", tag.lower())[:63]}
        self.project = project(profile)
        self.most_bytes = int(profile.options.get("maximum_bytes_billed") or 0) or None

    @cached_property
    def _client(self) -> bigquery.Client:
        options = self._profile.options
        return bigquery.Client(
            options.get("execution_project") or self.project,
            credentials(self._profile),
            location=options.get("location"),
            client_options=ClientOptions(
                quota_project_id=options.get("quota_project"),
                api_endpoint=options.get("api_endpoint"),
            ),
        )

    def close(self) -> None:
        if client := self.__dict__.pop("_client", None):
            client.close()

    def dry_run(self, sql: str, seconds: float) -> bigquery.QueryJob:
        """Free. It gives the kind of statement, the columns and the bytes that it would read."""
        with self._translated():
            config = self._config(dry_run=True, use_query_cache=False)
            return self._client.query(sql, config, job_retry=None, **_patience(seconds))

    def run(
        self, sql: str, seconds: float, location: str | None = None, **settings: Any
    ) -> tuple[bigquery.QueryJob, list[Row]]:
        deadline, limits = time.monotonic() + seconds, _patience(seconds)
        config = self._config(job_timeout_ms=ceil(seconds * 1000), **settings)
        with self._translated():
            job = self._client.query(
                sql, config, job_id_prefix=f"{TAG}_", location=location, job_retry=None, **limits
            )
            try:
                while not job.done(**limits):
                    if time.monotonic() >= deadline:
                        raise TimedOutError(f"A job ran past {seconds:g} s, and was cancelled.")
                    time.sleep(min(max((seconds - deadline + time.monotonic()) / 4, 0.01), 1))
            except BaseException:
                # The job's own time-out is an attempt that BigQuery makes in its own time.
                with suppress(*_FAILURES):
                    job.cancel(**_patience(PATIENCE / 4))
                raise
            if job.error_result and _BRIEF.match(job.error_result.get("reason", "")):
                raise FailedJobError(self._busy(job.error_result.get("message")))
            rows = job.result(job_retry=None, **_patience(PATIENCE))
            return job, [tuple(row) for row in rows]

    def read(
        self, sql: str, seconds: float, **settings: Any
    ) -> tuple[bigquery.QueryJob, list[Row]]:
        """As `run`, but a job that fails for a moment's trouble is sent again."""
        deadline = time.monotonic() + seconds
        for pause in _PAUSES:
            try:
                return self.run(sql, seconds, **settings)
            except FailedJobError:
                if (seconds := deadline - time.monotonic() - pause) <= 0:
                    raise
                time.sleep(pause)
        return self.run(sql, seconds, **settings)

    def table(self, relation: Relation, seconds: float = PATIENCE) -> bigquery.Table | None:
        dataset = bigquery.DatasetReference(relation.database or self.project, relation.namespace)
        if re.search(r"[/?#%]", str(relation)):  # the client puts them in a URL as they are
            return None
        try:
            with self._translated():
                return self._client.get_table(dataset.table(relation.name), **_patience(seconds))
        except MissingError:
            return None

    def location(self, near: Relation | None = None) -> str | None:
        """The target's, else that of the table's dataset or of the target's own, if it exists."""
        if given := self._profile.options.get("location"):
            return str(given)
        dataset = near.namespace if near else required(self._profile, "dataset", "schema")
        named = bigquery.DatasetReference((near and near.database) or self.project, dataset)
        try:
            with self._translated():
                found: str | None = self._client.get_dataset(named, **_patience(PATIENCE)).location
        except MissingError:
            return None
        return found

    def access_list(self, near: Relation) -> list[dict[str, Any]] | None:
        """That of the table's dataset. None if there is no such dataset."""
        named = bigquery.DatasetReference(near.database or self.project, near.namespace)
        try:
            with self._translated():
                dataset = self._client.get_dataset(named, **_patience(PATIENCE))
        except MissingError:
            return None
        if not dataset.access_entries:  # each has an owner, so the list was withheld
            raise QueryError(f"the access list of the dataset {near.namespace} is not shown")
        return [entry.to_api_repr() for entry in dataset.access_entries]

    def has_row_access_policies(self, table: bigquery.Table) -> bool:
        with self._translated():  # the client has no method for rowAccessPolicies.list
            path = f"{table.path}/rowAccessPolicies"
            page = self._client._call_api(method="GET", path=path, **_patience(PATIENCE))
        return bool(page.get("rowAccessPolicies"))

    def tables(self, dataset: str, project: str | None = None, most: int | None = 50) -> list[Any]:
        """Empty if there is no such dataset."""
        named = bigquery.DatasetReference(project or self.project, dataset)
        try:
            with self._translated():
                pages: dict[str, Any] = {"max_results": most, "page_size": most or 1000}
                return list(self._client.list_tables(named, **pages, **_patience(PATIENCE)))
        except MissingError:
            return []

    def may(self, table: Any, permission: str) -> bool:
        with self._translated():
            held = self._client.test_iam_permissions(table, [permission], **_patience(PATIENCE))
        return bool(held.get("permissions"))

    def unfinished(self) -> list[Any]:
        """This principal's jobs in the project."""
        with self._translated():
            return [
                job
                for state in ("pending", "running")
                for job in self._client.list_jobs(state_filter=state, **_patience(PATIENCE))
            ]

    def _config(self, **settings: Any) -> bigquery.QueryJobConfig:
        options = self._profile.options
        caps = filter(None, (self.most_bytes, settings.pop("maximum_bytes_billed", None)))
        settings["maximum_bytes_billed"] = min(caps, default=None)
        settings["priority"] = str(options.get("priority") or "interactive").upper()
        settings["reservation"] = options.get("reservation")
        given = {key: value for key, value in settings.items() if value is not None}
        return bigquery.QueryJobConfig(labels=self._labels, **given)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise self._failure(getattr(error, "cause", None) or error) from None

    def _failure(self, error: Exception) -> TrueupError:
        profile = self._profile
        first: dict[str, str] = next(iter(getattr(error, "errors", None) or ()), {})
        reason = first.get("reason", "")
        said = str(first.get("message") or getattr(error, "message", None) or error)
        text = profile.safe(said)
        where = f"target '{profile.target}' in {profile.file}"
        if reason in ("stopped", "timeout"):  # only the words tell a person's cancellation
            kind = UnavailableError if "requested cancellation" in said else TimedOutError
            return kind(f"{identity(profile)} stopped a job: {text}. Try again.")
        if reason == "bytesBilledLimitExceeded":
            return TooManyBytesError(f"{text} Raise maximum_bytes_billed of {where}.")
        if _BRIEF.match(reason) or reason in _PASSING or "due to concurrent update" in said:
            return UnavailableError(self._busy(said))
        is_shut_out = reason in _SHUT_OUT or (reason == "accessDenied" and "jobs.create" in said)
        is_job_lost = reason == "notFound" and said.startswith("Not found: Job")  # it may have run
        if not reason or isinstance(error, exceptions.Unauthorized) or is_shut_out or is_job_lost:
            return UnavailableError(
                f"Cannot connect to {identity(profile)}: {text.rstrip('.')}. Check the service, "
                f"and the project and credentials of {where}."
            )
        if reason == "notFound":
            return MissingError(text)
        return QueryError(text)

    def _busy(self, said: object) -> str:
        return f"{identity(self._profile)} is busy: {self._profile.safe(said)}. Try again later."


def identity(profile: Profile) -> str:
    return f"bigquery://{project(profile)}"


def _patience(seconds: float) -> dict[str, Any]:
    """By default the client waits for ever, and tries again for ten minutes."""
    retry = bigquery.DEFAULT_RETRY.with_timeout(min(seconds, PATIENCE))
    return {"retry": retry.with_delay(initial=0.25), "timeout": max(min(seconds, 60), 5)}
