"""Issuing and reading receipts: in-toto statements about a plan's digest, in DSSE envelopes."""

import json
import math
from typing import Any

from trueup.app.workspace import Workspace
from trueup.domain.base import Frozen, digest, utc_now
from trueup.domain.errors import InputError, RefusedError
from trueup.domain.plans import Plan, Proposal, SaveRows
from trueup.domain.records import (
    CodeChange,
    Execution,
    Grant,
    Receipt,
    SignedReceipt,
    UndoPath,
    Verdict,
)
from trueup.execute.undo import undoable
from trueup.store.keys import SignatureError
from trueup.store.transaction import Transaction

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:trueup:receipt:v1"


class VerifiedReceipt(Frozen):
    receipt: Receipt
    envelope: dict[str, Any]


def issue_receipt(
    workspace: Workspace,
    tx: Transaction,
    proposal: Proposal,
    plan: Plan,
    grant: Grant,
    execution: Execution,
    verdict: Verdict,
) -> Receipt:
    incident = tx.incident(proposal.incident)
    changes = tuple(
        CodeChange(proposal=change.id, diff=change.diff, commit=change.commit)
        for change in tx.proposals(incident.id)
        if change.kind == "code_change" and change.diff
        if change.status == "done" or change.id == proposal.id
    )
    restorable = undoable(plan, execution).values()
    receipt = Receipt(
        id=tx.next_receipt_id(),
        project=tx.project,
        incident=incident.id,
        proposal=proposal.id,
        kind=proposal.kind,
        title=proposal.title,
        summary=incident.summary,
        trigger=incident.symptoms,
        cause=incident.cause,
        damage=incident.damage,
        blast_radius=incident.blast_radius,
        changes=changes,
        diff="".join(change.diff for change in changes) or None,
        approver=grant.given_by,
        grant=grant,
        plan_digest=grant.digest,
        target=plan.target,
        commit=plan.commit,
        steps=execution.journal,
        checks=verdict.checks,
        verdict=verdict.outcome,
        reason=verdict.reason,
        undo=UndoPath(
            command=f"trueup undo {proposal.id}" if restorable else None,
            description=plan.undo,
            backups=tuple(str(step.backup) for step in restorable if isinstance(step, SaveRows)),
        ),
        issued_at=utc_now(),
    )
    statement = {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": proposal.id, "digest": {"sha256": grant.digest}}],
        "predicateType": PREDICATE_TYPE,
        "predicate": _portable(receipt.model_dump(mode="json")),
    }
    envelope = workspace.keys.sign(PAYLOAD_TYPE, statement)
    tx.add_receipt(
        SignedReceipt(id=receipt.id, incident=incident.id, proposal=proposal.id, envelope=envelope)
    )
    tx.audit(workspace.actor, "receipt.signed", receipt.id, {"envelope": digest(envelope)})
    return receipt


def receipts(workspace: Workspace, id: str | None = None) -> list[VerifiedReceipt]:
    """All of them, or those of a receipt's, a proposal's or an incident's id. Oldest first."""
    with workspace.store.transaction() as tx:
        stored = tx.receipts()
        if id is not None:
            wanted = _known_id(tx, id, stored)
            stored = [r for r in stored if wanted in (r.id, r.proposal, r.incident)]
    return [verified(workspace, signed) for signed in stored]


def verified(workspace: Workspace, signed: SignedReceipt) -> VerifiedReceipt:
    try:
        statement = workspace.keys.verify(PAYLOAD_TYPE, signed.envelope)
    except SignatureError as error:
        raise RefusedError(f"The receipt {signed.id} {error}.") from None
    receipt = Receipt.model_validate(statement["predicate"])
    claimed = (signed.id, signed.proposal, signed.incident)
    if (receipt.id, receipt.proposal, receipt.incident) != claimed:
        raise RefusedError(f"The receipt {signed.id} is not filed as it was signed.")
    return VerifiedReceipt(receipt=receipt, envelope=json.loads(signed.envelope))


def _known_id(tx: Transaction, id: str, stored: list[SignedReceipt]) -> str:
    wanted = id.strip().upper()
    if wanted.startswith("INC"):
        return tx.incident(id).id
    if wanted.startswith("PRP"):
        return tx.proposal(id).id
    if not any(signed.id == wanted for signed in stored):
        raise InputError(f"There is no receipt {id}. `trueup receipts` lists them.")
    return wanted


def _portable(value: Any) -> Any:
    """Canonical JSON has no infinity, NaN or integer beyond 2**53, so those go in as text."""
    if isinstance(value, dict):
        return {key: _portable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_portable(item) for item in value]
    too_big = isinstance(value, int) and abs(value) >= 2**53
    return (
        str(value) if too_big or (isinstance(value, float) and not math.isfinite(value)) else value
    )
