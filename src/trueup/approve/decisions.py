"""Records an owner's decisions: approve, reject, undo, stop and resume."""

from trueup.approve import backups, gate, grants
from trueup.approve.deadlines import enforce_deadlines, with_deadlines
from trueup.approve.granting import try_grant
from trueup.approve.notices import close_notices
from trueup.approve.run_plan import abandon
from trueup.approve.status import Decision, is_under_way, look_up, settle_for
from trueup.approve.undo import draft_undo
from trueup.core.base import Progress, quiet, utc_now
from trueup.core.errors import (
    ConfigError,
    ForbiddenError,
    InputError,
    RefusedError,
)
from trueup.core.plans import Approval, Proposal
from trueup.core.records import Halt
from trueup.core.tasks import UNFINISHED, Trigger
from trueup.store.task_queue import lock_name, move, queue_run
from trueup.store.transaction import Transaction
from trueup.workspace.config import salvage_config
from trueup.workspace.workspace import Workspace, refusals_audited


def record_approval(
    workspace: Workspace, proposal_id: str, digest: str | None = None, again: bool = False
) -> Decision:
    """With `again`, also gives the task of a proposal that was approved earlier, or interrupted.

    `digest` is the plan's as the owner saw it, or its first 12 characters or more.
    """
    enforce_deadlines(workspace)
    seen, ownership = look_up(workspace, proposal_id)
    with refusals_audited(workspace, "approve", seen.id), workspace.store.transaction() as tx:
        proposal = tx.proposal(seen.id)
        _require_allowed(workspace, tx, proposal, ownership)
        if (proposal.plan, proposal.assets) != (seen.plan, seen.assets):
            raise RefusedError(f"A scan has just changed {seen.id}. Look at it again.")
        if digest is not None:
            _require_digest(proposal, digest)
        if not is_under_way(tx, proposal):
            proposal = _say_yes(workspace, tx, proposal, ownership)
        elif not (again or _is_local(workspace, proposal)):
            raise RefusedError(
                f"{seen.id} is already approved. Run it with `trueup approve {seen.id} --wait`."
            )
        return _decided(workspace, tx, proposal)


def reject(workspace: Workspace, proposal_id: str, reason: str = "") -> Decision:
    """Also withdraws an approval that is unused, and ends a plan at its next step."""
    seen, ownership = look_up(workspace, proposal_id)
    actor = workspace.actor
    with refusals_audited(workspace, "reject", seen.id):
        with workspace.store.transaction() as tx:
            gate.require_owner(workspace.who, ownership, of_all=False)
            proposal = tx.proposal(seen.id)
            was_approved = proposal.status != "pending"
            if proposal.status != "running":
                if tx.execution(proposal.id):
                    raise RefusedError(f"{seen.id} has run. `trueup undo {seen.id}` takes it back.")
                if proposal.status not in ("pending", "approved"):
                    raise RefusedError(f"{proposal.standing}: nothing is left to reject.")
                proposal = tx.save_proposal(proposal.but(status="rejected"))
                close_notices(tx, proposal.id, actor)
            tx.audit(actor, "proposal.rejected", proposal.id, {"reason": reason})
            at_work = None
            for task in tx.tasks(*UNFINISHED, subject=proposal.id):
                task = tx.save_task(task.but(cancelled_by=actor))
                if workspace.store.is_locked(lock_name(task.id)):
                    at_work = task
                else:
                    move(tx, task, "cancelled", f"{actor} rejected {seen.id}.", exit_status=1)
            decision = Decision(proposal=proposal, incident=settle_for(tx, proposal), task=at_work)
        if proposal.status == "running" and not at_work:
            decision = abandon(workspace, proposal.id, reason)
        return decision.but(was_approved=was_approved)


