"""The dbt platform's API: its envelope, its lists, and the fields of them that trueup reads."""

import shlex
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import AwareDatetime, BaseModel

from trueup.connectors.http import Api, Names
from trueup.connectors.orchestrators import parsed
from trueup.core.connection_settings import ConnectionSettings

PAGE = 100  # the most that it gives
QUEUED, STARTING, RUNNING, SUCCESS, ERROR, CANCELLED = 1, 2, 3, 10, 20, 30
CAUSE = "trueup "  # how the cause of a run that trueup asked for begins
BUILDING = frozenset({"build", "run"})


class Record(BaseModel):
    id: int


class Triggers(BaseModel):
    schedule: bool = False


class Schedule(BaseModel):
    cron: str | None = None  # in UTC


class Job(Record):
    name: str
    project_id: int
    description: str | None = None
    job_type: str | None = None
    execute_steps: list[str] = []
    triggers: Triggers = Triggers()
    schedule: Schedule | None = None


class Trigger(BaseModel):
    cause: str
    git_sha: str | None = None
    schema_override: str | None = None


class Step(BaseModel):
    index: int
    name: str
    status: int
    logs: str | None = None
    started_at: AwareDatetime | None = None
    finished_at: AwareDatetime | None = None

    @property
    def command(self) -> str:
        """Such as `build`. A job's own commands are named "Invoke dbt with `dbt build ...`"."""
        if quoted := self.name.partition("`")[2].rpartition("`")[0]:
            return subcommand(quoted)
        name = self.name.lower()
        return "source" if "freshness" in name else "docs" if "docs" in name else ""


class Run(Record):
    job_definition_id: int
    status: int
    status_message: str | None = None
    git_sha: str | None = None
    created_at: AwareDatetime
    started_at: AwareDatetime | None = None
    finished_at: AwareDatetime | None = None
    href: str | None = None
    trigger: Trigger  # required, since without it a run of trueup's own could be overlooked

    @property
    def is_over(self) -> bool:
        return self.status in (SUCCESS, ERROR, CANCELLED)

    @property
    def is_ours(self) -> bool:
        return self.trigger.cause.startswith(CAUSE)


class _Steps(BaseModel):
    run_steps: list[Step]


T = TypeVar("T")
R = TypeVar("R", bound=Record)


class PlatformApi(Api):
    max_bytes = 512 * 2**20  # a manifest's

    def __init__(self, name: str, settings: ConnectionSettings) -> None:
        super().__init__(name, settings)
        self.url = self.url.removesuffix("/v2").removesuffix("/api")
        self.account = f"/api/v2/accounts/{settings.account}"

    def whole(self, path: str, body: Any = None, **params: Any) -> Any:
        self.authorize()
        method = "GET" if body is None else "POST"
        return self.send(method, self.account + path, body=body, params=params)

    def ask(self, kind: type[T], path: str, body: Any = None, **params: Any) -> T:
        envelope = parsed(self, dict[str, Any], self.whole(path, body, **params), path)
        return parsed(self, kind, envelope.get("data"), path)

    def every(self, kind: type[R], path: str, **filters: Any) -> Iterator[R]:
        """Of the connection's environment."""
        filters["environment_id"] = self.settings.environment

        def fetch(offset: int | None) -> tuple[list[R], int | None]:
            start = offset or 0
            found = self.ask(list[kind], path, offset=start, limit=PAGE, **filters)  # type: ignore[valid-type]
            return found, start + len(found) if len(found) >= PAGE else None

        return self.pages(fetch, lambda record: record.id)

    def jobs(self) -> dict[str, Job]:
        """By the names of their hops. A CI job builds in a schema of its own, and is left out."""
        names = Names()
        found = sorted(self.every(Job, "/jobs/", order_by="id"), key=lambda job: job.id)
        return {names.take(job.name, job.id): job for job in found if job.job_type != "ci"}

    def runs(self, **filters: Any) -> Iterator[Run]:
        """Newest first, without those that built in another schema."""
        found = self.every(Run, "/runs/", order_by="-id", include_related="trigger", **filters)
        return (run for run in found if not run.trigger.schema_override)

    def under_way(self) -> list[Run]:
        """The lists are read in the order in which a run passes through them."""
        return [run for status in (QUEUED, STARTING, RUNNING) for run in self.runs(status=status)]

    def steps(self, run: Run) -> list[Step]:
        found = self.ask(_Steps, f"/runs/{run.id}/", include_related="run_steps").run_steps
        return sorted(found, key=lambda step: step.index)


_COMMANDS = BUILDING | {
    *("test", "seed", "snapshot", "retry", "clone", "compile", "docs", "source", "deps"),
    *("run-operation", "parse", "ls", "list"),
}


def words_of(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        return command.split()


def subcommand(command: str) -> str:
    """Flags may stand before it."""
    return next((word for word in words_of(command) if word in _COMMANDS), "")
