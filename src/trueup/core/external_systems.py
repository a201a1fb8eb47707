"""The types of other systems' jobs, runs and datasets, and of requests to them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue

from trueup.core.base import Frozen
from trueup.core.connection_settings import JobSettings

RunState = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Dataset(Frozen):
    """Data as another system names it. A table that dbt knows becomes that asset."""

    kind: Literal["table", "topic", "path"]
    platform: str  # in lower case, such as trino, kafka, s3 or file
    # A table's database, schema and name, unquoted and in their own case, as far as they are
    # known. For a topic its name, and for a path its bucket and folders.
    parts: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.platform}://{'/'.join(self.parts)}"


class Hop(Frozen):
    """Something outside dbt that reads or writes data. Its id is `external.<platform>.<name>`."""

    name: str  # unique within its connection, and the same from one poll to the next
    kind: Literal["job", "connector", "sync", "dataset", "dashboard"]
    reads: tuple[Dataset | str, ...] = ()  # text is a dbt unique id, or the name of another hop
    writes: tuple[Dataset | str, ...] = ()
    owners: tuple[str, ...] = ()
    description: str = ""
    url: str | None = None
    next_run: datetime | None = None
    paused: bool = False


class TaskRun(Frozen):
    name: str
    state: RunState
    started: datetime | None = None
    ended: datetime | None = None
    sensor: bool = False  # it waits for something, and writes nothing
    log: str = ""  # the last lines of a failed task, with secrets and values taken out


class JobRun(Frozen):
    """One run of a job, or one sync."""

    hop: str
    id: str  # the system's own
    state: RunState
    started: datetime | None = None
    ended: datetime | None = None
    attempt: int = 1  # rises when the system runs it again under the same id
    logical: datetime | None = None  # the time that the system files it under
    covers: tuple[datetime, datetime] | None = None  # half-open, and only if the system says so
    tasks: tuple[TaskRun, ...] = ()
    detail: str = ""  # why it failed, with secrets and values taken out
    url: str | None = None
    by_trueup: bool = False  # set where a run's end leads to a scan


class CurrentState(Frozen):
    """How something that never ends is now, in a system that keeps no history of that."""

    hop: str
    part: str  # such as "task 0"
    working: bool
    state: str  # the system's word, such as FAILED or PAUSED
    detail: str = ""  # with secrets and values taken out


class Outage(Frozen):
    """A span in which polls found a part not working."""

    hop: str
    part: str
    state: str
    detail: str = ""
    fine_until: datetime | None = None  # the poll before the first bad one
    started: datetime  # the first bad poll
    ended: datetime | None = None  # the first good poll after it


class Access(Frozen):
    """What `doctor` says of a connection that answers."""

    version: str  # such as "Airflow 3.3.2"
    user: str = ""
    lacks: tuple[str, ...] = ()  # sentences: a right that it needs, and how to grant it
    excess: tuple[str, ...] = ()  # sentences: a right that it could do without


class JobRequest(Frozen):
    """One new run of a job with `parameters` or, with `repeats`, earlier runs once more."""

    job: str
    parameters: dict[str, JsonValue] = {}
    repeats: tuple[JobRun, ...] = ()  # as they were when the plan was made, without their tasks
    tasks: tuple[str, ...] = ()  # of the repeated runs; empty for all of them
    # When its plan began to run, so a search for its key can end there.
    not_before: datetime | None = Field(None, exclude=True)


class Readiness(Frozen):
    """What an orchestrator says of a request without acting on it."""

    obstacle: str = ""  # why it would be refused or never start, and the next step
    busy: str = ""  # a run of the same job that is under way, in words
    commit: str | None = None  # of the code that it would run, where the system tells


class JobProgress(Frozen):
    """`never_started` is a promise that nothing is queued under the key, as is `partly_queued`
    for the rest of the request."""

    state: Literal["never_started", "partly_queued", "running", "done", "failed"]
    runs: tuple[JobRun, ...] = ()
    detail: str = ""  # for a failure, its cause


class Placed(Frozen):
    """A hop, and where it was seen."""

    id: str
    connection: str  # empty for one that OpenLineage reported
    hop: Hop


@dataclass(frozen=True)
class Job:
    """One that trueup.yml describes."""

    id: str
    name: str
    connection: str
    url: str
    settings: JobSettings
    takes_assets: bool  # it selects by dbt's unique ids
    patience: float  # seconds
    variables: dict[str, JsonValue] = field(default_factory=dict)  # where trueup writes the command


@dataclass(frozen=True)
class ExternalActivity:
    jobs: Mapping[str, Job] = field(default_factory=dict)
    runs: Mapping[str, tuple[JobRun, ...]] = field(default_factory=dict)  # oldest first
    outages: Mapping[str, tuple[Outage, ...]] = field(default_factory=dict)
    unread: tuple[str, ...] = ()  # a sentence for each connection that was not read in full
