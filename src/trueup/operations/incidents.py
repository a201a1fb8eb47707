"""Operations that read, dismiss and reopen incidents."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Literal, Self, TypeVar

from pydantic import Field, model_validator

from trueup.approve import incidents
from trueup.approve.headlines import description, headline
from trueup.approve.inbox import Inbox, inbox
from trueup.approve.incidents import IncidentView, ProposalView, view
from trueup.approve.next_step import NextStep
from trueup.approve.timeline import Moment, timeline
from trueup.catalog.lookup import known_graph
from trueup.catalog.monitor_readings import failed_scan
from trueup.core.base import Frozen
from trueup.core.incidents import (
    CLOSED,
    OPEN,
    Cause,
    ContractVerdict,
    Damage,
    IncidentOutline,
    IncidentStatus,
    Precedent,
    Severity,
    Symptom,
)
from trueup.core.plans import LIVE, Rehearsal
from trueup.operations.declare import (
    Arguments,
    AssetName,
    ById,
    Id,
    Page,
    Paged,
    WithReason,
    newest_first,
    operation,
)
from trueup.store.transaction import Transaction
from trueup.workspace.workspace import Workspace

Status = Annotated[
    Literal[IncidentStatus, "closed", "all"],
    Field(description="Here `open` is every incident that is not closed."),
]
Read = TypeVar("Read", bound=IncidentOutline)

_MOST = 50  # entries of any list in a tool's answer
_LONGEST = 6_000  # characters of SQL or of a diff there
_STATUSES: dict[str, tuple[str, ...]] = {"open": OPEN, "closed": CLOSED, "all": ()}


class Listing(Paged):
    status: Status = "open"
    asset: AssetName | None = None


class Incidents(Page):
    incidents: tuple[IncidentView, ...]


@operation("GET /incidents")
def list_incidents(workspace: Workspace, given: Listing) -> Incidents:
    """Incidents, newest first. By default, those that are not closed."""
    page, cursor = _page(workspace, Transaction.incidents, given.status, given.asset, given)
    with workspace.store.reading() as tx:
        return Incidents(incidents=tuple(view(tx, one) for one in page), next_cursor=cursor)


@operation("GET /incidents/{id}")
def get_incident(workspace: Workspace, given: ById) -> IncidentView:
    """One incident, with its evidence and proposals."""
    return incidents.incidents(workspace, given.id)[0]


class Closed(Frozen):
    incidents: tuple[IncidentView, ...]  # it, then any that was opened for outdated checks


@operation("POST /incidents/{id}/dismiss", "decides")
def dismiss(workspace: Workspace, given: WithReason) -> Closed:
    """Closes an incident unrepaired."""
    return Closed(incidents=(incidents.dismiss(workspace, given.id, given.reason),))


@operation("POST /incidents/{id}/reopen", "decides")
def reopen(workspace: Workspace, given: WithReason) -> IncidentView:
    """Opens a closed incident again, and takes back a new normal that it set."""
    return incidents.reopen(workspace, given.id, given.reason)


class Timeline(Frozen):
    timeline: tuple[Moment, ...]


@operation("GET /incidents/{id}/timeline")
def get_timeline(workspace: Workspace, given: ById) -> Timeline:
    """When the fault began, and the last 100 things decided or done about it."""
    return Timeline(timeline=tuple(timeline(workspace, get_incident.handler(workspace, given))))


class Proposals(Frozen):
    proposals: tuple[ProposalView, ...]


@operation("GET /proposals")
def list_proposals(workspace: Workspace, last: int | None = 200) -> Proposals:
    """The newest 200 open proposals, with their exact steps. A request has no `incident`."""
    with workspace.store.reading() as tx:
        found = tx.proposals_in(*LIVE, last=last)
    return Proposals(proposals=tuple(ProposalView(**dict(proposal)) for proposal in found))


@operation("GET /proposals/{id}")
def get_proposal(workspace: Workspace, given: ById) -> ProposalView:
    """One proposal, with its plan and that plan's digest."""
    with workspace.store.reading() as tx:
        return ProposalView(**dict(tx.proposal(given.id)))


class Whose(Arguments):
    everyone: bool = False


@operation("GET /inbox")
def get_inbox(workspace: Workspace, given: Whose) -> Inbox:
    """What waits for the caller, by deadline."""
    return inbox(workspace, given.everyone)


class History(Paged):
    asset: AssetName | None = None
    status: Status = "all"
    limit: int = Field(20, ge=1, le=100)


class Brief(Frozen):
    id: str
    status: str
    state: str  # the status, or "accepted"
    headline: str
    summary: str  # as of the last scan that saw the fault
    description: str  # the summary while it is open, and then the headline
    severity: Severity | None
    kind: str
    asset: str
    column: str | None
    since: datetime | None
    opened_at: datetime | None
    resolution: str | None


