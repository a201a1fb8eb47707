"""What an owner can decide: approve, reject, undo, stop and resume."""

from trueup.app.bookkeeping import (
    Decision,
    Progress,
    is_under_way,
    look_up,
    quiet,
    refusals_audited,
    settle,
)
from trueup.app.execution import abandon, execute
from trueup.app.ports import ports_of
from trueup.app.workspace import Workspace
from trueup.domain.base import utc_now
from trueup.domain.errors import RefusedError
from trueup.domain.plans import Proposal, WriteFiles
from trueup.domain.records import Halt
from trueup.execute.undo import plan_undo
from trueup.gate import rules
from trueup.store.transaction import Transaction


def approve(
    workspace: Workspace, proposal_id: str, wait: bool = False, progress: Progress = quiet
) -> Decision:
    """With `wait`, also runs a proposal approved earlier, or goes on with an interrupted one."""
    seen, ownership = look_up(workspace, proposal_id)
    runs_now = wait or seen.kind == "code_change"
    with refusals_audited(workspace, "approve", seen.id), workspace.store.transaction() as tx:
        _require_allowed(tx, workspace.actor, ownership)
        proposal = tx.proposal(seen.id)
        if (proposal.plan, proposal.assets) != (seen.plan, seen.assets):
            raise RefusedError(f"A scan has just changed {seen.id}. Look at it again.")
        if not is_under_way(tx, proposal):
            proposal = _grant(tx, proposal, workspace.actor, ownership)
        elif not runs_now:
            raise RefusedError(
                f"{seen.id} is already approved. Run it with `trueup approve {seen.id} --wait`."
            )
        incident = settle(tx, proposal.incident)
    if proposal.plan and runs_now:
        return execute(workspace, proposal.id, progress)
    return Decision(proposal=proposal, incident=incident)


def reject(workspace: Workspace, proposal_id: str, reason: str = "") -> Decision:
    """Also withdraws an approval that is unused, and gives up a plan that was interrupted."""
    seen, ownership = look_up(workspace, proposal_id)
    with refusals_audited(workspace, "reject", seen.id):
        rules.require_owner(workspace.actor, ownership)
        if seen.status == "running":
            return abandon(workspace, seen.id, reason)
        with workspace.store.transaction() as tx:
            proposal = tx.proposal(seen.id)
            if tx.execution(proposal.id):
                raise RefusedError(f"{seen.id} has run. `trueup undo {seen.id}` takes it back.")
            if proposal.status not in ("pending", "approved"):
                raise RefusedError(f"{seen.id} is {proposal.status}: there is nothing to reject.")
            proposal = tx.save_proposal(proposal.but(status="rejected"))
            tx.audit(workspace.actor, "proposal.rejected", proposal.id, {"reason": reason})
            return Decision(proposal=proposal, incident=settle(tx, proposal.incident))


def undo(workspace: Workspace, proposal_id: str, progress: Progress = quiet) -> Decision:
    """Plans the way back as a proposal of its own, approves that as the actor, and runs it."""
    original, ownership = look_up(workspace, proposal_id)
    with refusals_audited(workspace, "undo", original.id):
        with workspace.store.transaction() as tx:
            _require_allowed(tx, workspace.actor, ownership)
            proposal = _undo_under_way(tx, original)
        if proposal is None:
            draft = _draft_undo(workspace, original)
            with workspace.store.transaction() as tx:
                proposal = _undo_under_way(tx, original) or _grant(
                    tx, tx.save_proposal(draft), workspace.actor, ownership
                )
    return execute(workspace, proposal.id, progress)


def stop(workspace: Workspace, reason: str = "") -> Halt:
    """Anybody may stop, since that is always safe."""
    with workspace.store.transaction() as tx:
        halt = tx.halt() or Halt(by=workspace.actor, at=utc_now(), reason=reason)
        tx.set_halt(halt)
        tx.audit(workspace.actor, "halt.set", tx.project, {"reason": reason})
        return halt


def resume(workspace: Workspace) -> Halt | None:
    """Lifts the halt and returns it; None if there was none."""
    actor, store = workspace.actor, workspace.store
    with refusals_audited(workspace, "resume", store.project), store.transaction() as tx:
        if not any(domain.is_owned_by(actor) for domain in workspace.config.domains.values()):
            raise RefusedError(f"{actor} owns no domain in trueup.yml. Ask an owner to resume.")
        if halt := tx.halt():
            tx.lift_halt()
            tx.audit(actor, "halt.lifted", tx.project)
        return halt


def _require_allowed(tx: Transaction, actor: str, ownership: rules.Ownership) -> None:
    rules.require_owner(actor, ownership)
    rules.require_level(ownership)
    rules.require_no_halt(tx.halt())


def _grant(tx: Transaction, proposal: Proposal, actor: str, ownership: rules.Ownership) -> Proposal:
    rules.require_approvable(proposal, tx.incident(proposal.incident))
    if proposal.plan is None:
        tx.audit(actor, "proposal.done_by_owner", proposal.id, {"title": proposal.title})
        return tx.save_proposal(proposal.but(status="done"))
    grant = tx.save_grant(rules.issue(proposal.id, proposal.plan, actor, ownership, utc_now()))
    tx.audit(actor, "proposal.approved", proposal.id, grant.model_dump(mode="json"))
    return tx.save_proposal(proposal.but(status="approved"))


def _undo_under_way(tx: Transaction, original: Proposal) -> Proposal | None:
    undos = [p for p in tx.proposals(original.incident) if p.undoes == original.id]
    return next((proposal for proposal in undos if is_under_way(tx, proposal)), None)


def _draft_undo(workspace: Workspace, original: Proposal) -> Proposal:
    with workspace.store.transaction() as tx:
        execution = tx.execution(original.id)
        grant = tx.grant(original.id)
    if original.kind == "code_change" and _is_committed(workspace, original):
        raise RefusedError(f"{original.id} has been committed. Take it back with `git revert`.")
    if original.kind == "undo":
        raise RefusedError("An undo is not undone. Run `trueup scan` to be offered the fix again.")
    if not (original.plan and execution and grant):
        raise RefusedError(f"trueup has not run {original.id}, so there is nothing to undo.")
    if original.status == "running":
        raise RefusedError(
            f"{original.id} has not finished. Go on with `trueup approve {original.id} --wait`, "
            f"or give it up with `trueup reject {original.id}`; then undo it."
        )
    if original.status not in ("approved", "done", "failed", "superseded"):
        raise RefusedError(f"{original.id} is {original.status}, so there is nothing to undo.")
    if grant.digest != original.plan.digest:
        raise RefusedError(f"The stored plan of {original.id} is not the one that ran.")
    return Proposal(
        incident=original.incident,
        kind="undo",
        title=f"Undo {original.id}: {original.title}",
        assets=original.assets,
        fix_class="undo",
        plan=plan_undo(original.plan, execution, ports_of(workspace)),
        undoes=original.id,
    )


def _is_committed(workspace: Workspace, proposal: Proposal) -> bool:
    if proposal.status == "done":
        return True
    if proposal.status != "approved" or not proposal.plan or not workspace.git.present:
        return False
    steps = [step for step in proposal.plan.steps if isinstance(step, WriteFiles)]
    # Line endings aside, since git may convert them on the way in.
    return any(
        (committed := workspace.git.read("HEAD", edit.path)) is not None
        and committed.splitlines() == edit.after.splitlines()
        for step in steps
        for edit in step.edits
    )
