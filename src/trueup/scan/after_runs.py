"""Queues a scan when a job has ended. A webhook only asks for the poll that finds that out."""

from trueup.core.access import TRUEUP
from trueup.core.base import Progress
from trueup.core.errors import UnavailableError
from trueup.core.tasks import Ending, Received, Task, Trigger
from trueup.scan.poll import poll
from trueup.store.external_systems import Polled
from trueup.store.task_queue import queue, require_room
from trueup.workspace.workspace import Workspace


def poll_and_follow(workspace: Workspace, connection: str) -> tuple[Polled, Task | None]:
    """Polls a connection's runs. Gives the scan that will see the last of them, if one is owed."""
    [polled] = poll(workspace, [connection], states_only=True)
    settings = workspace.config.connections[connection]
    if not (settings.scans_after_runs and (ended := polled.last_run_ended)):
        return polled, None
    if settings.target != workspace.project.profile.target:
        return polled, None
    with workspace.store.transaction() as tx:
        scans = [*tx.tasks("queued", "running", subject=""), *filter(None, [tx.last_scan()])]
        for scan in (one for one in scans if not (one.local or one.trigger.as_of)):
            if scan.status == "queued":
                return polled, scan
            if scan.started_at and scan.started_at > ended:
                return polled, None
        trigger = Trigger(source="event", by=TRUEUP.name)
        return polled, queue(tx, "scan", trigger, key=f"after {connection} {ended.timestamp()}")


def queue_poll(workspace: Workspace, connection: str, run: int | None) -> Received:
    """For a webhook that tells of a run's end."""
    if run is None:
        return Received(outcome="Nothing to do.")
    with workspace.store.transaction() as tx:
        key = f"poll {connection} {run}"
        if same := tx.tasks(key=key):
            return Received(outcome="Delivered before.", task=same[0].id)
        require_room(tx)
        trigger = Trigger(source="event", by=TRUEUP.name)
        task = queue(tx, "poll", trigger, subject=connection, key=key)
    return Received(outcome="Queued.", task=task.id)


def perform(workspace: Workspace, task: Task, progress: Progress) -> Ending:
    polled, scan = poll_and_follow(workspace, task.subject)
    if polled.trouble:
        raise UnavailableError(polled.trouble)
    return Ending(outcome=f"The scan is {scan.id}." if scan else "No run calls for a scan.")