class Briefs(Page):
    incidents: tuple[Brief, ...]


@operation("GET /history", tool=True)
def get_incident_history(workspace: Workspace, given: History) -> Briefs:
    """Open and closed incidents in brief, newest first. With `asset`, those that touched it."""
    page, cursor = _page(workspace, Transaction.outlines, given.status, given.asset, given)
    return Briefs(incidents=tuple(map(_brief, page)), next_cursor=cursor)


class Which(Arguments):
    incident: Id | None = Field(None, description="Such as INC-7.")
    asset: AssetName | None = None

    @model_validator(mode="after")
    def _named(self) -> Self:
        if not (self.incident or self.asset):
            raise ValueError("give `incident` or `asset`")
        return self


class Fix(Frozen):
    id: str
    kind: str
    status: str
    title: str
    diff: str | None
    rehearsal: Rehearsal | None


class Diagnosis(Frozen):
    id: str
    status: str
    resolution: str | None
    next_step: NextStep | None
    summary: str
    severity: Severity | None
    severity_reason: str
    cause: Cause
    symptoms: tuple[Symptom, ...]
    damage: tuple[Damage, ...]
    blast_radius: tuple[str, ...]
    proposals: tuple[Fix, ...]
    notes: tuple[str, ...]
    repeats: Precedent | None
    contracts: tuple[ContractVerdict, ...]


class RootCauses(Frozen):
    incidents: tuple[Diagnosis, ...]
    note: str


@operation("GET /root-cause", tool=True)
def get_root_cause(workspace: Workspace, given: Which) -> RootCauses:
    """Why a number is wrong, as the last scan found: cause, evidence, damage and proposed fixes.

    For an `asset`, up to five open incidents that reach it. Lists are cut at 50 entries, and SQL
    and diffs at 6,000 characters.
    """
    if given.incident:
        [incident] = incidents.incidents(workspace, given.incident)
        return RootCauses(incidents=(_diagnosis(incident),), note="")
    page, more = _page(workspace, Transaction.incidents, "open", given.asset, Paged(limit=5))
    with workspace.store.reading() as tx:
        found = tuple(_diagnosis(view(tx, one)) for one in page)
        scanned, failed = tx.last_scan(), failed_scan(tx)
    note = "More are open; get_incident_history lists them." if more else ""
    none = "No open incident reaches it, as of the last scan. run_quality_check measures it now."
    if not scanned:
        none = "No scan has finished yet, so nothing is known. Run `trueup scan`."
    return RootCauses(incidents=found, note=" ".join((*failed, note if found else none)).strip())


def _page(
    workspace: Workspace,
    read: Callable[..., list[Read]],
    status: str,
    asset: str | None,
    given: Paged,
) -> tuple[tuple[Read, ...], int | None]:
    touching = [known_graph(workspace).resolve(asset).id] if asset else None
    with workspace.store.reading() as tx:
        found = read(
            tx,
            statuses=_STATUSES.get(status, (status,)),
            touching=touching,
            last=given.limit + 1,
            before=given.cursor,
        )
    return newest_first(found, given.limit)


def _brief(incident: IncidentOutline) -> Brief:
    known = dict(incident) | dict(incident.cause)
    known |= {
        "state": incident.state,
        "headline": headline(incident.cause),
        "description": description(incident),
    }
    return Brief(**{name: known[name] for name in Brief.model_fields})


def _diagnosis(incident: IncidentView) -> Diagnosis:
    def cut(text: str) -> str:
        return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}\n[cut; see {incident.id}]"

    evidence = (e.but(sql=cut(e.sql), result=e.result[:_MOST]) for e in incident.cause.evidence)
    fixes = (
        Fix(**{name: getattr(p, name) for name in Fix.model_fields}).but(
            diff=p.diff and cut(p.diff),
            rehearsal=p.rehearsal and p.rehearsal.but(checks=p.rehearsal.checks[:_MOST]),
        )
        for p in incident.proposals[:_MOST]
    )
    return Diagnosis(
        id=incident.id,
        status=incident.status,
        resolution=incident.resolution,
        next_step=incident.next_step,
        summary=incident.summary,
        severity=incident.severity,
        severity_reason=incident.severity_reason,
        cause=incident.cause.but(evidence=tuple(evidence)),
        symptoms=incident.symptoms[:_MOST],
        damage=incident.damage[:_MOST],
        contracts=incident.contracts[:_MOST],
        blast_radius=incident.blast_radius[:_MOST],
        proposals=tuple(fixes),
        notes=incident.notes,
        repeats=incident.repeats,
    )


@operation(None)
def require_driver_or_scan(workspace: Workspace) -> None:
    """Where nothing can be scanned, an empty list of incidents would read as good news."""
    with workspace.store.reading() as tx:
        is_unscanned = not tx.last_scan()
    if is_unscanned and workspace.missing_driver:
        raise workspace.missing_driver
