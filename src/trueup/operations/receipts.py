"""Operations that read receipts and the audit log."""

from collections.abc import Iterable
from pathlib import Path

from trueup.core.base import Frozen
from trueup.core.records import AuditEntry
from trueup.operations.declare import ById, Name, Page, Paged, newest_first, operation
from trueup.receipts.audit import AuditReport, entries, newest_checkpoint, verify
from trueup.receipts.issue import VerifiedReceipt, receipts, verified
from trueup.receipts.keys import PublicKey, trusted_keys
from trueup.workspace.workspace import Workspace


class Receipts(Page):
    receipts: tuple[VerifiedReceipt, ...]


@operation("GET /receipts")
def list_receipts(workspace: Workspace, given: Paged) -> Receipts:
    """Receipts, newest first, each with its envelope and whether that verifies here."""
    with workspace.store.reading() as tx:
        stored = tx.receipts(last=given.limit + 1, before=given.cursor)
    page, cursor = newest_first(stored, given.limit)
    trusted = workspace.keys.trusted()
    return Receipts(receipts=tuple(verified(one, trusted) for one in page), next_cursor=cursor)


@operation("GET /receipts/{id}")
def get_receipt(workspace: Workspace, given: ById) -> VerifiedReceipt:
    """One receipt."""
    with workspace.store.reading() as tx:
        return verified(tx.receipt(given.id), workspace.keys.trusted())


class Keys(Frozen):
    keys: tuple[PublicKey, ...]


@operation("GET /keys")
def list_keys(workspace: Workspace) -> Keys:
    """The public keys that verify receipts here."""
    return Keys(keys=tuple(trusted_keys(workspace)))


class About(Paged):
    subject: Name | None = None


class Entries(Page):
    entries: tuple[AuditEntry, ...]


@operation("GET /audit")
def list_audit(workspace: Workspace, given: About) -> Entries:
    """The audit log, newest first and unchecked. An incident as `subject` gives its whole story."""
    log = entries(workspace, given.subject, given.limit + 1, given.cursor)
    page = tuple(reversed(log[-given.limit :]))
    return Entries(entries=page, next_cursor=page[-1].number if len(log) > given.limit else None)


@operation("POST /audit/verify")
def verify_audit(workspace: Workspace, copies: Iterable[Path] = ()) -> AuditReport:
    """Rehashes the log, and checks it and the receipts against the keys that the server trusts."""
    return verify(workspace, copies)


find_receipts = operation(None)(receipts)
get_checkpoint = operation(None)(newest_checkpoint)
