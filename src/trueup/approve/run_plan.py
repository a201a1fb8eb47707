"""Runs an approved plan under its grant, and issues the receipt. Nothing else runs one."""

from collections.abc import Callable
from contextlib import ExitStack

from trueup.approve import gate, grants
from trueup.approve.backups import drop_due_in_passing
from trueup.approve.lessons import propose_facts
from trueup.approve.notices import close_notices, escalate, named, post_for_review
from trueup.approve.status import Decision, is_under_way, look_up, settle, settle_for
from trueup.core.base import Progress, quiet, utc_now
from trueup.core.errors import BusyError, RefusedError, StaleError, UnavailableError
from trueup.core.incidents import CLOSED, Incident
from trueup.core.plans import Plan, Proposal, ProposalStatus
from trueup.core.records import Execution, Grant, Receipt, Verdict
from trueup.execute import backup_tables, orchestrated_steps
from trueup.execute.open_ports import ports_of
from trueup.execute.ports import Ports
from trueup.execute.preconditions import require_ready, require_unmoved
from trueup.execute.run import Run
from trueup.execute.verdict import measure_before
from trueup.receipts.issue import issue_receipt, receipts
from trueup.store.locks import Confirm
from trueup.store.transaction import Transaction
from trueup.workspace.config import load_config
from trueup.workspace.workspace import Workspace, refusals_audited


def execute(
    workspace: Workspace,
    proposal_id: str,
    progress: Progress = quiet,
    output: Progress = quiet,
    checkpoint: Callable[[], None] = lambda: None,
) -> Decision:
    """Runs an approved proposal, or goes on with one that was interrupted.

    `checkpoint` is called between steps. It raises StaleError to end the plan there, and
    UnavailableError to leave the rest for later.
    """
    with refusals_audited(workspace, "run", proposal_id), ExitStack() as held:
        confirm_lock = _lock(workspace, proposal_id, held, progress)
        if ended := outcome_of(workspace, proposal_id):  # by another process, or before a crash
            return ended
        proposal, ownership = look_up(workspace, proposal_id)
        with workspace.store.reading() as tx:
            grant, execution = tx.grant(proposal.id), tx.execution(proposal.id)
            incident = tx.incident_of(proposal)
        plan = proposal.plan
        if not (plan and grant and proposal.status in ("approved", "running")):
            raise RefusedError(f"{proposal.standing}, with no approval to run on.")

        def boundary() -> None:
            confirm_lock()
            checkpoint()
            with workspace.store.reading() as tx:
                gate.require_no_halt(tx.halt())
            if load_config(workspace.folder).domains != workspace.config.domains:
                raise UnavailableError("The domains in trueup.yml changed while the plan ran.")
            grants.require_valid(grant, proposal, incident, ownership, utc_now())

        def journal(execution: Execution) -> None:
            confirm_lock()  # whoever has taken over keeps the journal now
            number, record = len(execution.journal), execution.journal[-1]
            with workspace.store.transaction() as tx:
                if (stored := tx.execution(proposal.id)) and stored.verdict:
                    raise RefusedError(f"Another process has concluded {proposal.id}.")
                tx.save_execution(execution)
                details = {"step": number, "summary": record.summary, "detail": record.detail}
                tx.audit(workspace.actor, f"step.{record.state}", proposal.id, details)
            if record.state == "started":
                progress(f"Step {number} of {len(plan.steps)}: {record.summary}")

        def intend(call: str) -> None:
            confirm_lock()
            with workspace.store.transaction() as tx:
                tx.audit(workspace.actor, "call.started", proposal.id, {"summary": call})

        ports = ports_of(workspace, output, boundary, intend, plan.zone)
        resumed = execution is not None
        try:
            _require_same_target(proposal, plan, ports)
            runnable = plan
            # No secret is ever filled into a file or another system.
            if plan.needs_warehouse or (proposal.undoes and not plan.steps):
                runnable, execution = workspace.project.with_secrets((plan, execution))
            if execution is None:
                zone = workspace.config.timezone
                gate.require_thaw(proposal, ownership.domains, grant.by_policy, utc_now(), zone)
                progress(f"Checking that {proposal.id} still fits the project and the data")
                execution = _begin(workspace, proposal, runnable, grant, boundary)
            else:
                progress(f"Going on with {proposal.id}, which was interrupted")
                done = sum(record.state == "done" for record in execution.journal)
                vouched = workspace.config.backup_schema_is_private
                backup_tables.require_private(runnable.steps[done:], ports, vouched)
            verdict = Run(runnable, execution, ports, journal, boundary).to_the_end(resumed)
        except UnavailableError as error:
            state = "is unfinished" if execution else "has not started, and is still approved"
            raise UnavailableError(
                f"{error} {proposal.id} {state}: `trueup approve {proposal.id} --wait` goes on."
            ) from None
        confirm_lock()
        decision = _conclude(workspace, proposal.id, verdict)
        if plan.needs_warehouse:
            drop_due_in_passing(workspace, progress)
        return decision


