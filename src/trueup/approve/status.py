"""Finds a proposal's owners, and keeps an incident's status in step with its proposals."""

from collections.abc import Collection, Iterator, Sequence

from trueup.approve import gate
from trueup.core.base import Frozen
from trueup.core.incidents import CLOSED, Incident, IncidentStatus
from trueup.core.plans import UNDO_BEGUN, Proposal
from trueup.core.records import Receipt
from trueup.core.tasks import Task
from trueup.store.transaction import Transaction
from trueup.workspace.workspace import Workspace


class Decision(Frozen):
    """Where things stand after an operation. There is a receipt once a plan has run."""

    proposal: Proposal
    incident: Incident | None  # None for a request
    receipt: Receipt | None = None
    task: Task | None = None
    was_approved: bool = False  # of a rejection, which has then cancelled the plan


def look_up(workspace: Workspace, proposal_id: str) -> tuple[Proposal, gate.Ownership]:
    """Ownership may need dbt to compile, which is too slow to do inside a transaction."""
    with workspace.store.reading() as tx:
        proposal = tx.proposal(proposal_id)
        incident = tx.incident_of(proposal)
        grant = tx.grant(proposal.id) if proposal.undoes else None
    if grant and grant.basis == "withdrawal":  # access must end even while dbt cannot compile
        every = workspace.config.domains
        domains = {name: every[name] for name in grant.domains if name in every}
        return proposal, gate.Ownership(domains=domains or every)
    return proposal, ownership_of(workspace, proposal, incident)


def ownership_of(
    workspace: Workspace, proposal: Proposal, incident: Incident | None
) -> gate.Ownership:
    return owners_of(workspace, gate.touched(proposal, incident))


def owners_of(workspace: Workspace, assets: Collection[str]) -> gate.Ownership:
    unowned = tuple(sorted(asset for asset in assets if not workspace.domains_of([asset])))
    return gate.Ownership(domains=workspace.domains_of(assets), unowned=unowned)


def is_under_way(tx: Transaction, proposal: Proposal) -> bool:
    """Approved with steps still to take, unlike a code change that only waits for its commit."""
    if proposal.status == "approved":
        return tx.execution(proposal.id) is None
    return proposal.status == "running"


def unfinished_undos(tx: Transaction, proposals: Sequence[Proposal]) -> Iterator[str]:
    """A note on each run of an incident whose last undo has begun and not passed."""
    for original, undo in {p.undoes: p for p in proposals if p.status in UNDO_BEGUN}.items():
        if original and undo.plan and undo.status != "done" and (run := tx.execution(undo.id)):
            done = sum(record.state == "done" for record in run.journal)
            yield (
                f"The undo of {original} is unfinished: {undo.id} has done {done} of "
                f"{len(undo.plan.steps)} steps. `trueup undo {original}` restores what is left."
            )


def settle_for(tx: Transaction, proposal: Proposal) -> Incident | None:
    return settle(tx, proposal.incident) if proposal.incident else None


def settle(tx: Transaction, incident_id: str) -> Incident:
    """Gives an open incident the status that its proposals imply."""
    incident = tx.incident(incident_id)
    if incident.status in CLOSED:
        return incident
    proposals = tx.proposals(incident_id)
    status: IncidentStatus = "open"
    if any(is_under_way(tx, proposal) for proposal in proposals):
        status = "repairing"
    elif any(proposal.status == "approved" for proposal in proposals):
        status = "awaiting_merge"
    elif any(proposal.status == "pending" and proposal.plan for proposal in proposals):
        status = "awaiting_approval"
    return tx.save_incident(incident.but(status=status))
