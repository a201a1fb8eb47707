"""Checking the audit log and the receipts against their hashes and signatures."""

import json

from trueup.app.receipts import verified
from trueup.app.workspace import Workspace
from trueup.domain.base import Frozen, digest
from trueup.domain.errors import RefusedError
from trueup.store.checkpoints import chain_problems


class AuditReport(Frozen):
    ok: bool
    entries: int
    receipts: int
    unanchored: int  # entries after the newest checkpoint, whose loss would not show
    problems: tuple[str, ...]


def verify(workspace: Workspace) -> AuditReport:
    # Read first: a checkpoint is written after its entry, so none can be ahead of the log below.
    checkpoints, problems = workspace.checkpoints.read()
    with workspace.store.transaction() as tx:
        log, stored = tx.audit_log(), tx.receipts()
    problems += chain_problems(log, checkpoints)
    logged = {entry.subject: entry.details for entry in log if entry.action == "receipt.signed"}
    for signed in stored:
        if logged.pop(signed.id, None) != json.dumps({"envelope": digest(signed.envelope)}):
            problems.append(f"The receipt {signed.id} is not the one that the log recorded.")
        try:
            verified(workspace, signed)
        except RefusedError as error:
            problems.append(str(error))
    problems += [f"The receipt {id} is in the log but has been removed." for id in logged]
    anchored = max((size for size, _ in checkpoints), default=0)
    return AuditReport(
        ok=not problems,
        entries=len(log),
        receipts=len(stored),
        unanchored=sum(entry.number > anchored for entry in log),
        problems=tuple(problems),
    )
