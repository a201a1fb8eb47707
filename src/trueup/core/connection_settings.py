"""The `connections` section of trueup.yml."""

import re
from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from trueup.core.masking import words_in
from trueup.core.settings import Seconds, Settings, TimeZone, Url, Variable, Word

ConnectionType = Literal[
    "airflow",
    "prefect",
    "dagster",
    "dbt_cloud",
    "kafka_connect",
    "fivetran",
    "hightouch",
    "superset",
    "tableau",
]
ORCHESTRATORS = ("airflow", "prefect", "dagster", "dbt_cloud")
_HOSTED = ("fivetran", "hightouch")  # they have one address, which `url` may replace
_ONLY_FOR = {
    "site": "tableau",
    "timezone": "hightouch",
    "dags_dir": "airflow",
    "dags_python": "airflow",
    "account": "dbt_cloud",
    "environment": "dbt_cloud",
    "webhook_secret_env": "dbt_cloud",
    "scan_after_runs": "dbt_cloud",
}


def _no_secret(name: str) -> str:
    if re.fullmatch(r"(?=(?:.*\d){3})[A-Z0-9]{16,}", name):  # an error would later show it
        raise ValueError("looks like the secret itself. Name a variable, such as AIRFLOW_TOKEN.")
    return name


SecretName = Annotated[Variable, AfterValidator(_no_secret)]


class DbtJob(Settings):
    """A job that runs dbt. `select`, `full_refresh` and `commit` name its parameters."""

    select: Word = "select"
    """The job's parameter that takes selectors."""
    full_refresh: Word | None = None
    """Its parameter for a full refresh."""
    commit: Word | None = None
    """Its parameter for the commit to check out."""
    models: tuple[Word, ...] = Field(("*",), min_length=1)
    """Selectors for what it may build."""
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    """Others, passed as they are."""
    # False: a rerun that the job can do alone makes no backup, so trueup needs no write access.
    save_rows: bool = Field(True, strict=True)
    """`false` reruns without a backup, so without a write profile or undo."""

    def asking(self, select: str, full_refresh: bool, commit: str | None) -> dict[str, JsonValue]:
        """The parameters of one run."""
        named = {self.select: select, self.full_refresh: full_refresh, self.commit: commit}
        return self.parameters | {k: v for k, v in named.items() if k and v is not None}


class JobSettings(Settings):
    """What cannot be inferred about one job, connector, sync or dashboard."""

    reads: tuple[Word, ...] = ()
    """dbt assets, URIs or `external.` ids that the job reads."""
    writes: tuple[Word, ...] = ()
    """Those that it writes."""
    backfill: bool = Field(False, strict=True)
    """Whether running a run again replaces what it wrote."""
    tasks: tuple[Word, ...] = ()
    """The tasks that a backfill runs, by default all."""
    day_offset: int | None = Field(None, strict=True, ge=-31, le=31)
    """The day that a run loads, counted from its logical date."""
    dbt: DbtJob | None = None

    @field_validator("dbt", mode="before")
    @classmethod
    def _bare_means_defaults(cls, given: object) -> object:
        return {} if given is None else given


def _on_the_platform(job: JobSettings) -> JobSettings:
    """trueup writes the command there, so the parameters' names are its own."""
    if job.backfill or job.tasks:
        raise ValueError("the dbt platform runs no backfills. Remove `backfill` and `tasks`.")
    if not (dbt := job.dbt):
        return job
    refresh = dbt.full_refresh if "full_refresh" in dbt.model_fields_set else "full_refresh"
    named = (dbt.select, dbt.commit or "commit", refresh or "full_refresh")
    if dbt.parameters or named != ("select", "commit", "full_refresh"):
        raise ValueError(
            "a job of the dbt platform has no parameters to name. Under `dbt`, keep only "
            "`models`, `save_rows` and `full_refresh: null`."
        )
    return job.but(dbt=dbt.but(commit="commit", full_refresh=refresh))


