"""Makes one attempt at a task, and stores its output and how it ended."""

import json
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime

from pydantic import BaseModel

from trueup.approve import backups, gate
from trueup.approve.notices import SCANS, close_notices, escalate, escalate_scans, named
from trueup.approve.run_plan import execute
from trueup.approve.status import Decision, is_under_way
from trueup.core.access import TRUEUP
from trueup.core.base import Progress, quiet, utc_now
from trueup.core.errors import (
    BusyError,
    CancelledError,
    HeldError,
    RefusedError,
    StaleError,
    TrueupError,
    UnavailableError,
    no_room,
)
from trueup.core.features import FEATURES
from trueup.core.tasks import LINES, Call, Task, TaskStatus, Trigger
from trueup.scan import after_runs
from trueup.scan.scan import ScanReport, scan
from trueup.store.task_queue import lock_name, move, queue
from trueup.store.transaction import Transaction
from trueup.workspace.feature import feature_for
from trueup.workspace.workers import LIFETIME, workers
from trueup.workspace.workspace import Workspace

MAX_ATTEMPTS = 9
MAX_EVENTS = 5_000  # lines kept of one attempt
# The tasks that end in a line of text. Each may be run again.
_OWN_JOBS = {"drop": backups.perform, "poll": after_runs.perform}
JOBS = (*_OWN_JOBS, *(kind for entry in FEATURES.values() for kind in entry.tasks))


class TakenError(BusyError):
    """Another process works on the task, or has ended it."""


