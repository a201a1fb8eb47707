"""A git host's webhook. It only queues: the job reads the pull request for itself."""

from collections.abc import Mapping
from hashlib import sha256

from trueup.core.pulls import Pull, PullRecord
from trueup.core.tasks import Received, Task, Trigger
from trueup.features.pull_requests.authority import EffectiveAuthority, effective_authority
from trueup.features.pull_requests.checkouts import repository_of
from trueup.features.pull_requests.git_hosts import read_delivery
from trueup.features.pull_requests.git_hosts.types import Delivery, QueuedCommit
from trueup.features.pull_requests.states import RECENT, note_state
from trueup.store.task_queue import queue, require_room
from trueup.store.transaction import Transaction
from trueup.workspace.workspace import Workspace

MAX_AGAIN = 20  # reviews for one push to a base
DELIVERIES = "deliveries"


class Pushed(Received):
    tasks: tuple[str, ...] = ()


def receive(workspace: Workspace, headers: Mapping[str, str], body: bytes) -> Received:
    delivery = read_delivery(repository_of(workspace), headers, body)
    if delivery.pushed:
        return _pushed(workspace, delivery, sha256(body).hexdigest())
    if delivery.queued:
        return _queued(workspace, delivery, delivery.queued)
    if not (pull := delivery.pull):
        return Received(outcome="Nothing to do: it is about no pull request of this repository.")
    with workspace.store.transaction() as tx:
        if earlier := tx.recall_one(DELIVERIES, delivery.id):
            return Received(outcome="Delivered before.", task=earlier["task"])
        received = _take(workspace, tx, delivery, pull, sha256(body).hexdigest())
        tx.remember(DELIVERIES, delivery.id, {"task": received.task})
    note_state(workspace, pull)
    return received


def request_review(workspace: Workspace, number: int) -> Task:
    workspace.require("propose")
    repository_of(workspace)
    trigger = Trigger(source="request", by=workspace.actor, target=workspace.target)
    with workspace.store.transaction() as tx:
        waiting = tx.tasks("queued", subject=subject_of(number))
        asked = (task for task in waiting if task.trigger.source == "request")
        return next(asked, None) or _queue(tx, trigger, "", number)


def subject_of(number: int) -> str:
    return f"pull request {number}"


def review_of(tx: Transaction, pull: Pull) -> PullRecord:
    key = f"review {pull.url}"
    return next(iter(tx.pulls(key=key, last=1)), PullRecord(key=key, role="reviewed", title=""))


def save_review(tx: Transaction, pull: Pull, **changes: object) -> PullRecord:
    return tx.save_pull(review_of(tx, pull).but(pull=pull, title=pull.title[:300], **changes))


def _take(
    workspace: Workspace, tx: Transaction, delivery: Delivery, pull: Pull, digest: str
) -> Received:
    if not delivery.wants_review or pull.state != "open":
        return Received(outcome="Nothing to review.")
    allowed = effective_authority(workspace.config)
    if objection := allowed.objection("pull_request", delivery.actor, pull.base):
        return Received(outcome=f"Not reviewed. {objection}")
    if not allowed.may("report"):
        outcome = "Seen and not reviewed: `authority.capability` is observe."
        save_review(tx, pull, outcome=outcome, task=None)
        return Received(outcome=outcome)
    # The delivery's id is not signed, so a replay under a new one must come to nothing too.
    # The commit would not do as a key, since a branch may be forced back to one that was reviewed.
    key = f"review {digest}"
    task = _queue(tx, _trigger(delivery), key, pull.number, pull.commit)
    return Received(outcome="Queued.", task=task.id)


def _pushed(workspace: Workspace, delivery: Delivery, digest: str) -> Pushed:
    """Only a commit that has been reviewed is reviewed again.

    Whoever pushed to the base must not come to answer for one whose own actor was ruled out.
    """
    allowed = effective_authority(workspace.config)
    if objection := allowed.objection("pull_request", delivery.actor, delivery.pushed):
        return Pushed(outcome=f"Nothing is reviewed again. {objection}")
    if not allowed.may("report"):
        return Pushed(outcome="Nothing is reviewed again: `authority.capability` is observe.")
    with workspace.store.transaction() as tx:
        # By its body, which is signed, and which a redelivery and a replay both repeat.
        if earlier := tx.recall_one(DELIVERIES, digest):
            return Pushed(outcome="Delivered before.", tasks=earlier["tasks"])
        records = (one for one in tx.pulls(last=RECENT) if one.role == "reviewed" and one.task)
        pulls = [one.pull for one in records if one.pull and one.pull.state == "open"]
        stale = sorted((p for p in pulls if p.base == delivery.pushed), key=lambda p: -p.number)
        tasks = [_again(tx, _trigger(delivery), pull).id for pull in stale[:MAX_AGAIN]]
        tx.remember(DELIVERIES, digest, {"tasks": tasks})
    outcome = f"Open pull requests to review again: {len(tasks)}."
    if left := len(stale) - len(tasks):
        outcome += f" Older ones that keep their status: {left}."
    return Pushed(outcome=outcome, tasks=tasks)


def _queued(workspace: Workspace, delivery: Delivery, queued: QueuedCommit) -> Received:
    """The actor does not count: it is whoever may merge, or the host's own bot."""
    allowed = effective_authority(workspace.config)
    if objection := queue_objection(allowed, queued):
        return Received(outcome=f"Not reviewed. {objection}")
    with workspace.store.transaction() as tx:
        require_room(tx)
        task = queue(
            tx,
            "review",
            _trigger(delivery),
            subject=f"the merge queue of {queued.base}",
            key=f"queued {queued.commit}",  # GitLab tells of a pipeline at each of its steps
            given={"queued": queued.model_dump()},
        )
    return Received(outcome="Queued.", task=task.id)


def queue_objection(allowed: EffectiveAuthority, queued: QueuedCommit) -> str:
    if not allowed.may("comment"):
        return f"`authority.capability` is {allowed.capability}, which sets no status."
    return allowed.objection("pull_request", None, queued.base)


def _again(tx: Transaction, trigger: Trigger, pull: Pull) -> Task:
    """One that waits will fetch the base when it starts, so a run of pushes leaves no backlog."""
    waiting = tx.tasks("queued", subject=subject_of(pull.number))
    found = next((task for task in waiting if task.given.get("commit") == pull.commit), None)
    return found or _queue(tx, trigger, "", pull.number, pull.commit, again=True)


def _trigger(delivery: Delivery) -> Trigger:
    return Trigger(source="event", by=delivery.actor[:100] or "a webhook")


def _queue(
    tx: Transaction,
    trigger: Trigger,
    key: str,
    number: int,
    commit: str | None = None,
    **more: bool,
) -> Task:
    require_room(tx)
    given = {"number": number, "commit": commit, **more}
    return queue(tx, "review", trigger, subject=subject_of(number), key=key, given=given)
