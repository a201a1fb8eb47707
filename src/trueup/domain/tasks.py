"""Work that is queued, what it printed, and what needs a person's eye."""

from datetime import datetime
from typing import Literal

from trueup.domain.base import Frozen

TaskKind = Literal["scan", "run"]
TaskStatus = Literal["queued", "running", "blocked", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[TaskStatus, ...] = ("queued", "running", "blocked")


class Trigger(Frozen):
    """What asked for a task: enough to ask again."""

    source: Literal["command", "schedule", "approval", "policy", "replay"]
    by: str
    target: str | None = None  # dbt's name for it; None is the worker's own
    as_of: datetime | None = None
    replays: str | None = None


class Task(Frozen):
    id: str = ""  # TSK-n, given by the store
    kind: TaskKind
    status: TaskStatus = "queued"
    subject: str = ""  # the proposal that it runs
    key: str = ""  # a trigger that is delivered twice has the same one
    trigger: Trigger
    local: bool = False  # for the process that made it, since it concerns that checkout
    round: int = 0  # goes up each time it is queued again after being blocked
    attempts: int = 0
    worker: str | None = None
    cancelled_by: str | None = None
    outcome: str = ""  # in words: the result, or why it waits
    exit_status: int | None = None
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None


class Event(Frozen):
    number: int  # in the order of commit, across a project's tasks
    task: str
    at: datetime
    kind: Literal["status", "progress", "output"]
    text: str


class Worker(Frozen):
    id: str
    host: str
    pid: int
    version: str
    writes: bool  # whether it holds the credentials to run plans
    started_at: datetime


class Notice(Frozen):
    """An escalation, or a receipt posted for review. It stays open until somebody answers it."""

    id: str = ""  # NTC-n, given by the store
    kind: Literal["escalation", "review"]
    status: Literal["open", "closed"] = "open"
    subject: str  # a proposal, receipt or task
    incident: str | None = None
    text: str
    to: tuple[str, ...]
    at: datetime
    closed_by: str | None = None