class Attempt:
    """One try at a task. `worker` is None for a person's own command, which retries nothing."""

    def __init__(
        self,
        workspace: Workspace,
        task_id: str,
        progress: Progress = quiet,
        worker: str | None = None,
        stopping: Callable[[], bool] = lambda: False,
    ) -> None:
        self._workspace, self._id, self._shown = workspace, task_id, progress
        self._worker, self._stopping = worker, stopping
        self._lines = 0

    def scan(self) -> ScanReport:
        with self._claimed() as task:
            as_of = task.trigger.as_of or self._workspace.as_of
            report = scan(self._workspace, as_of, self._stage, publishes=True)
            for feature in self._workspace.features:
                feature.after_scan(self._workspace, [one.id for one in report.incidents], as_of)
            unread = f", {len(report.unreadable)} unreadable" * bool(report.unreadable)
            outcome = f"Open incidents: {len(report.incidents)}. Assets: {report.assets}{unread}."
            with self._workspace.store.transaction() as tx:
                if failure := report.failure:
                    self._fail(tx, task, f"{failure} {outcome}", report.exit_status)
                else:
                    close_notices(tx, SCANS, TRUEUP.name)
                    self._end(tx, "succeeded", outcome, report.exit_status)
            return report

    def job(self) -> Task:
        with self._claimed() as task:
            perform = _OWN_JOBS.get(task.kind) or feature_for(task.kind).perform
            ended = perform(self._workspace, task, self._stage)
            status: TaskStatus = "failed" if ended.failed else "succeeded"
            with self._workspace.store.transaction() as tx:
                return self._end(tx, status, ended.outcome, ended.exit_status)

    def perform(self, task: Task) -> BaseModel:
        """Any task but a call."""
        if task.kind in JOBS:
            return self.job()
        return self.scan() if task.kind == "scan" else self.run()

    def run(self) -> Decision:
        with self._claimed() as task:
            with self._workspace.store.reading() as tx:
                proposal = tx.proposal(task.subject)
                if not (is_under_way(tx, proposal) or tx.execution(proposal.id)):
                    raise CancelledError(f"{proposal.standing}, and was not run.")
            decision = execute(
                self._workspace,
                task.subject,
                self._say,
                output=lambda line: self._say(line, "output"),
                checkpoint=lambda: self._checkpoint(StaleError),
            )
            assert decision.receipt
            receipt, passed = decision.receipt, decision.receipt.verdict == "passed"
            with self._workspace.store.transaction() as tx:
                ending: TaskStatus = "cancelled" if tx.task(self._id).cancelled_by else "failed"
                outcome = f"{receipt.id}, {receipt.verdict}. {receipt.reason}"
                task = self._end(tx, "succeeded" if passed else ending, outcome, int(not passed))
            return decision.but(task=task)

    def call(self, invoke: Callable[[Call], BaseModel]) -> BaseModel:
        with self._claimed() as task:
            assert task.call
            if utc_now() - task.created_at > LIFETIME:
                raise CancelledError("No worker took this request in time. Make it again.")
            result = invoke(task.call)
            answered = task.call.but(result=json.loads(result.model_dump_json()))
            with self._workspace.store.transaction() as tx:
                move(tx, tx.task(task.id), "succeeded", "", exit_status=0, call=answered)
            return result

    @contextmanager
    def _claimed(self) -> Iterator[Task]:
        store = self._workspace.store
        with ExitStack() as held:
            try:
                held.enter_context(store.lock(lock_name(self._id), wait=0.3))
            except BusyError:
                raise TakenError(f"Another process is working on {self._id}.") from None
            with store.transaction() as tx:
                task = self._start(tx, tx.task(self._id))
            try:
                if self._worker and task.attempts > MAX_ATTEMPTS:
                    raise TrueupError(f"Given up after {MAX_ATTEMPTS} attempts that did not end.")
                yield task
            except Exception as error:
                with suppress(UnavailableError), store.transaction() as tx:  # else: taken over
                    self._set_back(tx, error)
                raise
            except KeyboardInterrupt:
                if task.local:
                    with store.transaction() as tx:
                        self._end(tx, "cancelled", "Interrupted.", 3)
                raise
        store.drop_lock(lock_name(self._id))

    def _start(self, tx: Transaction, task: Task) -> Task:
        if task.status not in ("queued", "running"):
            raise TakenError(f"{task.id} is {task.status}.")
        me = self._worker or f"{socket.gethostname()}:{os.getpid()}"
        taken = f", taken over from {task.worker}" if task.status == "running" else ""
        return move(
            tx,
            task,
            "running",
            f"on {me}{taken}",
            worker=me,
            attempts=task.attempts + 1,
            started_at=task.started_at or utc_now(),
        )

    def _set_back(self, tx: Transaction, error: Exception) -> None:
        task = tx.task(self._id)
        if task.status != "running":
            return
        known = error if isinstance(error, TrueupError) else None
        # Another error's own text could hold a secret or a table's values.
        fault = f"trueup hit a fault of its own ({type(error).__name__})."
        reason = str(known or no_room(error) or fault)
        status = known.exit_status if known else 3
        task = tx.save_task(task.but(error=type(error).__name__))
        # Only a plan waits for a halt or a freeze to end. Anything else is refused there and then.
        if isinstance(error, HeldError) and task.kind == "run" and not task.local:
            move(tx, task, "blocked", reason, exit_status=status)
        elif isinstance(error, CancelledError) or (task.cancelled_by and status == 1):
            self._end(tx, "cancelled", reason, status)
        elif self._stopping():
            move(tx, task, "queued", "Its worker was shut down.", attempts=task.attempts - 1)
        elif self._may_retry(task, error):
            move(tx, task, "queued", reason)
        else:
            if task.kind == "run" and is_under_way(tx, tx.proposal(task.subject)):
                reason += f" It is still approved: `trueup replay {task.id}` tries again."
            self._fail(tx, task, reason, status)

    def _fail(self, tx: Transaction, task: Task, reason: str, exit_status: int) -> None:
        self._end(tx, "failed", reason, exit_status)
        if self._worker and not task.call:
            self._escalate(tx, task, reason)

    def _may_retry(self, task: Task, error: Exception) -> bool:
        if task.call:
            return False  # somebody is waiting for the answer
        if self._worker:
            return isinstance(error, UnavailableError) and task.attempts < MAX_ATTEMPTS
        return not (task.local or isinstance(error, RefusedError))  # a worker may be better placed

    def _escalate(self, tx: Transaction, task: Task, reason: str) -> None:
        try:
            proposal = tx.proposal(task.subject) if task.kind == "run" else None
            domains = named(self._workspace, proposal.domains if proposal else ())
        except TrueupError:
            return  # trueup.yml is what failed, so nobody can be named; the task keeps the reason
        if proposal:
            text = f"{task.id} could not run {proposal.id}. {reason}"
            escalate(tx, domains, proposal.id, proposal.incident, text)
        elif task.kind in JOBS:
            escalate(tx, domains, task.id, None, f"{task.id}, for {task.subject}, failed. {reason}")
        else:
            escalate_scans(tx, domains, f"Scans fail, from {task.id} on. {reason}")

    def _end(self, tx: Transaction, status: TaskStatus, outcome: str, exit_status: int) -> Task:
        return move(tx, tx.task(self._id), status, outcome, exit_status=exit_status)

    def _checkpoint(self, cancelled: type[RefusedError]) -> None:
        if self._stopping():
            raise UnavailableError("The worker is shutting down.")
        with self._workspace.store.reading() as tx:
            if by := tx.task(self._id).cancelled_by:
                raise cancelled(f"{by} cancelled {self._id}.")

    def _stage(self, text: str) -> None:
        self._checkpoint(CancelledError)
        self._say(text)

    def _say(self, text: str, kind: str = "progress") -> None:
        self._shown(text if kind == "progress" else f"  {text}")
        self._lines += 1
        if self._lines > MAX_EVENTS:
            return
        text = "Further lines are not kept." if self._lines == MAX_EVENTS else text
        # A lost line is no reason to break off a step. The journal's next write meets the outage.
        with suppress(UnavailableError), self._workspace.store.transaction() as tx:
            tx.add_event(self._id, kind, text)