def outcome_of(workspace: Workspace, proposal_id: str) -> Decision | None:
    """How a plan ended, if it has."""
    with workspace.store.reading() as tx:
        proposal, execution = tx.proposal(proposal_id), tx.execution(proposal_id)
        if not (execution and execution.verdict):
            return None
        incident = tx.incident_of(proposal)
    signed = receipts(workspace, proposal.id)[-1]
    if signed.signature == "invalid":  # `untrusted` is normal for another machine's worker
        raise RefusedError(f"{signed.problem} Run `trueup audit verify`.")
    return Decision(proposal=proposal, incident=incident, receipt=signed.receipt)


def abandon(workspace: Workspace, proposal_id: str, reason: str) -> Decision:
    """Ends an interrupted plan where it stands, so that it can be undone or planned afresh."""
    with workspace.lock():
        said = f"{workspace.actor} gave it up part-way. {reason}".strip()
        return _conclude(workspace, proposal_id, Verdict(outcome="inconclusive", reason=said))


def _lock(workspace: Workspace, proposal_id: str, held: ExitStack, progress: Progress) -> Confirm:
    wait = 0.0
    while True:
        try:
            return held.enter_context(workspace.lock(wait=wait))
        except BusyError:
            with workspace.store.transaction() as tx:
                being_run = tx.proposal(proposal_id).status == "running"
            if wait and not being_run:
                raise
            progress("Waiting for another trueup process to finish")
            wait = workspace.lock_wait


def _require_same_target(proposal: Proposal, plan: Plan, ports: Ports) -> None:
    """A wrong --target is no reason to give up a plan."""
    try:
        require_unmoved(plan, (), ports)
    except StaleError as error:
        raise RefusedError(f"{proposal.id} cannot run here. {error} Check --target.") from None


def _begin(
    workspace: Workspace, proposal: Proposal, plan: Plan, grant: Grant, boundary: Callable[[], None]
) -> Execution:
    ports = ports_of(workspace, zone=plan.zone)
    try:
        boundary()
        with workspace.store.transaction() as tx:
            incident = tx.incident_of(proposal)
        if incident and incident.status in CLOSED and not proposal.undoes:
            raise StaleError(f"{incident.id} has been {incident.state} since the approval.")
        require_ready(plan, ports, undoing=bool(proposal.undoes))
        backup_tables.require_private(plan.steps, ports, workspace.config.backup_schema_is_private)
        orchestrated_steps.require_ready(plan, ports)
        before = measure_before(plan, ports)
        boundary()  # the reads above take time
    except StaleError as error:
        status: ProposalStatus = "expired" if utc_now() >= grant.expires_at else "superseded"
        with workspace.store.transaction() as tx:
            if (stored := tx.proposal(proposal.id)).status == "approved":
                tx.save_proposal(stored.but(status=status))
                tx.audit(workspace.actor, f"proposal.{status}", stored.id, {"reason": str(error)})
                settle_for(tx, proposal)
        raise RefusedError(
            f"{proposal.id} was not run. {error} {_advice(proposal, plan)}"
        ) from None
    with workspace.store.transaction() as tx:
        if tx.proposal(proposal.id) != proposal:
            raise RefusedError(f"{proposal.id} was rejected or changed just now, and was not run.")
        gate.require_no_halt(tx.halt())
        now = utc_now()
        tx.save_grant(grants.spend(tx.grant(proposal.id) or grant, now))
        tx.save_proposal(proposal.but(status="running"))
        tx.audit(workspace.actor, "run.started", proposal.id, {"digest": grant.digest})
        if proposal.undoes and proposal.incident:
            # From its first step on the repair no longer stands, however the undo ends.
            _reopen(tx, workspace.actor, proposal)
            settle_for(tx, proposal)
        started = Execution(proposal=proposal.id, grant=grant.id, started_at=now, before=before)
        return tx.save_execution(started)


