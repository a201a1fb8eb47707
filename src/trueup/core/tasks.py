"""The types of tasks, their events, workers and notices."""

from datetime import datetime
from typing import Literal

from pydantic import JsonValue

from trueup.core.access import Identity
from trueup.core.base import Frozen

TaskStatus = Literal["queued", "running", "blocked", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[TaskStatus, ...] = ("queued", "running", "blocked")
LINES = ("status", "progress", "output")  # the kinds of event that people read


class Trigger(Frozen):
    """What asked for a task: enough to ask again."""

    source: Literal["command", "request", "schedule", "approval", "policy", "replay", "event"]
    by: str
    target: str | None = None  # dbt's name for it; None is the worker's own
    as_of: datetime | None = None
    replays: str | None = None


class Call(Frozen):
    """An operation that needs the warehouse, which a server hands to a worker."""

    who: Identity
    arguments: dict[str, JsonValue]
    result: JsonValue = None


class Task(Frozen):
    id: str = ""  # TSK-n, given by the store
    kind: str  # scan, run, call, drop, poll, or one of a feature's
    status: TaskStatus = "queued"
    subject: str = ""  # such as the proposal that it runs. Only a scan has none
    key: str = ""  # a trigger that is delivered twice has the same one
    trigger: Trigger
    call: Call | None = None
    given: dict[str, JsonValue] = {}  # what a review or a repair starts from
    assigned_to: tuple[str, ...] = ()  # the owners of what it concerns
    local: bool = False  # for the process that made it, since it concerns that checkout
    round: int = 0  # goes up each time it is queued again after being blocked
    attempts: int = 0
    worker: str | None = None
    cancelled_by: str | None = None
    outcome: str = ""  # in words: the result, or why it waits
    exit_status: int | None = None
    error: str = ""  # the kind of error that ended or held it
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None


class Ending(Frozen):
    """How a job went. One that could not finish raises instead, or sets `failed`."""

    outcome: str
    exit_status: int = 0
    failed: bool = False  # and whoever asked has been told, so it is neither retried nor escalated


class Event(Frozen):
    """A line of a project's feed, which commits with the change that it tells of.

    `status`, `progress` and `output` are a task's lines, for people. `incident`, `task` and
    `notice` give the subject's new status, once for each transaction that changed it. `audit`
    gives an audited action, and `chat` a chat's status or the id of an entry that has grown.
    """

    number: int  # in the order of commit, with gaps only where old ones were pruned
    subject: str
    at: datetime
    kind: Literal["status", "progress", "output", "incident", "task", "notice", "audit", "chat"]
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


class Received(Frozen):
    outcome: str
    task: str | None = None
