"""What a pager is told: one alert for each severe incident, acknowledged and resolved with it."""

import secrets
from collections.abc import Iterator, Sequence

from trueup.approve.notices import SCANS
from trueup.core.base import Frozen
from trueup.core.incidents import CLOSED, Incident
from trueup.core.messages import Alert, AlertAction, Message
from trueup.core.tasks import Event
from trueup.features.notifications import wording
from trueup.features.notifications.news import Changes, by_subject, concerned
from trueup.features.notifications.settings import NOTIFY, Channel
from trueup.store.transaction import Transaction
from trueup.workspace.workspace import Workspace

FAILED_SCANS = 3  # in a row, after which nobody is watching the warehouse
_IN_HAND = ("repairing", "awaiting_merge")


class _Paged(Frozen):
    key: str  # random, as the same service may hear from another store's INC-1
    last: AlertAction = "resolve"
    failed_scans: int = 0


def alerts_for(
    workspace: Workspace, tx: Transaction, name: str, events: Sequence[Event]
) -> Iterator[tuple[str, Message, Alert]]:
    channel, kind = NOTIFY.of(workspace.config).channels[name], f"paged {name}"
    for subject, changes in by_subject(tx, events).items():
        fresh = {"key": f"trueup-{subject}-{secrets.token_hex(8)}"}
        paged = before = _Paged.model_validate(tx.recall_one(kind, subject) or fresh)
        tasks = [task for task in changes.tasks.values() if task.status != "cancelled"]
        if subject == SCANS and tasks:
            for task in tasks:
                paged = paged.but(failed_scans=(paged.failed_scans + 1) * (task.status == "failed"))
            actions = _of_scans(channel, paged)
            message = wording.about_scan(workspace, tasks[-1], None, mended=True)
        elif subject.startswith("INC-"):
            incident = tx.incident(subject)
            domains = concerned(workspace, incident, tx.proposals(subject))
            is_due = channel.hears(incident.severity) and bool(channel.among(domains))
            actions = _of_incident(incident, changes, paged.last, is_due)
            message = wording.about_incident(workspace, tx, incident, changes.notices, tasks)
        else:
            continue
        for action in actions:
            paged = paged.but(last=action)
            yield subject, message, Alert(action=action, key=paged.key)
        if paged != before:
            tx.remember(kind, subject, paged.model_dump(mode="json"))


def _of_scans(channel: Channel, paged: _Paged) -> list[AlertAction]:
    if paged.last != "resolve":
        return [] if paged.failed_scans else ["resolve"]
    return ["trigger"] if paged.failed_scans >= FAILED_SCANS and channel.hears("high") else []


def _of_incident(
    incident: Incident, changes: Changes, last: AlertAction, is_due: bool
) -> list[AlertAction]:
    """An open alert gets no second trigger, which would undo a resolve by hand in the pager."""
    is_stuck = any(task.status in ("failed", "blocked") for task in changes.tasks.values())
    if incident.status in CLOSED:
        return [] if last == "resolve" else ["resolve"]
    if last == "resolve":
        needs_someone = is_stuck or incident.status != "repairing"
        return ["trigger"] if is_due and needs_someone else []
    if is_stuck:  # an acknowledged alert stays silent, whatever it is sent
        return ["resolve", "trigger"] if last == "acknowledge" else []
    is_taken = changes.acknowledged or (changes.moved and incident.status in _IN_HAND)
    return ["acknowledge"] if is_taken and last == "trigger" else []