def _advice(proposal: Proposal, plan: Plan) -> str:
    if proposal.undoes:
        where = (
            f"`trueup proposals {proposal.undoes}` shows the earlier values."
            if plan.outside
            else f"`trueup receipts {proposal.undoes}` names the backup tables."
        )
        return (
            f"`trueup undo {proposal.undoes}` tries afresh. If what it would restore has changed "
            f"since the run, that could erase later work, so restore it by hand. {where}"
        )
    if proposal.incident:
        return "Run `trueup scan` again for a fresh proposal."
    return "Ask for it again, to have it planned on what is there now."


def _conclude(workspace: Workspace, proposal_id: str, verdict: Verdict) -> Decision:
    """The verdict, its consequences and the receipt are stored together or not at all."""
    with workspace.store.transaction() as tx:
        proposal = tx.proposal(proposal_id)
        grant, execution = tx.grant(proposal.id), tx.execution(proposal.id)
        if not (proposal.plan and grant and execution) or execution.verdict:
            raise RefusedError(f"{proposal.id} has already ended as {proposal.status}.")
        execution = tx.save_execution(execution.but(verdict=verdict, finished_at=utc_now()))
        success = "approved" if proposal.kind == "code_change" and proposal.incident else "done"
        status = success if verdict.outcome == "passed" else "failed"
        saved = tx.save_proposal(proposal.but(status=status))
        tx.audit(workspace.actor, f"run.{verdict.outcome}", saved.id, {"reason": verdict.reason})
        incident = _follow_up(tx, workspace.actor, saved, verdict)
        receipt = issue_receipt(workspace, tx, saved, proposal.plan, grant, execution, verdict)
        _report(workspace, tx, receipt)
        return Decision(proposal=saved, incident=incident, receipt=receipt)


def _report(workspace: Workspace, tx: Transaction, receipt: Receipt) -> None:
    grant, incident = receipt.grant, receipt.incident
    if receipt.verdict != "passed":
        reopened = f", and {incident} is open again" if incident else ""
        text = (
            f"{receipt.proposal} ended {receipt.verdict}{reopened}. "
            f"{receipt.reason} See {receipt.id}."
        )
        if incident and (undone := tx.proposal(receipt.proposal).undoes):
            text += f" `trueup undo {undone}` restores what is left."
        escalate(tx, named(workspace, grant.domains), receipt.proposal, incident, text)
        return
    close_notices(tx, incident or receipt.proposal, workspace.actor)
    if unasked := [name for name, level in grant.by_policy.items() if level == 4]:
        text = f"{receipt.proposal} ran unasked, and passed: {receipt.title}. Review {receipt.id}."
        post_for_review(tx, named(workspace, unasked), receipt.id, incident, text)


def _reopen(tx: Transaction, actor: str, proposal: Proposal) -> Incident:
    incident = tx.incident(proposal.incident)
    if incident.status in CLOSED or not proposal.undoes:
        tx.audit(actor, "incident.reopened", incident.id, {"by": proposal.id})
    return tx.save_incident(incident.but(status="open", resolution=None))


def _follow_up(
    tx: Transaction, actor: str, proposal: Proposal, verdict: Verdict
) -> Incident | None:
    incident, passed = tx.incident_of(proposal), verdict.outcome == "passed"
    if passed and proposal.undoes:
        tx.save_proposal(tx.proposal(proposal.undoes).but(status="undone"))
    if incident is None:
        return None
    if passed and proposal.kind == "code_change":
        for rival in tx.proposals(incident.id):
            if (rival.kind, rival.status) == ("code_change", "pending"):
                tx.save_proposal(rival.but(status="superseded"))
        return settle(tx, incident.id)
    if proposal.undoes or not passed:
        return _reopen(tx, actor, proposal)
    for other in tx.proposals(incident.id):
        if gate.outlives_its_incident(other):
            continue
        if other.status == "pending" or (other.status == "approved" and is_under_way(tx, other)):
            tx.save_proposal(other.but(status="superseded"))
    if incident.status in CLOSED:
        return incident
    tx.audit(actor, "incident.resolved", incident.id, {"by": proposal.id})
    resolution = f"{proposal.id} ran, and its checks passed."
    propose_facts(tx, incident)
    return tx.save_incident(incident.but(status="resolved", resolution=resolution))
