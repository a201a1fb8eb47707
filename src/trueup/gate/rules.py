"""The questions the gate asks. Each raises RefusedError unless the answer is yes."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from trueup.domain.base import Frozen
from trueup.domain.errors import RefusedError, StaleError
from trueup.domain.incidents import CLOSED, Incident
from trueup.domain.plans import DbtRun, Plan, Proposal, ReplaceRows, SaveRows
from trueup.domain.records import Grant, Halt
from trueup.domain.settings import Domain

GRANT_LIFETIME = timedelta(hours=24)
ADVISORY = ("hold_sync", "cleanup", "notify_producer")


class Ownership(Frozen):
    """Who answers for the assets that a proposal touches."""

    domains: Mapping[str, Domain]
    unowned: tuple[str, ...] = ()


def touched(proposal: Proposal, incident: Incident) -> set[str]:
    """The steps are read too, so that a proposal cannot understate its reach."""
    assets = set(proposal.assets)
    for step in proposal.plan.steps if proposal.plan else ():
        if isinstance(step, DbtRun):
            assets.update(step.assets)
        elif isinstance(step, SaveRows | ReplaceRows):
            assets.add(step.asset)
    return assets or {incident.cause.asset}


def require_owner(person: str, ownership: Ownership) -> None:
    if ownership.unowned or not ownership.domains:
        raise RefusedError(
            f"No domain holds {', '.join(ownership.unowned)}, so nobody can decide. "
            "Add it to a domain's `select` in trueup.yml."
        )
    for name, domain in ownership.domains.items():
        if not domain.is_owned_by(person):
            raise RefusedError(
                f"{person} (git's user.email) is not an owner of the domain {name}. "
                f"Ask {' or '.join(domain.owners)}."
            )


def require_level(ownership: Ownership) -> None:
    for name, domain in ownership.domains.items():
        if domain.level < 2:
            raise RefusedError(
                f"The domain {name} is at level {domain.level}, where trueup changes nothing. "
                "Set its `level` to 2 in trueup.yml to allow approvals."
            )


def require_no_halt(halt: Halt | None) -> None:
    if halt:
        reason = f" ({halt.reason})" if halt.reason else ""
        raise RefusedError(
            f"{halt.by} stopped trueup at {halt.at:%Y-%m-%d %H:%M} UTC{reason}. "
            "No plan runs until `trueup resume`."
        )


def require_approvable(proposal: Proposal, incident: Incident) -> None:
    if proposal.status != "pending":
        raise RefusedError(
            f"{proposal.id} is {proposal.status}, and only a pending proposal can be approved. "
            f"`trueup incidents {incident.id}` shows what can be decided now."
        )
    # An undo is the one plan for a closed incident, and its preconditions stand for a rehearsal.
    if proposal.kind == "undo" and proposal.plan:
        return
    if incident.status in CLOSED:
        raise RefusedError(f"{incident.id} is {incident.status}, so there is nothing to approve.")
    if proposal.kind in ADVISORY and not proposal.plan:
        return
    if not proposal.plan or not proposal.plan.steps:
        raise RefusedError(f"{proposal.id} has no plan to run. Run `trueup scan` again.")
    if not (proposal.rehearsal and proposal.rehearsal.passed):
        raise RefusedError(f"{proposal.id} has not passed a rehearsal. Run `trueup scan` again.")


def issue(proposal_id: str, plan: Plan, owner: str, ownership: Ownership, now: datetime) -> Grant:
    return Grant(
        proposal=proposal_id,
        digest=plan.digest,
        approvers=(owner,),
        domains=tuple(sorted(ownership.domains)),
        granted_at=now,
        expires_at=now + GRANT_LIFETIME,
    )


def require_valid(grant: Grant, plan: Plan, ownership: Ownership, now: datetime) -> None:
    """Asked again before every step: time passes, and owners change."""
    if grant.digest != plan.digest:
        raise StaleError("Its plan is not the one that was approved.")
    if now >= grant.expires_at:
        raise StaleError(f"Its approval expired at {grant.expires_at:%Y-%m-%d %H:%M} UTC.")
    if ownership.unowned:
        raise StaleError(f"No domain holds {', '.join(ownership.unowned)} any more.")
    for name, domain in ownership.domains.items():
        if not any(domain.is_owned_by(approver) for approver in grant.approvers):
            raise StaleError(f"Its approver is no longer an owner of the domain {name}.")
    require_level(ownership)


def spend(grant: Grant, now: datetime) -> Grant:
    if grant.spent_at:
        raise RefusedError(f"The approval of {grant.proposal} has been used, and counts only once.")
    return grant.but(spent_at=now)