def scan_here(
    workspace: Workspace,
    as_of: datetime | None = None,
    progress: Progress = quiet,
) -> ScanReport:
    _ = workspace.config
    workspace.require("propose")
    trigger = Trigger(source="command", by=workspace.actor, target=workspace.target, as_of=as_of)
    with workspace.store.transaction() as tx:
        task = queue(tx, "scan", trigger, local=True)
    return Attempt(workspace, task.id, progress).scan().but(task=task.id)


def run_or_wait(workspace: Workspace, task_id: str, progress: Progress = quiet) -> Task:
    """Follows a worker until the task ends or is blocked. With no worker up, does it here."""
    store, seen = workspace.store, 0
    while True:
        with store.reading() as tx:
            task, events = tx.task(task_id), tx.events(task_id, after=seen)
        waits = task.status in ("queued", "running")
        if waits and not store.is_locked(lock_name(task.id)) and not _is_wanted(workspace, task):
            with suppress(TakenError):
                Attempt(workspace, task.id, progress).perform(task)
                with store.reading() as tx:
                    return tx.task(task_id)
        for event in events:
            if event.kind in LINES:
                progress(f"  {event.text}" if event.kind == "output" else event.text)
            seen = event.number
        if not waits:
            return task
        time.sleep(0.2)


def _is_wanted(workspace: Workspace, task: Task) -> bool:
    able = (w for w in workers(workspace) if w.writes or not needs_writer(workspace, task))
    return not task.local and any(able)


def needs_writer(workspace: Workspace, task: Task) -> bool:
    """Whether only a worker with the write profile can do it."""
    if task.kind != "run":
        return task.kind == "drop"
    with workspace.store.reading() as tx:
        proposal = tx.proposal(task.subject)
    if not proposal.plan or proposal.plan.needs_writer or gate.edits_files(proposal):
        return True
    return any(step.needs_writer() for step in proposal.plan.outside)
