"""Shows incidents with their proposals, and lets an owner dismiss or reopen one."""

from collections import Counter
from datetime import date

from pydantic import computed_field

from trueup.approve import gate
from trueup.approve.next_step import NextStep, next_step
from trueup.approve.notices import close_notices
from trueup.approve.status import owners_of, unfinished_undos
from trueup.core.errors import RefusedError
from trueup.core.incidents import ACCEPTED, CLOSED, DRIFTS, OUTAGES, Incident
from trueup.core.plans import LIVE, Proposal
from trueup.core.step_descriptions import StepInfo, describe
from trueup.store.transaction import Transaction
from trueup.workspace.feature import features_in_use
from trueup.workspace.scan_history import for_target
from trueup.workspace.workspace import Workspace, refusals_audited

_LASTING = 3  # days
_UNLIKE = 0.2  # between the sizes of two days of one change
_BEST_FIRST = (
    "code_change",
    "rerun",
    "undo",
    "hold_sync",
    "sensor_change",
    "cleanup",
    "notify_producer",
)


class ProposalView(Proposal):
    @computed_field  # type: ignore[prop-decorator]
    @property
    def digest(self) -> str | None:
        return self.plan.digest if self.plan else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def steps(self) -> tuple[StepInfo, ...]:
        return describe(self.plan) if self.plan else ()


class IncidentView(Incident):
    proposals: tuple[ProposalView, ...] = ()  # those that can be decided now, best first
    earlier_proposals: tuple[ProposalView, ...] = ()
    next_step: NextStep | None = None


def view(tx: Transaction, incident: Incident) -> IncidentView:
    proposals = [ProposalView(**dict(proposal)) for proposal in tx.proposals(incident.id)]
    current = [p for p in proposals if p.status in LIVE]
    current.sort(key=lambda p: (_BEST_FIRST.index(p.kind), bool(p.author)))
    earlier = [p for p in proposals if p.status not in LIVE]
    last = next((p for p in reversed(proposals) if p.plan and p.kind != "undo"), None)
    if last and last.status == "rejected" and incident.status == "open":
        note = f"{last.id} was rejected. `trueup reconsider {last.id}` offers it again."
        incident = incident.but(notes=(*incident.notes, note))
    if incident.status not in CLOSED:
        incident = incident.but(notes=(*incident.notes, *unfinished_undos(tx, proposals)))
    for feature in features_in_use(None, tx) if incident.status == "resolved" else ():
        incident = incident.but(notes=(*incident.notes, *feature.resolved_notes(tx, incident)))
    return IncidentView(
        **dict(incident),
        proposals=tuple(current),
        earlier_proposals=tuple(earlier),
        next_step=next_step(tx, incident, [*earlier, *current]),
    )


def incidents(workspace: Workspace, id: str | None = None) -> list[IncidentView]:
    _ = workspace.config
    with workspace.store.reading() as tx:
        found = [tx.incident(id)] if id else tx.incidents(open_only=True)
        return [view(tx, incident) for incident in found]


