"""A worker: scans on schedule, runs what is approved, and takes over from workers that died."""

import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from importlib import metadata
from typing import TYPE_CHECKING

from pydantic import BaseModel

from trueup.admin.doctor import check_connections
from trueup.admin.retention import prune_if_due
from trueup.approve.backups import queue_due
from trueup.approve.deadlines import enforce_deadlines
from trueup.approve.notices import escalate_scans
from trueup.core.access import TRUEUP
from trueup.core.base import Progress, utc_now
from trueup.core.errors import InputError, TrueupError, UnavailableError
from trueup.core.tasks import Task, Worker
from trueup.execute.open_ports import can_write_here
from trueup.operations import operation_named
from trueup.tasks.attempt import JOBS, Attempt, TakenError, needs_writer
from trueup.worker.dispatch import queue_scheduled_scan, ready
from trueup.worker.polling import Watch
from trueup.workspace.feature import Background, Feature
from trueup.workspace.workers import is_alive, present
from trueup.workspace.workspace import Workspace

if TYPE_CHECKING:
    from trueup.worker.workflows import Engine

LONGEST_WAIT = 300.0  # seconds between two attempts
_DEADLINES_EVERY = 5.0
_BACKUPS_EVERY = 60.0  # a look at them reads every run
_NO_WRITER = "request"  # the queue of plans that any worker may run
_PATIENCE = 30.0  # with a broken trueup.yml, which somebody may be editing


