"""Works out what an owner should do next about an incident. Pages and commands only show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from trueup.approve import gate
from trueup.approve.status import is_under_way, unfinished_undos
from trueup.core.base import Frozen
from trueup.core.incidents import CLOSED, Incident
from trueup.core.plans import LIVE, Proposal
from trueup.core.settings import Domain
from trueup.measure.wording import listed, short
from trueup.store.transaction import Transaction

Action = Literal[
    "decide",
    "apply_diff",
    "merge",
    "scan",
    "follow",
    "replay",
    "resume",
    "undo",
    "reconsider",
    "mark_done",
    "release",
    "accept",
]
_MAY_BE_MEANT = ("real_change", "input_drift", "code_change", "new_value", "cost_jump")
NOTHING = "Nothing is left to do."
_REOPENED = "It was reopened, and these figures are from before. Scan, to judge it afresh."
_STOPPED = "trueup is stopped. Resume it, so that the fix can run."


class NextStep(Frozen):
    text: str
    action: Action | None = None  # None: nothing is left, or it is for somebody else
    subject: str = ""  # the id that the action takes
    fix: str | None = None  # the proposal that matters most now, or that ran last


@dataclass(frozen=True)
class Viewer:
    """Who is looking, and what they can do from there. By default, any owner in a checkout."""

    name: str | None = None
    domains: Mapping[str, Domain] = field(default_factory=dict)
    writes_files: bool = True
    has_worker: bool = True


def next_step(
    tx: Transaction, incident: Incident, proposals: Sequence[Proposal], viewer: Viewer | None = None
) -> NextStep:
    """`proposals` are all of its own: the earlier ones in order, the live ones best first."""
    viewer = viewer or Viewer()
    plans = [p for p in proposals if p.plan]
    live = sorted((p for p in plans if p.status in LIVE), key=lambda p: p.status == "pending")
    if fix := next((p for p in live if is_under_way(tx, p)), None):
        return _while_running(tx, fix, viewer).but(fix=fix.id)
    if incident.status in CLOSED:
        ran = [p.id for p in plans if p.status == "done" and p.kind != "undo"]
        fix_id = ran[-1] if ran and incident.status == "resolved" else None
        left = _to_decide(tx, live[0], viewer) if live else None
        return _once_closed(incident, proposals, left).but(fix=fix_id)
    if incident.status == "awaiting_merge":
        return _to_merge(live[0] if live else None)
    if live:
        return _to_decide(tx, live[0], viewer).but(fix=live[0].id)
    if _is_just_reopened(tx, incident):
        return NextStep(text=_REOPENED, action="scan")
    last = next((p for p in reversed(plans) if p.status != "superseded"), None)
    if last and (step := _after_an_attempt(tx, last, proposals)):
        return step.but(fix=last.undoes or last.id)
    return _without_a_fix(incident, proposals)


def may_be_meant(incident: Incident) -> bool:
    metrics = {symptom.metric for symptom in incident.symptoms}
    kind = incident.cause.kind
    declared = kind == "unknown" and bool(metrics & {"check", "posted_metric"})
    return (kind in _MAY_BE_MEANT or declared) and "outdated_check" not in metrics


def _is_just_reopened(tx: Transaction, incident: Incident) -> bool:
    """A scan saves each open incident, so none has run since."""
    entries = tx.audit_log(subject=incident.id, limit=1)
    reopened = (datetime.fromisoformat(e.at) for e in entries if e.action == "incident.reopened")
    return any(at >= (incident.updated_at or at) for at in reopened)


def _while_running(tx: Transaction, fix: Proposal, viewer: Viewer) -> NextStep:
    if tx.halt():
        return NextStep(text=_STOPPED, action="resume")
    task = next(iter(tx.tasks(subject=fix.id, last=1)), None)
    if task is None:
        return NextStep(text=f"{fix.id} is approved, and waits for a worker.")
    if task.status in ("failed", "cancelled"):
        text = f"The run of {fix.id} stopped before its end. It is still approved, so try it again."
        return NextStep(text=text, action="replay", subject=task.id)
    text = f"Wait for the run of {fix.id}, which checks the data when it ends."
    if task.status == "blocked":
        text = f"The run of {fix.id} is blocked. {task.outcome}"
    elif not viewer.has_worker:
        text = f"{fix.id} is approved, but no worker that can run it is up. Have one started."
    return NextStep(text=text, action="follow", subject=task.id)


def _to_decide(tx: Transaction, fix: Proposal, viewer: Viewer) -> NextStep:
    names = fix.waiting_for or fix.domains or viewer.domains
    deciding = [viewer.domains[name] for name in names if name in viewer.domains]
    if viewer.name and not any(domain.is_owned_by(viewer.name) for domain in deciding):
        owners = listed((owner for domain in deciding for owner in domain.owners), 2)
        return NextStep(text=f"Ask {owners or 'an owner'} to decide on {fix.id}.")
    if tx.halt():
        return NextStep(text=_STOPPED, action="resume")
    if gate.edits_files(fix) and not viewer.writes_files:
        text = "Download the diff and commit it. The next scan then offers the rerun."
        return NextStep(text=text, action="apply_diff", subject=fix.id)
    return NextStep(text=f"Approve or reject {fix.id}.", action="decide", subject=fix.id)


def _to_merge(fix: Proposal | None) -> NextStep:
    if fix and fix.plan and fix.plan.outside:
        text = "Merge and deploy the pull request, then scan."
        return NextStep(text=text, action="merge", subject=fix.id, fix=fix.id)
    text = "The files are written. Commit them, then scan."
    return NextStep(text=text, action="scan", fix=fix.id if fix else None)


def _after_an_attempt(
    tx: Transaction, last: Proposal, proposals: Sequence[Proposal]
) -> NextStep | None:
    if last.undoes and any(unfinished_undos(tx, proposals)):
        text = f"The undo of {last.undoes} is unfinished. Undo it again to restore the rest."
        return NextStep(text=text, action="undo", subject=last.undoes)
    if last.undoes:
        return NextStep(text="Scan, to see what is wrong now and get a fix.", action="scan")
    if last.status == "failed":
        return NextStep(text=f"{last.id} did not pass. Scan for a fresh fix.", action="scan")
    if last.status == "expired":
        return NextStep(text=f"{last.id} has expired. Scan for a fresh fix.", action="scan")
    if (last.kind, last.status) == ("code_change", "done"):
        text = f"{last.id} is committed, and no rerun is proven yet. Read the notes, then scan."
        return NextStep(text=text, action="scan")
    if last.status == "rejected":
        text = f"{last.id} was rejected. Offer it again, or correct the cause yourself and scan."
        return NextStep(text=text, action="reconsider", subject=last.id)
    return None


def _without_a_fix(incident: Incident, proposals: Sequence[Proposal]) -> NextStep:
    if advice := next((p for p in proposals if p.status == "pending"), None):
        return NextStep(text=f"{advice.title}.", action="mark_done", subject=advice.id)
    if incident.withheld:
        return NextStep(text=f"trueup may not propose here. It needs {incident.withheld[0].needs}.")
    if may_be_meant(incident):
        text = "If the change was meant, accept it. If not, correct it and scan."
        return NextStep(text=text, action="accept", subject=incident.id)
    return NextStep(text="Correct the cause, then scan.", action="scan")


def _once_closed(
    incident: Incident, proposals: Sequence[Proposal], left: NextStep | None
) -> NextStep:
    holds = [p for p in proposals if p.kind == "hold_sync"]
    if held := [p for p in holds if p.status == "done"]:
        which = f"one of {len(held)} that are" if held[1:] else "which is"
        text = f"Release {listed(map(short, held[0].assets))}, {which} still held."
        if incident.status == "dismissed" and not incident.is_accepted:
            text += " Its data was not repaired."
        return NextStep(text=text, action="release", subject=held[0].id)
    # Somebody may have held one and not said so.
    maybe = {asset for p in holds for asset in p.assets}
    maybe |= {one.asset for one in incident.affected if one.paused}
    maybe -= {asset for p in holds if p.status in ("undone", "rejected") for asset in p.assets}
    names = listed(sorted(map(short, maybe)), 2)
    text = f"If you held {names}, release {'them' if len(maybe) > 1 else 'it'}."
    return left or NextStep(text=text if maybe else NOTHING)