def dismiss(
    workspace: Workspace, id: str, reason: str = "", *, accept: bool = False
) -> IncidentView:
    """Closes an incident unrepaired. With `accept`, what it found is the new normal."""
    actor = workspace.actor
    with workspace.store.reading() as tx:
        incident = tx.incident(id)
    ownership = owners_of(workspace, [incident.cause.asset])
    action = "accept" if accept else "dismiss"
    with refusals_audited(workspace, action, incident.id), workspace.store.transaction() as tx:
        gate.require_owner(workspace.who, ownership)
        incident = tx.incident(id)
        if incident.status in (*CLOSED, "repairing"):
            raise RefusedError(f"{incident.standing}, so it cannot be {action}ed.")
        for proposal in tx.proposals(incident.id):
            if proposal.status in ("pending", "approved"):
                tx.save_proposal(proposal.but(status="superseded"))
        target = incident.target
        tx.remember(for_target("dismissed", target), incident.id, incident.id)
        # Scans now learn these assets' figures again, and reopening needs the healthy ones.
        healthy = {
            asset: tx.recall_one(for_target("assets", target), asset) for asset in incident.shows_in
        }
        tx.remember(for_target("assets when closed", target), incident.id, healthy)
        if incident.cause.commit and not incident.is_about_cost:
            tx.remember(for_target("commits", target), incident.cause.commit, "accepted")
        known = tx.recall(for_target("accepted", target))
        for changed, days in _new_normals(incident).items() if accept else ():
            tx.remember(for_target("accepted", target), changed, [*known.get(changed, ()), *days])
        how = ACCEPTED if accept else "dismissed"
        resolution = f"{how} by {actor}" + (f": {reason}" if reason else "")
        incident = tx.save_incident(incident.but(status="dismissed", resolution=resolution))
        tx.audit(actor, f"incident.{action}ed", incident.id, {"reason": reason})
        close_notices(tx, incident.id, actor)
        return view(tx, incident)


def reopen(workspace: Workspace, id: str, reason: str = "") -> IncidentView:
    """Takes back what closing it did. The next scan judges it afresh, and proposes."""
    with workspace.store.reading() as tx:
        incident = tx.incident(id)
    ownership, target = owners_of(workspace, [incident.cause.asset]), incident.target
    with refusals_audited(workspace, "reopen", incident.id), workspace.store.transaction() as tx:
        gate.require_owner(workspace.who, ownership)
        incident = tx.incident(id)
        if incident.status not in CLOSED:
            raise RefusedError(f"{incident.standing}, so it cannot be reopened.")
        for other in tx.incidents(open_only=True):
            if (other.target, other.cause.key) == (target, incident.cause.key):
                raise RefusedError(f"{other.id} is open for the same cause. Close that one first.")
        for key, closed in tx.recall(for_target("dismissed", target)).items():
            if closed == incident.id:
                tx.forget(for_target("dismissed", target), key)
        healthy = tx.recall_one(for_target("assets when closed", target), incident.id) or {}
        tx.forget(for_target("assets when closed", target), incident.id)
        for asset, figures in healthy.items():
            tx.remember(for_target("assets", target), asset, figures or {})
        if incident.cause.commit and not incident.is_about_cost:
            tx.forget(for_target("commits", target), incident.cause.commit)
        known = tx.recall(for_target("accepted", target))
        for changed, days in _new_normals(incident).items() if incident.is_accepted else ():
            left = Counter(known.get(changed, ())) - Counter(days)
            tx.remember(for_target("accepted", target), changed, list(left.elements()))
        incident = tx.save_incident(incident.but(status="open", resolution=None))
        tx.audit(workspace.actor, "incident.reopened", incident.id, {"reason": reason})
        return view(tx, incident)


def _new_normals(incident: Incident) -> dict[str, list[str]]:
    """The days that set them, by asset. A posted series or a cost has its own, apart from those."""
    apart = ("posted_metric", "cost")
    starts = {s.monitor: {s.days[0]} for s in incident.symptoms if s.metric in apart}
    measured = [s for s in incident.symptoms if s.metric not in (*apart, "check", *DRIFTS)]
    # A short outage is no level to expect from then on.
    passing = incident.cause.kind in (*OUTAGES, "stale_source") and len(incident.days) < _LASTING
    if measured and incident.days and not passing:
        # The first day may have changed only in part, and then the last one tells the level.
        volumes = (s.sizes for s in measured if s.metric in ("row_count", "total") and s.sizes)
        moved = (v[-1][0] for v in volumes if abs(v[-1][1] - v[0][1]) > _UNLIKE)
        days = {incident.days[0], max(moved, default=incident.days[0])}
        starts |= dict.fromkeys((incident.cause.asset, *(s.asset for s in measured)), days)
    return {changed: sorted(map(date.isoformat, days)) for changed, days in starts.items()}