class Endpoint(Settings):
    """Where an HTTP API is, how to sign in, and how long to wait for it."""

    url: Url | None = None
    """The service's address."""
    username: Word | None = None
    """The login."""
    password_env: SecretName | None = None
    """The variable with its password."""
    token_env: SecretName | None = None
    """The variable with a token."""
    ca_file: Word | None = None
    """A private certificate authority."""
    timeout: Seconds = 10
    """Seconds for one request."""
    budget: Seconds = 60
    """Seconds for one poll."""
    _project_words: Callable[[], frozenset[str]] = PrivateAttr(default_factory=lambda: frozenset)

    def knowing(self, project_words: Callable[[], frozenset[str]]) -> Self:
        """With the project's identifiers, which may then stay in the system's errors and logs."""
        other = self.model_copy()
        other._project_words = project_words
        return other

    def known_words(self) -> frozenset[str]:
        return self._project_words() | words_in(self.model_dump_json())


class ConnectionSettings(Endpoint):
    type: ConnectionType
    """The kind of system."""
    target: Word | None = None
    """The dbt target that it serves. Required if it runs jobs."""
    poll_every: Seconds | None = None
    """Seconds between a worker's polls. 60 for Kafka Connect and the dbt platform."""
    run_timeout: Seconds = 6 * 3600
    """Seconds that a plan waits for a job."""
    jobs: dict[Word, JobSettings] = Field(default_factory=dict)
    site: Word | None = None
    """Tableau's site."""
    timezone: TimeZone | None = None
    """The zone of Hightouch's schedules."""
    dags_dir: Word | None = None
    """Airflow's DAGs, for a sensor change."""
    dags_python: Word | None = None
    """A Python that can load them."""
    account: int | None = Field(None, strict=True, ge=1)
    """The dbt platform's account id."""
    environment: int | None = Field(None, strict=True, ge=1)
    """Its environment's id."""
    webhook_secret_env: SecretName | None = None
    """The variable with its webhook's secret."""
    scan_after_runs: bool | None = Field(None, strict=True)
    """`false` stops the scan after each of its runs."""

    @field_validator("jobs")
    @classmethod
    def _the_platform_takes_a_commit(
        cls, jobs: dict[str, JobSettings], info: ValidationInfo
    ) -> dict[str, JobSettings]:
        if info.data.get("type") != "dbt_cloud":
            return jobs
        return {name: _on_the_platform(job) for name, job in jobs.items()}

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if not self.url and self.type not in _HOSTED:
            raise ValueError(f"a connection to {self.type} needs its `url`. Add it.")
        needed = ("account", "environment", "token_env", "target") * (self.type == "dbt_cloud")
        if lacking := next((setting for setting in needed if not getattr(self, setting)), None):
            raise ValueError(f"a connection to the dbt platform needs its `{lacking}`. Add it.")
        if self.password_env and not self.username:
            raise ValueError("`password_env` needs a `username`. Add it.")
        for setting, kind in _ONLY_FOR.items():
            if getattr(self, setting) and self.type != kind:
                raise ValueError(f"`{setting}` is for {kind} alone. Remove it.")
        if self.type == "prefect" and any(job.tasks for job in self.jobs.values()):
            raise ValueError("Prefect runs a flow whole. Remove `tasks` from its jobs.")
        if self.runs_jobs and self.type not in ORCHESTRATORS:
            raise ValueError(f"trueup only reads {self.type}. Remove `dbt` and `backfill`.")
        return self

    @property
    def runs_jobs(self) -> bool:
        """Whether a plan may ever queue something there."""
        return any(job.dbt or job.backfill for job in self.jobs.values())

    @property
    def address(self) -> str:
        """Where its jobs run. A plan is approved for this place alone."""
        place = f"/deploy/{self.account}/environments/{self.environment}" if self.account else ""
        return f"{self.url}{place}"

    @property
    def scans_after_runs(self) -> bool:
        return self.type == "dbt_cloud" and self.scan_after_runs is not False

    @property
    def polled_every(self) -> float | None:
        """Between scans. Kafka Connect shows a failure only while it lasts."""
        watched = self.type == "kafka_connect" or self.scans_after_runs
        return self.poll_every or (60 if watched else None)
