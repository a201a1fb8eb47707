"""Which events are worth a message, and whom they concern.

Events only say where to look. A subject's state is then compared with what the channel was last
told, so that the task, the incident and the escalation of one run make one message.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from trueup.approve import gate
from trueup.approve.notices import SCANS, named
from trueup.approve.status import is_under_way
from trueup.core.base import Frozen, utc_now
from trueup.core.incidents import CLOSED, Incident
from trueup.core.messages import Message
from trueup.core.plans import Proposal
from trueup.core.settings import is_address
from trueup.core.tasks import Event, Notice, Task
from trueup.features.notifications import wording
from trueup.features.notifications.settings import NOTIFY
from trueup.store.transaction import Transaction
from trueup.workspace.workspace import Workspace

_HISTORY = timedelta(days=1)  # after which only what is still unsettled is told
_ENDINGS = ("succeeded", "failed", "blocked", "cancelled")


class News(Frozen):
    subject: str
    message: Message
    domains: tuple[str, ...]  # whose owners hear
    noticed: tuple[str, ...] = ()  # the people whom its notices name
    reached: tuple[str, ...] = ()  # the owners of what uses the data
    warning: Message | None = None  # what they get instead, having nothing to decide


class _Told(Frozen):
    status: str = ""
    requests: tuple[str, ...] = ()
    reached: tuple[str, ...] = ()


@dataclass
class Changes:
    at: datetime = field(default_factory=utc_now)
    moved: bool = False
    spread: bool = False
    worsened: bool = False
    acknowledged: bool = False  # somebody has answered its escalation
    notices: list[Notice] = field(default_factory=list)
    tasks: dict[str, Task] = field(default_factory=dict)


def news_for(
    workspace: Workspace, tx: Transaction, channel: str, events: Sequence[Event]
) -> Iterator[News]:
    kind, settings = f"told {channel}", NOTIFY.of(workspace.config).channels[channel]
    for subject, changes in by_subject(tx, events).items():
        told = _Told.model_validate(tx.recall_one(kind, subject) or {})
        if subject == SCANS:
            found, told = _of_scans(workspace, changes, told, settings.all_tasks)
        elif subject.startswith("PRP-"):
            found, told = _of_request(workspace, tx, tx.proposal(subject), changes, told)
        elif settings.hears((incident := tx.incident(subject)).severity) or told.status:
            changes.moved |= changes.worsened and bool(settings.severity) and not told.status
            found, told = _of_incident(workspace, tx, incident, changes, told)
        else:
            continue
        if found:
            tx.remember(kind, subject, told.model_dump(mode="json"))
        yield from found


def by_subject(tx: Transaction, events: Sequence[Event]) -> dict[str, Changes]:
    found: dict[str, Changes] = defaultdict(Changes)
    for event in events:
        if event.kind == "incident":
            changes = found[event.subject]
            changes.moved = True
        elif event.kind == "audit" and event.text == "incident.spread":
            changes = found[event.subject]
            changes.spread = True
        elif event.kind == "audit" and event.text == "incident.worsened":
            changes = found[event.subject]
            changes.worsened = True
        elif event.kind == "audit" and event.text == "escalation.acknowledged":
            changes = found[tx.notice(event.subject).incident or SCANS]
            changes.acknowledged = True
        elif event.kind == "audit" and event.text in ("proposal.made", "proposal.approved_in_part"):
            changes = found[_thread(tx, event.subject)]
        elif event.kind == "notice" and (notice := tx.notice(event.subject)).status == "open":
            alone = notice.subject if notice.subject.startswith("PRP-") else SCANS
            changes = found[notice.incident or alone]
            changes.notices.append(notice)
        elif event.kind == "task" and event.text in _ENDINGS:
            task = tx.task(event.subject)
            if task.kind not in ("scan", "run") or task.status != event.text:
                continue
            changes = found[_thread(tx, task.subject) if task.kind == "run" else SCANS]
            changes.tasks[task.id] = task
        else:
            continue
        changes.at = event.at
    return found


def _thread(tx: Transaction, proposal_id: str) -> str:
    return tx.proposal(proposal_id).incident or proposal_id


def _of_request(
    workspace: Workspace, tx: Transaction, request: Proposal, changes: Changes, told: _Told
) -> tuple[list[News], _Told]:
    asks = request.status == "pending" and _request(request) not in told.requests
    tasks = [task for task in changes.tasks.values() if task.status != "cancelled"]
    if not (asks or changes.notices or (tasks and not _is_old(changes.at))):
        return [], told
    news = News(
        subject=request.id,
        message=wording.about_request(workspace, tx, request, changes.notices, tasks),
        domains=tuple(named(workspace, request.waiting_for or request.domains)),
        noticed=tuple(person for notice in changes.notices for person in notice.to),
    )
    return [news], _Told(status=request.status, requests=(_request(request),))


def _of_scans(
    workspace: Workspace, changes: Changes, told: _Told, every: bool
) -> tuple[list[News], _Told]:
    ended = [task for task in changes.tasks.values() if task.status != "cancelled"]
    found = []
    earlier = [task for task in ended[:-1] if every and not _is_old(task.created_at)]
    for task in (*earlier, *ended[-1:]):
        notice = changes.notices[-1] if changes.notices and task is ended[-1] else None
        turned = (task.status == "failed") != (told.status == "failed")
        if notice or turned or every:
            message = wording.about_scan(workspace, task, notice, mended=turned)
            domains, noticed = tuple(workspace.config.domains), notice.to if notice else ()
            found.append(News(subject=SCANS, message=message, domains=domains, noticed=noticed))
            told = _Told(status=task.status)
    return found, told


def _of_incident(
    workspace: Workspace, tx: Transaction, incident: Incident, changes: Changes, told: _Told
) -> tuple[list[News], _Told]:
    closed, proposals = incident.status in CLOSED, tx.proposals(incident.id)
    if closed and _is_old(changes.at) and not (told.status or changes.notices):
        return [], told
    requests = {_request(p): p for p in proposals if p.status == "pending" and p.plan}
    asking = [p for key, p in requests.items() if key not in told.requests]
    asking += [p for p in proposals if any(n.subject == p.id for n in changes.notices)]
    domains = [name for p in asking for name in named(workspace, p.waiting_for or p.domains)]
    # Files are written within a moment of the approval, and that gives a message of its own.
    writing = any(is_under_way(tx, p) and gate.edits_files(p) for p in proposals)
    moved = changes.moved and incident.status != told.status and not (writing and told.status)
    tasks = list(changes.tasks.values())
    ran = any(task.status != "cancelled" for task in tasks)
    if moved or ran or changes.spread or any(n.kind == "review" for n in changes.notices):
        domains += concerned(workspace, incident, proposals)
    elif not (asking or changes.notices):
        return [], told
    users = () if closed else _users(workspace, incident, told.reached)
    news = News(
        subject=incident.id,
        message=wording.about_incident(workspace, tx, incident, changes.notices, tasks),
        domains=tuple(dict.fromkeys(domains or concerned(workspace, incident, proposals))),
        noticed=tuple(person for notice in changes.notices for person in notice.to),
        reached=told.reached if closed else users,
        warning=None if closed else wording.to_users(workspace, incident),
    )
    reached = () if closed else (*told.reached, *users)
    return [news], _Told(status=incident.status, requests=tuple(requests), reached=reached)


def _is_old(moment: datetime) -> bool:
    return utc_now() - moment > _HISTORY


def _request(proposal: Proposal) -> str:
    """The same for a plan that an hourly scan has only refreshed, which keeps `escalate_at`."""
    waiting = sorted(proposal.waiting_for or proposal.domains)
    return f"{proposal.kind} {proposal.escalate_at or proposal.id} {waiting}"


def concerned(workspace: Workspace, incident: Incident, proposals: Sequence[Proposal]) -> list[str]:
    names = (*incident.domains, *(name for proposal in proposals for name in proposal.domains))
    domains = named(workspace, names)
    return [name for name, domain in domains.items() if domain.level > 0] or list(domains)


def _users(workspace: Workspace, incident: Incident, told: Sequence[str]) -> tuple[str, ...]:
    """While its domains only observe, trueup is on trial and writes to nobody outside them."""
    if all(domain.level < 2 for domain in named(workspace, incident.domains).values()):
        return ()
    uses = (a for a in incident.affected if a.asset.startswith(("exposure.", "external.")))
    return tuple(o for use in uses for o in use.owners if is_address(o) and o not in told)
