"""The gate's rules. Each raises RefusedError unless the plan may go ahead."""

from collections.abc import Collection, Mapping
from datetime import datetime
from zoneinfo import ZoneInfo

from trueup.core.access import Identity, require_scope
from trueup.core.base import Frozen
from trueup.core.errors import ForbiddenError, HeldError, RefusedError
from trueup.core.incidents import CLOSED, Incident
from trueup.core.outside_steps import OutsideStep
from trueup.core.plans import (
    Backfill,
    DbtRun,
    Proposal,
    ReplaceRows,
    RestoreFiles,
    SaveRows,
    WriteFiles,
)
from trueup.core.records import Halt
from trueup.core.settings import Domain

ADVISORY = ("hold_sync", "sensor_change", "cleanup", "notify_producer")


class Ownership(Frozen):
    """Who answers for the assets that a proposal touches."""

    domains: Mapping[str, Domain]
    unowned: tuple[str, ...] = ()


def touched(proposal: Proposal, incident: Incident | None) -> set[str]:
    """The steps are read too, so that a proposal cannot understate its reach."""
    assets = set(proposal.assets)
    for step in proposal.plan.steps if proposal.plan else ():
        if isinstance(step, DbtRun):
            assets.update(step.assets)
        elif isinstance(step, SaveRows | ReplaceRows | Backfill):
            assets.add(step.asset)
        elif isinstance(step, OutsideStep):
            assets.update(step.touches())
    return assets or ({incident.cause.asset} if incident else set())


def require_owned(ownership: Ownership) -> None:
    if ownership.unowned or not ownership.domains:
        raise ForbiddenError(
            f"No domain holds {', '.join(ownership.unowned)}, so nobody can decide. "
            "Add it to a domain's `select` in trueup.yml."
        )


def require_owner(who: Identity, ownership: Ownership, of_all: bool = True) -> None:
    """Without `of_all`, one domain is enough: any of them can say no, and each says its own yes."""
    require_scope(who, "decide")
    require_owned(ownership)
    foreign = {name: d for name, d in ownership.domains.items() if not d.is_owned_by(who.name)}
    if foreign and (of_all or len(foreign) == len(ownership.domains)):
        name, domain = next(iter(foreign.items()))
        known_as = " (git's user.email)" if who.via == "git" else ""
        raise ForbiddenError(
            f"{who.name}{known_as} is not an owner of the domain {name}. "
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
        raise HeldError(
            f"{halt.by} stopped trueup at {halt.at:%Y-%m-%d %H:%M} UTC{reason}. "
            "No plan runs until `trueup resume`."
        )


def require_no_freeze(name: str, domain: Domain, now: datetime, zone: str, by_owner: bool) -> None:
    for freeze in domain.freezes:
        until = freeze.until(now, ZoneInfo(zone))
        if until and not (by_owner and freeze.allow_owners):
            reason = f" ({freeze.reason})" if freeze.reason else ""
            raise HeldError(
                f"The domain {name} is frozen until {until:%a %Y-%m-%d %H:%M %Z}{reason}. "
                "Wait, or change its `freezes` in trueup.yml."
            )


def edits_files(proposal: Proposal) -> bool:
    steps = proposal.plan.steps if proposal.plan else ()
    return any(isinstance(step, WriteFiles | RestoreFiles) for step in steps)


def require_thaw(
    proposal: Proposal,
    domains: Mapping[str, Domain],
    unasked: Collection[str],
    now: datetime,
    zone: str,
) -> None:
    """A freeze keeps a plan from starting. It guards the warehouse, not a working tree."""
    if proposal.plan and proposal.plan.only_withdraws:
        return  # or a freeze would prolong access
    if proposal.plan and proposal.kind != "code_change" and not edits_files(proposal):
        for name, domain in domains.items():
            require_no_freeze(name, domain, now, zone, by_owner=name not in unasked)


def outlives_its_incident(proposal: Proposal) -> bool:
    """Mending the data does not keep the fault from coming again."""
    return proposal.kind == "sensor_change"


def require_approvable(proposal: Proposal, incident: Incident | None) -> None:
    if proposal.status != "pending":
        step = (
            "`trueup proposals` shows what can be decided now."
            if incident is None
            else "`trueup scan` offers a fresh one."
            if proposal.status == "expired"
            else f"`trueup incidents {incident.id}` shows what can be decided now."
        )
        raise RefusedError(
            f"{proposal.standing}, and only a pending proposal can be approved. " + step
        )
    # An undo is the one plan for a closed incident, and its preconditions stand for a rehearsal.
    if proposal.kind == "undo" and proposal.plan:
        return
    if incident is None:
        if not proposal.plan or (proposal.rehearsal and not proposal.rehearsal.passed):
            raise RefusedError(f"{proposal.id} has no plan, or failed its rehearsal. Ask afresh.")
        if proposal.plan.needs_warehouse and not proposal.rehearsal:
            raise RefusedError(f"{proposal.id} writes to the warehouse, so rehearse it first.")
        return
    if incident.status in CLOSED and not outlives_its_incident(proposal):
        raise RefusedError(f"{incident.standing}, so there is nothing to approve.")
    if proposal.kind in ADVISORY and not proposal.plan:
        return
    if not proposal.plan or not proposal.plan.steps:
        raise RefusedError(f"{proposal.id} has no plan to run. Run `trueup scan` again.")
    if not (proposal.rehearsal and proposal.rehearsal.passed):
        raise RefusedError(f"{proposal.id} has not passed a rehearsal. Run `trueup scan` again.")
