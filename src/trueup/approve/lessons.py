"""Draws lessons from resolved incidents: facts for an owner to promote, and precedents."""

from trueup.core.access import TRUEUP
from trueup.core.base import utc_now
from trueup.core.incidents import CauseKind, Incident, Precedent
from trueup.core.notes_and_facts import Fact
from trueup.store.transaction import Transaction

# `it` is the column where the cause has one, and else the table.
_LESSONS: dict[CauseKind, str] = {
    "stale_source": "{table} can stop receiving rows",
    "partial_load": "{table} can be loaded with hours or a segment missing",
    "early_run": "{table} can be built before its input is complete",
    "run_failure": "{table} falls behind when its run fails or is skipped",
    "duplicate_rows": "{table} can hold the same row or key more than once",
    "format_change": "{it} holds two kinds of key",
    "missing_keys": "{table} can lack keys that other tables refer to",
    "null_surge": "{it} can arrive empty, or with a placeholder",
    "new_value": "{it} can take values that the models do not list",
    "unit_change": "{it} has been written in more than one unit",
    "wrong_values": "{it} can arrive with values that break its usual rules",
    "restated": "{it} can be rewritten in old rows",
    "stale_rows": "{table} keeps old rows that have changed or gone in its input",
    "time_shift": "{it} has been written on more than one clock",
    "schema_change": "the producer of {table} has dropped, renamed or retyped {it}",
    "code_change": "an edit to {table} has changed its result",
}
_MENDED_AT_SOURCE = "{it} has held two kinds of key"


def propose_facts(tx: Transaction, incident: Incident) -> None:
    """A lesson is put to the owner once, whatever they answered."""
    cause = incident.cause
    lesson = _LESSONS.get(cause.kind)
    if lesson is None:
        return
    done = {proposal.kind for proposal in tx.proposals(incident.id) if proposal.status == "done"}
    if cause.kind == "format_change" and "code_change" not in done:
        lesson = _MENDED_AT_SOURCE
    table = cause.asset.split(".", 2)[-1]
    text = lesson.format(table=table, it=cause.column or table)
    if any((fact.asset, fact.text) == (cause.asset, text) for fact in tx.facts()):
        return
    fact = tx.save_fact(
        Fact(
            asset=cause.asset,
            column=cause.column,
            text=text,
            incident=incident.id,
            proposed_at=utc_now(),
        )
    )
    tx.audit(TRUEUP.name, "fact.proposed", fact.id, {"incident": incident.id, "text": text})


def cite_earlier(tx: Transaction, incident: Incident) -> Incident:
    if incident.repeats or incident.cause.kind == "unknown":  # two unknowns are not one cause
        return incident
    same = [
        earlier
        for earlier in tx.outlines(statuses=["resolved"], touching=[incident.cause.asset])
        if earlier.id != incident.id
        and earlier.target == incident.target
        and earlier.cause.key.lower() == incident.cause.key.lower()
    ]
    if not same:
        return incident
    fixes = (
        f"{proposal.id}: {proposal.title}"
        + (f" (commit {proposal.commit[:8]})" if proposal.commit else "")
        for proposal in tx.proposals(same[-1].id)
        if proposal.status == "done" and proposal.kind in ("code_change", "rerun", "cleanup")
    )
    precedent = Precedent(
        incident=same[-1].id,
        resolved_at=same[-1].updated_at,
        fixes=tuple(fixes),
        resolution=same[-1].resolution,
    )
    return incident.but(repeats=precedent)