def reconsider(workspace: Workspace, proposal_id: str) -> Decision:
    """Takes a rejection back, by offering the same plan as a new proposal with nobody's yes."""
    seen, ownership = look_up(workspace, proposal_id)
    with refusals_audited(workspace, "reconsider", seen.id), workspace.store.transaction() as tx:
        gate.require_owner(workspace.who, ownership, of_all=False)
        if seen.status != "rejected" or seen.kind == "undo":
            raise RefusedError(f"{seen.standing}. Only a rejected fix is offered again.")
        again = seen.but(id="", status="pending", approvals=(), created_at=None, escalated=False)
        gate.require_approvable(again.but(id=seen.id), tx.incident_of(seen))
        live = (p for p in tx.proposals(seen.incident) if p.status in ("pending", "approved"))
        live = (p for p in live if seen.incident or p.plan == seen.plan)
        if other := next((p for p in live if (p.kind, p.assets) == (seen.kind, seen.assets)), None):
            raise RefusedError(f"{other.id} has taken the place of {seen.id}. Decide on that.")
        again = with_deadlines(workspace, again.but(waiting_for=tuple(ownership.domains)))
        again = tx.save_proposal(again)
        tx.audit(workspace.actor, "proposal.made", again.id, {"reconsiders": seen.id})
        return Decision(proposal=again, incident=settle_for(tx, seen))


def release(workspace: Workspace, proposal_id: str) -> Decision:
    """Records that an owner has let a sync run again. trueup itself neither holds nor releases."""
    seen, ownership = look_up(workspace, proposal_id)
    with refusals_audited(workspace, "release", seen.id), workspace.store.transaction() as tx:
        gate.require_owner(workspace.who, ownership, of_all=False)
        hold = tx.proposal(seen.id)
        if (hold.kind, hold.status) != ("hold_sync", "done"):
            raise RefusedError(f"{hold.id} holds nothing, so there is nothing to release.")
        hold = tx.save_proposal(hold.but(status="undone"))
        tx.audit(workspace.actor, "proposal.released", hold.id, {"title": hold.title})
        return Decision(proposal=hold, incident=tx.incident_of(hold))


def record_undo(workspace: Workspace, proposal_id: str, progress: Progress = quiet) -> Decision:
    """Plans the way back as a proposal of its own, and approves that as the actor."""
    enforce_deadlines(workspace)
    original, ownership = look_up(workspace, proposal_id)
    if original.kind == "hold_sync":
        return release(workspace, original.id)

    def begun(tx: Transaction) -> Proposal | None:
        undos = (p for p in tx.proposals(original.incident) if p.undoes == original.id)
        return next((p for p in undos if p.status == "pending" or is_under_way(tx, p)), None)

    with refusals_audited(workspace, "undo", original.id):
        with workspace.store.reading() as tx:
            proposal = begun(tx)
            # A freeze keeps an undo from starting, and not one that is half done from finishing.
            status = "running" if proposal and proposal.status == "running" else "pending"
            _require_allowed(workspace, tx, original.but(status=status), ownership)
            closed = backups.why_no_undo(backups.backup_of(tx, original))
        if closed:
            backups.drop_due_in_passing(workspace, progress)
            raise RefusedError(closed)
        lapses = utc_now() + grants.GRANT_LIFETIME  # should another domain never agree
        draft = proposal or draft_undo(workspace, original).but(expires_at=lapses)
        with workspace.store.transaction() as tx:
            if closed := backups.why_no_undo(backups.backup_of(tx, original)):  # while drafting
                raise RefusedError(closed)
            proposal = begun(tx) or tx.save_proposal(draft.but(id="", status="pending"))
            if proposal.status == "pending":
                proposal = _say_yes(workspace, tx, proposal, ownership)
            return _decided(workspace, tx, proposal)


