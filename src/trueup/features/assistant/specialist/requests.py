"""Queues a task for each incident that goes to the specialist, so that no scan waits."""

from collections.abc import Iterable
from datetime import datetime

from trueup.approve.incidents import IncidentView, view
from trueup.core.access import TRUEUP
from trueup.core.errors import RefusedError
from trueup.core.incidents import CLOSED, NO_FAULT, Incident
from trueup.core.tasks import UNFINISHED, Task, Trigger
from trueup.features.assistant.model_choice import model_for
from trueup.features.assistant.settings import ASSISTANT
from trueup.features.pull_requests.authority import effective_authority
from trueup.store.task_queue import queue, require_room
from trueup.workspace.workspace import Workspace

# Rows that have not come, or a change in the world: no code of the project's would mend those.
_NOT_CODE = (*NO_FAULT, "stale_source", "partial_load", "missing_keys")


def is_left(incident: IncidentView) -> bool:
    """Whether the built-in repairs have had nothing for it."""
    offered = (*incident.proposals, *incident.earlier_proposals)
    kinds = {p.kind for p in offered if p.status != "superseded" and not p.author}
    kinds |= {p.kind for p in incident.proposals}
    repairs = {*kinds, *(one.kind for one in incident.withheld)} & {"code_change", "rerun"}
    return not repairs and incident.cause.kind not in _NOT_CODE


def objection(workspace: Workspace, incident: Incident) -> str:
    config = workspace.config
    if not effective_authority(config).may("report"):
        return "`authority.capability` is observe, so no model is asked. Set it to report."
    if incident.status in (*CLOSED, "repairing", "awaiting_merge"):
        return f"{incident.standing}, so it takes no fix."
    if incident.is_about_cost:
        return f"{incident.id} is about cost, so no wrong result can prove a fix."
    if all(config.domains[name].level < 2 for name in incident.domains if name in config.domains):
        return f"No domain of {incident.id} is at level 2, so no fix could be proposed."
    return ""


def queue_fixes(workspace: Workspace, ids: Iterable[str], as_of: datetime | None) -> None:
    """After a scan: once for an incident and a commit."""
    if not (ASSISTANT.of(workspace.config).repository and (head := workspace.git.head())):
        return
    trigger = Trigger(source="policy", by=TRUEUP.name, target=workspace.target, as_of=as_of)
    with workspace.store.reading() as tx:
        incidents = [view(tx, tx.incident(id)) for id in ids]
    for incident in incidents:
        if is_left(incident) and not objection(workspace, incident):
            with workspace.store.transaction() as tx:
                earlier = tx.tasks(subject=incident.id)
                if not any(
                    t.status in UNFINISHED or t.given.get("commit") == head for t in earlier
                ):
                    queue(tx, "fix", trigger, subject=incident.id, given={"commit": head})


def request_fix(workspace: Workspace, incident_id: str) -> Task:
    """For any open incident. One that is under way stands for it."""
    model_for(ASSISTANT.of(workspace.config), "repository")
    when = workspace.as_of
    trigger = Trigger(source="request", by=workspace.actor, target=workspace.target, as_of=when)
    with workspace.store.transaction() as tx:
        incident = tx.incident(incident_id)
        if why := objection(workspace, incident):
            raise RefusedError(why)
        if waiting := tx.tasks(*UNFINISHED, subject=incident.id):
            return waiting[0]
        require_room(tx)
        return queue(tx, "fix", trigger, subject=incident.id)
