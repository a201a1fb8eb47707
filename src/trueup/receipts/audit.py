"""Reading the audit log, and checking it and the receipts against their hashes and signatures."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from trueup.core.base import Frozen, digest
from trueup.core.errors import InputError, RefusedError
from trueup.core.files import read_text
from trueup.core.records import RESTORED, AuditEntry
from trueup.receipts.issue import verified
from trueup.store.checkpoints import PAYLOAD_TYPE, SET_ASIDE, Checkpoint, Found, chain_problems
from trueup.store.envelopes import SignatureError, Trusted, UntrustedError
from trueup.store.transaction import Transaction
from trueup.workspace.signing import chain_of
from trueup.workspace.workspace import Workspace

MAX_BYTES = 100_000_000


@dataclass
class Anchoring:
    newest: Checkpoint | None = None  # that is sound and agrees with the log
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Anchors:
    """Make it before reading the log: a checkpoint follows its entry, so none is then ahead."""

    def __init__(self, workspace: Workspace, copies: Iterable[Path] = ()) -> None:
        self._project = workspace.project.name
        self._copies = [self._copy(path) for path in copies]
        self._own = {workspace.checkpoints.chain, chain_of(workspace)}
        self._marks = workspace.checkpoints.marks()
        self._chains = workspace.checkpoints.read()
        self._folder = workspace.checkpoints.folder

    def check(self, log: Sequence[AuditEntry], trusted: Trusted) -> Anchoring:
        result = Anchoring()
        hashes = {entry.number: entry.hash for entry in log}
        found = self._of_this_log(hashes, [e.number for e in log if e.action == RESTORED], result)
        self._check_marks(set(hashes.values()), result)

        def first_sound(among: Iterable[Checkpoint], untrusted: list[str]) -> list[Checkpoint]:
            for checkpoint in among:
                try:
                    checkpoint.signed.verify(PAYLOAD_TYPE, trusted)
                    return [checkpoint]
                except SignatureError as error:
                    said = untrusted if isinstance(error, UntrustedError) else result.problems
                    if (text := f"A checkpoint in {checkpoint.file} {error}.") not in said:
                        said.append(text)
            return []

        for copy in self._copies:
            first_sound(reversed(copy), result.problems)
            found += copy
        # A checkpoint vouches for every entry before it, so three signatures decide all.
        found.sort(key=lambda checkpoint: checkpoint.size)
        agreeing = (c for c in reversed(found) if hashes.get(c.size) == c.hash)
        differing = (c for c in found if hashes.get(c.size, c.hash) != c.hash)
        beyond = (c for c in reversed(found) if c.size not in hashes)
        result.newest = next(iter(first_sound(agreeing, result.notes)), None)
        against = first_sound(differing, result.problems) + first_sound(beyond, result.problems)
        result.problems[:0] = chain_problems(log, [(c.size, c.hash) for c in against])
        return result

    def _of_this_log(
        self, hashes: dict[int, str], restores: list[int], result: Anchoring
    ) -> list[Checkpoint]:
        found = []
        for name, chain in self._chains.items():
            mine = [c for c in chain.checkpoints if c.project == self._project]
            # One entry in common shows that another spelling of the URL means this same store.
            common = max((c.size for c in mine if hashes.get(c.size) == c.hash), default=0)
            if name in self._own or common:
                # Or it is the store that was backed up, and the two parted at the restore.
                parted = [at for at in restores if at > common and name not in self._own]
                found += [c for c in mine if not parted or c.size < parted[0]]
                result.notes += [
                    f"Skipped an unreadable part of {path}, such as a killed writer leaves."
                    for path in chain.torn
                ]
            elif mine and not (restores and SET_ASIDE in mine[0].file.name):
                result.notes.append(
                    f"{mine[0].file} was written for a store at another address, and matches "
                    "nothing in this log. If that is this same store, the log was rewritten."
                )
        return found

    def _check_marks(self, logged: set[str], result: Anchoring) -> None:
        kept = {c.hash for chain in self._chains.values() for c in chain.checkpoints}
        result.problems += [
            f"Checkpoints that were written from here are missing from {self._folder}. "
            f"Put them back, or accept their loss by removing {path}."
            for (chain, hash), path in self._marks.items()
            if hash not in kept and (chain in self._own or hash in logged)
        ]

    def _copy(self, path: Path) -> list[Checkpoint]:
        found = Found()
        found.read(read_text(path, MAX_BYTES, errors="replace"), path)
        if mine := [c for c in found.checkpoints if c.project == self._project]:
            return mine
        raise InputError(
            f"{path} holds no checkpoint of the project {self._project}. "
            "Give a file that `trueup audit checkpoint` printed."
        )


class AuditReport(Frozen):
    ok: bool
    status: Literal["verified", "unanchored", "failed"]  # unanchored: no checkpoint at all
    entries: int
    receipts: int
    unanchored: int  # entries after the newest checkpoint, whose loss would not show
    problems: tuple[str, ...]
    notes: tuple[str, ...]


def verify(workspace: Workspace, copies: Iterable[Path] = ()) -> AuditReport:
    """`copies` are checkpoints that were kept elsewhere, which count beside those found here."""
    anchors = Anchors(workspace, copies)
    with workspace.store.reading() as tx:
        log, stored = tx.audit_log(), tx.receipts()
    trusted = workspace.keys.trusted()
    anchoring = anchors.check(log, trusted)
    problems = anchoring.problems
    logged = {entry.subject: entry.details for entry in log if entry.action == "receipt.signed"}
    for signed in stored:
        if logged.pop(signed.id, None) != json.dumps({"envelope": digest(signed.envelope)}):
            problems.append(f"The receipt {signed.id} is not the one that the log recorded.")
        try:
            problems += filter(None, [verified(signed, trusted).problem])
        except RefusedError as error:
            problems.append(str(error))
    problems += [f"The receipt {id} is in the log but has been removed." for id in logged]
    anchored = anchoring.newest.size if anchoring.newest else 0
    return AuditReport(
        ok=not problems,
        status="failed" if problems else "unanchored" if log and not anchored else "verified",
        entries=len(log),
        receipts=len(stored),
        unanchored=sum(entry.number > anchored for entry in log),
        problems=tuple(problems),
        notes=tuple(anchoring.notes),
    )


def newest_checkpoint(workspace: Workspace) -> dict[str, Any]:
    """Its envelope. A copy of one that followed a rewrite would vouch for the rewrite."""
    anchors = Anchors(workspace)
    anchoring = anchors.check(entries(workspace), workspace.keys.trusted())
    if anchoring.problems:
        raise RefusedError(f"{anchoring.problems[0]} See `trueup audit verify`.")
    if not anchoring.newest:
        raise RefusedError(
            f"{workspace.checkpoints.folder} holds no trusted checkpoint of this log. "
            "Run this where changes are made: each one is followed by a checkpoint."
        )
    return anchoring.newest.signed.envelope.to_dict()


def entries(
    workspace: Workspace,
    subject: str | None = None,
    limit: int | None = None,
    before: int | None = None,
) -> list[AuditEntry]:
    """The newest `limit`, oldest first."""
    subject = (subject or "").strip()
    with workspace.store.reading() as tx:
        if re.fullmatch(r"INC-\d+", subject.upper()):
            return tx.audit_log(_story(tx, subject.upper()), limit, before)
        return tx.audit_log(subject, limit, before, any_case=True)


def _story(tx: Transaction, incident: str) -> list[str]:
    """The ids of an incident and of every record that came of it."""
    ids = [incident, *(proposal.id for proposal in tx.proposals(incident))]
    ids += [task.id for id in ids for task in tx.tasks(subject=id)]
    ids += [receipt.id for receipt in tx.receipts(incident=incident)]
    ids += [pull.id for pull in tx.pulls(subject=incident)]
    ids += [fact.id for fact in tx.facts() if fact.incident == incident]
    # A notice is posted under its subject, and answered under an id of its own.
    posted = (entry for entry in tx.audit_log(ids) if entry.action.endswith(".posted"))
    return [*ids, *filter(None, (json.loads(entry.details).get("id") for entry in posted))]
