"""Words the messages, for an owner who reads them on a phone."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from urllib.parse import quote

from pydantic import JsonValue

from trueup.approve.headlines import description
from trueup.approve.next_step import NOTHING, next_step
from trueup.approve.notices import named
from trueup.core.base import utc_now
from trueup.core.incidents import CLOSED, DRIFTS, Incident
from trueup.core.messages import Message, Section, one_line, sections
from trueup.core.plans import LIVE, Proposal
from trueup.core.step_descriptions import describe
from trueup.core.tasks import Notice, Task
from trueup.measure.wording import days_in_words, listed, short, when
from trueup.store.transaction import Transaction
from trueup.workspace.feature import feature_for
from trueup.workspace.workspace import Workspace

_STATES = {
    "open": "is open",
    "awaiting_approval": "needs a decision",
    "awaiting_merge": "waits for a commit",
    "repairing": "is being repaired",
    "resolved": "is resolved",
    "dismissed": "is dismissed",
    "accepted": "is accepted",
}
# Also the commands' names.
_PAGES = {"INC": "incidents", "TSK": "tasks", "RCP": "receipts", "PRP": "proposals"}


def about_incident(
    workspace: Workspace,
    tx: Transaction,
    incident: Incident,
    notices: Sequence[Notice],
    tasks: Sequence[Task],
) -> Message:
    proposals, closed = tx.proposals(incident.id), incident.status in CLOSED
    fixes = [p for p in proposals if p.plan and p.status in LIVE]
    asks = any(fix.status == "pending" for fix in fixes)
    review = next((n.subject for n in notices if n.kind == "review"), None)
    state = "needs a decision" if asks and closed else _STATES[incident.state]
    if any(task.status == "blocked" for task in tasks):
        state = "has a blocked repair"
    elif any(task.status == "failed" for task in tasks) and not closed:
        state = f"{state} after a failed run"
    elif review:
        state = f"{state}, and its receipt needs a review"
    escalated = "Escalation: " * any(notice.kind == "escalation" for notice in notices)
    told = {notice.subject for notice in notices}
    now = [notice.text for notice in notices]
    now += [_task(task) for task in tasks if task.subject not in told]
    left = next_step(tx, incident, proposals).text if closed and not fixes else NOTHING
    parts = sections(
        Now=[*now, incident.resolution or ""],
        Next=[left] * (left != NOTHING),
        Severity=[] if closed else _severity(incident),
        Cause=_cause(incident),
        Contract=[] if closed else list(_contracts(incident)),
        Since=[] if closed else _since(workspace, incident),
        Damage=[] if closed else _damage(incident),
        **{"Reached" if closed else "Reaches": _reach(incident)},
        Fix=[line for fix in fixes for line in _fix(workspace, tx, fix)],
        Meanwhile=[p.title for p in proposals if p.status == "pending" and not p.plan],
        Note=[] if closed else [*incident.notes, *_withheld(incident)],
    )
    grave = incident.severity in ("critical", "high") and not closed
    headline = f"{escalated}{incident.id} {state}" + f" ({incident.severity})" * grave
    summary = description(incident)
    message = _message(workspace, headline, summary, parts, review or incident.id, asks)
    cause = incident.cause
    return _stating(
        message,
        type=f"incident.{incident.status}",
        **incident.model_dump(mode="json", include={"id", "severity", "domains"}),
        accepted=incident.is_accepted,
        cause=cause.kind,
        asset=cause.asset,
        column=cause.column,
    )


def about_request(
    workspace: Workspace,
    tx: Transaction,
    request: Proposal,
    notices: Sequence[Notice],
    tasks: Sequence[Task],
) -> Message:
    asks, steps = request.status == "pending", describe(request.plan) if request.plan else ()
    parts = sections(
        Now=[notice.text for notice in notices] or [_task(task) for task in tasks],
        Steps=[step.summary for step in steps],
        Decision=list(_fix(workspace, tx, request))[1:] if asks else [],
    )
    state = f"{request.id} needs a decision" if asks else request.standing
    headline = f"Escalation: {_trouble(tx, request) or state}" if notices else state
    message = _message(workspace, headline, request.title, parts, request.id, asks)
    return _stating(message, type=f"request.{request.status}")


def _trouble(tx: Transaction, request: Proposal) -> str:
    steps = request.plan.outside if request.plan else ()
    said = (feature_for(step.kind).step_trouble(tx, step, request.id) for step in steps)
    return next(filter(None, said), "")


def to_users(workspace: Workspace, incident: Incident) -> Message:
    domains = named(workspace, incident.domains).values()
    parts = sections(
        Severity=_severity(incident),
        Since=_since(workspace, incident),
        Drift=[one.detail for one in incident.symptoms if one.metric in DRIFTS],
        Damage=_damage(incident),
        Reaches=_reach(incident),
    )
    headline = f"{incident.id} affects data that you use"
    message = _message(workspace, headline, incident.summary, parts, incident.id)
    owners = listed(owner for domain in domains for owner in domain.owners)
    action = f"Ask {owners} about the repair."
    if incident.cause.kind == "input_drift":
        action = f"If you train the model again, ask {owners} to pin its new training window."
    return message.but(action=one_line(action), link=None)


def about_scan(workspace: Workspace, task: Task, notice: Notice | None, mended: bool) -> Message:
    if task.status == "succeeded":
        headline = "Scans work again" if mended else f"Scan {task.id} finished"
        message = _message(workspace, headline, task.outcome, (), task.id)
        return _stating(message, type="scan.succeeded")
    parts = sections(Meanwhile=["New faults go unnoticed until a scan succeeds."])
    headline = "Escalation: scans fail" if notice else f"Scan {task.id} failed"
    message = _message(workspace, headline, notice.text if notice else task.outcome, parts, task.id)
    return _stating(message, type=f"scan.{task.status}", severity="high")


def about_test(workspace: Workspace, channel: str) -> Message:
    url = workspace.config.url
    return Message(
        headline=one_line(f"[{workspace.store.project}] Test"),
        summary=one_line(f"{workspace.actor} tried the channel {channel}. Nothing is wrong."),
        action="Open trueup" if url else "Set `url` in trueup.yml to get links.",
        link=url,
        footer=_as_of(workspace),
        facts={"type": "test", "project": workspace.store.project, "severity": "low"},
    )


def _message(
    workspace: Workspace,
    headline: str,
    summary: str,
    parts: tuple[Section, ...],
    id: str,
    asks: bool = False,
) -> Message:
    project, page = workspace.store.project, _PAGES[id[:3]]
    action, link, footer = f"Run: trueup {page} {id}", None, _as_of(workspace)
    if url := workspace.config.url:
        action = "Review and decide" if asks else f"Open {id}"
        link = f"{url.rstrip('/')}/p/{quote(project, safe='')}/{page}/{id}"
        footer += " Opening the link approves nothing." * asks
    return Message(
        headline=one_line(f"[{project}] {headline}"),
        summary=one_line(summary),
        sections=parts,
        action=action,
        link=link,
        footer=footer,
        facts={"project": project, "id": id},
    )


def _stating(message: Message, **facts: JsonValue) -> Message:
    return message.but(facts=message.facts | facts)


def _as_of(workspace: Workspace) -> str:
    return f"As of {_when(workspace, utc_now())}."


def _when(workspace: Workspace, moment: datetime) -> str:
    return when(moment, workspace.config.timezone)


def _task(task: Task) -> str:
    ending = {"blocked": "is blocked", "cancelled": "was cancelled"}.get(task.status, task.status)
    return f"The run of {task.subject} ({task.id}) {ending}: {task.outcome}"


def _cause(incident: Incident) -> list[str]:
    cause = incident.cause
    place = ".".join(filter(None, (short(cause.asset), cause.column)))
    commit = f", from commit {cause.commit[:8]}" if cause.commit else ""
    kind = "not found; seen" if cause.kind == "unknown" else cause.kind.replace("_", " ")
    claims = [] if incident.status in CLOSED else [e.claim for e in cause.evidence[:2]]
    return [f"{kind.capitalize()} in {place}{commit}", *claims]


def _contracts(incident: Incident) -> Iterator[str]:
    for one in incident.contracts:
        yield f"{one.headline}. {one.facts[0]}"
        yield from (breach.claim for breach in one.breaches[:1])
        if one.constraint:
            yield f"A constraint that {one.constraint.says} would have caught it"


def _since(workspace: Workspace, incident: Incident) -> list[str]:
    if since := incident.cause.since:
        return [_when(workspace, since)]
    if incident.days:
        return [days_in_words(incident.days)]
    return [f"Noticed {_when(workspace, incident.opened_at)}"] if incident.opened_at else []


def _severity(incident: Incident) -> list[str]:
    return [f"{incident.severity}: {incident.severity_reason}"] if incident.severity else []


def _damage(incident: Incident) -> list[str]:
    by_asset = groupby(incident.damage, key=lambda damage: damage.asset)
    return [f"{short(asset)}: {', '.join(map(str, found))}" for asset, found in by_asset]


def _reach(incident: Incident) -> list[str]:
    """Deadlines first, so that a long list is cut at its other end."""
    models = [a for a in incident.affected if a.kind in ("model", "snapshot") and not a.deadline]
    others = sorted((a for a in incident.affected if a not in models), key=lambda a: not a.deadline)
    lines = [
        f"{short(entry.asset)}, {entry.kind_in_words}"
        + (f", due {entry.deadline}" if entry.deadline else "")
        + (f" ({listed(entry.owners)})" if entry.owners else "")
        for entry in others
    ]
    return [*lines, listed(short(model.asset) for model in models)]


def _fix(workspace: Workspace, tx: Transaction, fix: Proposal) -> Iterator[str]:
    yield f"{fix.id}: {fix.title}"
    if fix.status != "pending":
        grant = tx.grant(fix.id)
        step = " Commit its files, then scan again." * (fix.kind == "code_change")
        yield f"Approved by {grant.given_by}.{step}" if grant else step
        return
    facts = ["Its rehearsal passed."] if fix.rehearsal and fix.rehearsal.passed else []
    if fix.plan and not all(step.reversible for step in describe(fix.plan)):
        facts.append("It cannot be fully undone.")
    facts += [f"Offered by {fix.author}."] if fix.author else []
    facts += [f"{approval.by} has approved." for approval in fix.approvals]
    yield " ".join((*facts, fix.asks_because))
    domains = named(workspace, fix.waiting_for or fix.domains)
    who = listed(f"{name} ({listed(domain.owners, 2)})" for name, domain in domains.items())
    until = f", until {_when(workspace, fix.expires_at)}" if fix.expires_at else ""
    yield f"{fix.id} waits for {who}{until}."


def _withheld(incident: Incident) -> list[str]:
    return [f"Not proposed: {one.title}. It needs {one.needs}." for one in incident.withheld]