class Service:
    """`homes` stay open for their stores. Each task gets a workspace as the files are by then."""

    def __init__(self, homes: Sequence[Workspace], log: Progress) -> None:
        self._homes = {home.project.name: home for home in homes}
        self._log = log
        self.id = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(2)}"
        self.stopping = threading.Event()
        self.started = threading.Event()  # once it counts as up, or has failed to
        self._background: dict[Feature, Background | None] = {}
        self._watch = Watch(log)
        self._writes = {name: can_write_here(home) for name, home in self._homes.items()}
        self._enqueued: set[tuple[str, str, int]] = set()
        self._schedules: dict[str, tuple[str | None, str]] = {}  # as the engine has them
        self._broken: dict[str, float] = {}  # since when a project's trueup.yml has been
        self._next_backups: dict[str, float] = {}
        self._working = 0
        self._idle = threading.Condition()

    def once(self) -> Iterator[tuple[Task, BaseModel | TrueupError]]:
        """One attempt at each task that is ready, with no schedule and no waiting."""
        for project, home in self._homes.items():
            attach(home)
            self._do_timed_work(home)
            tried: set[str] = set()
            while task := next((t for t in self._ready(project, home) if t.id not in tried), None):
                tried.add(task.id)
                try:
                    yield task, self._perform(project, task)
                except TakenError:
                    continue
                except TrueupError as error:
                    yield task, error
            self._start_background(home)
        self._wait_for_background()

    def run(self, interval: float) -> None:
        """Until `stopping` is set. A plan then stops at its next step, for another worker."""
        engine, launched, trouble = None, False, ""
        try:
            while not self.stopping.is_set():
                try:
                    # Present before it takes any work, or others would take that over.
                    with self._present() as confirm, _as_outage():
                        if not engine:
                            engine, queues = self._engine()
                            engine.launch()
                            launched = True
                        self._log("The store is back." if trouble else f"Worker {self.id} is up.")
                        trouble = ""
                        self._serve(engine, queues, confirm, interval)
                except UnavailableError as error:
                    if not launched:
                        raise
                    if str(error) != trouble:
                        self._log(trouble := str(error))
                    self.stopping.wait(1)
        finally:
            self.stopping.set()
            self.started.set()
            self._wait_until_idle()
            self._wait_for_background()
            self._watch.wait()
            if engine:
                engine.close()

    def _engine(self) -> tuple["Engine", dict[str, list[str]]]:
        from trueup.worker.workflows import Engine, Handlers, queue_name  # DBOS is slow to import

        kinds = ("clock", "scan", "call", "run", _NO_WRITER, *JOBS)
        queues = {
            project: [queue_name(project, k) for k in kinds if writes or k not in ("run", "drop")]
            for project, writes in self._writes.items()
        }
        url = next(iter(self._homes.values())).store.url
        listened = [queue for names in queues.values() for queue in names]
        return Engine(url, self.id, listened, Handlers(self._attempt, self._tick)), queues

    @contextmanager
    def _present(self) -> Iterator[Callable[[], None]]:
        with ExitStack() as stack:
            confirms = []
            for project, home in self._homes.items():
                me = Worker(
                    id=self.id,
                    host=socket.gethostname(),
                    pid=os.getpid(),
                    version=metadata.version("trueup"),
                    writes=self._writes[project],
                    started_at=utc_now(),
                )
                confirms.append(stack.enter_context(present(home, me)))
            self.started.set()

            def confirm() -> None:
                for one in confirms:
                    one()

            yield confirm

    def _serve(
        self,
        engine: "Engine",
        queues: dict[str, list[str]],
        confirm: Callable[[], None],
        interval: float,
    ) -> None:
        self._schedules.clear()
        self._broken.clear()
        checked = 0.0
        while not self.stopping.is_set():
            confirm()
            if deadlines := time.monotonic() - checked >= _DEADLINES_EVERY:
                checked = time.monotonic()
            for project in self._homes:
                self._serve_one(engine, project, queues[project], deadlines)
            self.stopping.wait(interval)
        self._wait_until_idle()  # still present, so nobody takes over a step in progress

    def _serve_one(
        self, engine: "Engine", project: str, queues: list[str], deadlines: bool
    ) -> None:
        home, busy = self._homes[project], engine.busy_workers(queues) - {self.id}
        if dead := [worker for worker in sorted(busy) if not is_alive(home, worker)]:
            self._log(f"Taking over from {', '.join(dead)}.")
            engine.take_over(dead)
        try:
            with home.afresh(TRUEUP) as now:
                self._schedule(engine, project, now.config.scan.schedule, now.config.timezone)
                self._start_background(now)
                self._watch.start_round(now)
                pruned = deadlines and self._do_timed_work(now)
                if pruned and (days := now.config.retention.tasks_days):
                    engine.forget_before(utc_now() - timedelta(days), queues)
                self._dispatch(engine, project, now)
            self._broken.pop(project, None)
        except UnavailableError:
            raise
        except TrueupError as error:  # trueup.yml may be sound again by the next look
            if project not in self._broken:
                self._log(str(error))
            since = self._broken.setdefault(project, time.monotonic())
            if deadlines and time.monotonic() - since > _PATIENCE:
                with home.store.transaction() as tx:  # to the owners as last known
                    text = f"Worker {self.id} can neither scan nor run plans. {error}"
                    escalate_scans(tx, home.config.domains, text)

    def _start_background(self, workspace: Workspace) -> None:
        for feature in workspace.features:
            if feature not in self._background:
                self._background[feature] = feature.background(self._log, self.stopping.is_set)
            if work := self._background[feature]:
                work.start_round(workspace)

    def _wait_for_background(self) -> None:
        for work in filter(None, self._background.values()):
            work.wait()

    def _do_timed_work(self, workspace: Workspace) -> bool:
        """Does what time alone calls for. Gives whether old records were removed."""
        enforce_deadlines(workspace)
        project, now = workspace.project.name, time.monotonic()
        if now >= self._next_backups.get(project, now):
            self._next_backups[project] = now + _BACKUPS_EVERY
            queue_due(workspace)
        if pruned := prune_if_due(workspace):
            self._log(f"{workspace.project.name}: {pruned}")
        return bool(pruned)

    def _schedule(self, engine: "Engine", project: str, cron: str | None, zone: str) -> None:
        if self._schedules.get(project) == (cron, zone):
            return
        engine.schedule(project, cron, zone)
        self._schedules[project] = cron, zone
        scans = f"scans at `{cron}` ({zone})" if cron else "no scheduled scans"
        plans = "" if self._writes[project] else "; runs no reruns that need write credentials"
        self._log(f"{project}: {scans}{plans}.")

    def _ready(self, project: str, workspace: Workspace) -> list[Task]:
        writes = self._writes[project]
        return [task for task in ready(workspace) if writes or not needs_writer(workspace, task)]

    def _dispatch(self, engine: "Engine", project: str, workspace: Workspace) -> None:
        tasks = {(project, t.id, t.round): t for t in self._ready(project, workspace)}
        for key in sorted(tasks.keys() - self._enqueued, key=lambda key: tasks[key].created_at):
            task = tasks[key]
            anyones = task.kind == "run" and not needs_writer(workspace, task)
            engine.enqueue(project, task, _NO_WRITER if anyones else task.kind)
        self._enqueued = {key for key in self._enqueued if key[0] != project} | tasks.keys()

    def _perform(self, project: str, task: Task) -> BaseModel:
        def log(text: str) -> None:
            self._log(f"{task.id} {text}")

        who = task.call.who if task.call else TRUEUP
        with self._homes[project].afresh(who, task.trigger.target) as workspace:
            workspace.in_worker = True
            with suppress(InputError):  # the attempt meets a broken trueup.yml too, and stores that
                attach(workspace)
            attempt = Attempt(workspace, task.id, log, self.id, self.stopping.is_set)
            if task.call:
                return attempt.call(
                    lambda call: operation_named(task.subject).invoke(workspace, call.arguments)
                )
            if task.kind != "scan":
                return attempt.perform(task)
            try:
                return attempt.scan()
            finally:
                with suppress(TrueupError), workspace.lock(wait=0):
                    check_connections(workspace)

    def _attempt(self, project: str, task_id: str) -> float | None:
        store = self._homes[project].store
        with self._at_work(), suppress(UnavailableError):
            with store.reading() as tx:
                task = tx.task(task_id)
            if task.status in ("queued", "running") and not self.stopping.is_set():
                problem = None
                try:
                    self._perform(project, task)
                except TakenError:
                    pass
                except Exception as error:  # an attempt stores its own; this one may be earlier
                    problem = error if isinstance(error, TrueupError) else type(error).__name__
                with store.reading() as tx:
                    before, task = task, tx.task(task_id)
                if task != before:
                    self._log(f"{task.id} {task.status}: {task.outcome or task.subject}")
                elif problem:
                    self._log(f"{task.id} cannot start: {problem}")
                    return 5.0
            if task.status not in ("queued", "running"):
                return None
            if task.status == "queued" and not self.stopping.is_set():
                return min(3.0 ** max(task.attempts - 1, 0), LONGEST_WAIT)
        return 1.0

    def _tick(self, project: str, due: str) -> float | None:
        with suppress(UnavailableError):
            queue_scheduled_scan(self._homes[project], due)
            return None
        return 1.0

    @contextmanager
    def _at_work(self) -> Iterator[None]:
        with self._idle:
            self._working += 1
        try:
            yield
        finally:
            with self._idle:
                self._working -= 1
                self._idle.notify_all()

    def _wait_until_idle(self) -> None:
        with self._idle:
            self._idle.wait_for(lambda: not self._working)


def attach(workspace: Workspace) -> None:
    for feature in workspace.features:
        feature.attach(workspace)


@contextmanager
def _as_outage() -> Iterator[None]:
    """DBOS lets some of the database's errors through."""
    from dbos import error as engine
    from sqlalchemy.exc import DBAPIError

    try:
        yield
    except (DBAPIError, engine.DBOSException) as error:
        reason = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        raise UnavailableError(
            f"The workflow engine cannot use the store: {reason}. Check the server, and that "
            "its role may create the schema trueup_dbos."
        ) from None