def stop(workspace: Workspace, reason: str = "") -> Halt:
    """Open to agents and to people who own nothing, since stopping is always safe."""
    try:
        _ = workspace.settings
    except ConfigError:  # a typo must not stand between anybody and the brake
        workspace.settings = salvage_config(workspace.folder)
    store = workspace.store
    with refusals_audited(workspace, "stop", store.project), store.transaction() as tx:
        workspace.require("decide" if "decide" in workspace.who.scopes else "propose")
        halt = tx.halt() or Halt(by=workspace.actor, at=utc_now(), reason=reason)
        tx.set_halt(halt)
        tx.audit(workspace.actor, "halt.set", tx.project, {"reason": reason})
        return halt


def resume(workspace: Workspace) -> Halt | None:
    """Lifts the halt and returns it; None if there was none."""
    actor, store = workspace.actor, workspace.store
    with refusals_audited(workspace, "resume", store.project), store.transaction() as tx:
        workspace.require("decide")
        if not any(domain.is_owned_by(actor) for domain in workspace.config.domains.values()):
            raise ForbiddenError(f"{actor} owns no domain in trueup.yml. Ask an owner to resume.")
        if halt := tx.halt():
            tx.lift_halt()
            tx.audit(actor, "halt.lifted", tx.project)
        return halt


def _require_allowed(
    workspace: Workspace, tx: Transaction, proposal: Proposal, ownership: gate.Ownership
) -> None:
    gate.require_owner(workspace.who, ownership, of_all=False)
    gate.require_level(ownership)
    if gate.edits_files(proposal) and not writes_files_here(workspace):
        raise RefusedError(
            f"{proposal.id} changes files, and this server has no checkout of yours. Decide it "
            "with the trueup command in your own, or take its diff with `git apply`."
        )
    if proposal.plan:
        gate.require_no_halt(tx.halt())
    if proposal.status == "pending":
        gate.require_thaw(proposal, ownership.domains, (), utc_now(), workspace.config.timezone)


def _require_digest(proposal: Proposal, given: str) -> None:
    digest = given.strip().lower().removeprefix("sha256:")
    if len(digest) < 12:
        raise InputError("Give at least the first 12 characters of the plan's digest.")
    if not (proposal.plan and proposal.plan.digest.startswith(digest)):
        raise RefusedError(f"The plan of {proposal.id} has another digest. Look at it again.")


def _say_yes(
    workspace: Workspace, tx: Transaction, proposal: Proposal, ownership: gate.Ownership
) -> Proposal:
    actor = workspace.actor
    gate.require_approvable(proposal, tx.incident_of(proposal))
    if proposal.plan is None:
        tx.audit(actor, "proposal.done_by_owner", proposal.id, {"title": proposal.title})
        return tx.save_proposal(proposal.but(status="done"))
    mine = Approval(by=actor, digest=proposal.plan.digest, at=utc_now())
    others = (a for a in proposal.approvals if a.by.casefold() != actor.casefold())
    proposal = proposal.but(approvals=(*others, mine), domains=tuple(ownership.domains))
    proposal = try_grant(
        workspace, tx, proposal, ownership, by=actor, local=_is_local(workspace, proposal)
    )
    if proposal.status == "pending":
        details = {"digest": mine.digest, "domains": sorted(grants.approvers(proposal, ownership))}
        tx.audit(actor, "proposal.approved_in_part", proposal.id, details)
    return proposal


def writes_files_here(workspace: Workspace) -> bool:
    """With the embedded store a server's worker shares the owner's checkout. Otherwise not."""
    return not (workspace.store_url and (workspace.detached or workspace.in_worker))


def _is_local(workspace: Workspace, proposal: Proposal) -> bool:
    return gate.edits_files(proposal) and not (workspace.detached or workspace.in_worker)


def _decided(workspace: Workspace, tx: Transaction, proposal: Proposal) -> Decision:
    task = None
    if is_under_way(tx, proposal):
        trigger = Trigger(source="command", by=workspace.actor, target=workspace.target)
        task = queue_run(tx, proposal.id, trigger, _is_local(workspace, proposal))
    return Decision(proposal=proposal, incident=settle_for(tx, proposal), task=task)
