"""Reading and writing one project's records."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Text, bindparam, cast, func, select

from trueup.core import states
from trueup.core.base import utc_now
from trueup.core.incidents import OPEN, Incident, IncidentOutline
from trueup.core.notes_and_facts import Fact, Note
from trueup.core.plans import UNDO_BEGUN, Proposal
from trueup.core.records import AuditEntry, Execution, Grant, Halt, SignedReceipt
from trueup.core.secrets import Secrets
from trueup.core.series import Posted
from trueup.store import tables
from trueup.store.chats import ChatRecords
from trueup.store.outbox import OutboxRecords
from trueup.store.outcomes import ENDED, OutcomeRecords
from trueup.store.pruning import PruningRecords
from trueup.store.records import Kind, matching, number_of, sortable, storable
from trueup.store.work_records import WorkRecords

_INCIDENT = Kind(
    Incident, tables.incidents, "INC", "incident", "`trueup incidents` lists the open ones."
)
_PROPOSAL = Kind(
    Proposal, tables.proposals, "PRP", "proposal", "`trueup incidents` shows each one's proposals."
)
_GRANT = Kind(Grant, tables.grants, "GRT", "grant")
_EXECUTION = Kind(Execution, tables.executions, "RUN", "run")
_RECEIPT = Kind(SignedReceipt, tables.receipts, "RCP", "receipt", "`trueup receipts` lists them.")
_NOTE = Kind(Note, tables.notes, "NTE", "note")
_FACT = Kind(Fact, tables.facts, "FCT", "fact", "`trueup facts` lists them.")
_HOLDS = "standing holds"
_OUTLINES = "incident outlines"
_REMEMBER = tables.memory.insert()
_FORGET = tables.memory.delete().where(*(c == bindparam(c.name) for c in tables.memory.primary_key))


class Transaction(ChatRecords, WorkRecords, OutboxRecords, OutcomeRecords, PruningRecords):
    """Transactions on one project run one after another, so reading and then writing is safe."""

    def __init__(self, connection: Connection, project: str, secrets: Secrets) -> None:
        super().__init__(connection, project, secrets)
        self.last_audited: AuditEntry | None = None

    def incidents(
        self,
        open_only: bool = False,
        *,
        statuses: Collection[str] = (),
        touching: Collection[str] | None = None,
        showing: bool = False,
        ids: Iterable[str] | None = None,
        last: int | None = None,
        before: int | None = None,
    ) -> list[Incident]:
        """With `showing`, an incident that only reaches the assets in `touching` is left out."""
        wanted = self._incidents_where(OPEN if open_only else statuses, touching, showing)
        if ids is not None:
            wanted.append(tables.incidents.c.number.in_(list(map(number_of, ids))))
        return self._all(_INCIDENT, *wanted, last=last, before=before)

    def outlines(
        self,
        *,
        statuses: Collection[str] = (),
        touching: Collection[str] | None = None,
        last: int | None = None,
        before: int | None = None,
    ) -> list[IncidentOutline]:
        """Oldest first. An incident that an older release saved has none, and is read whole."""
        own, kept = tables.incidents.c, tables.memory.c
        same = (kept.project == own.project) & (kept.key == cast(own.number, Text))
        query = (
            select(func.coalesce(kept.value, own.body))
            .select_from(tables.incidents.outerjoin(tables.memory, same & (kept.kind == _OUTLINES)))
            .where(own.project == self.project, *self._incidents_where(statuses, touching))
            .order_by(own.number.desc())
            .limit(last)
        )
        rows = self._run(query.where(own.number < before) if before else query)
        return [IncidentOutline.model_validate(json.loads(row[0])) for row in rows][::-1]

    def _incidents_where(
        self, statuses: Collection[str], touching: Collection[str] | None, showing: bool = False
    ) -> list[ColumnElement[bool]]:
        columns, touches = tables.incidents.c, tables.touches.c
        wanted: list[ColumnElement[bool]] = [columns.status.in_(statuses)] if statuses else []
        if touching is not None:
            near = select(touches.number).filter_by(project=self.project)
            near = near.filter_by(shows=1) if showing else near
            wanted.append(columns.number.in_(near.where(touches.asset.in_(touching))))
        return wanted

    def open_incidents_by_asset(self, assets: Collection[str]) -> dict[str, int]:
        touches, incidents = tables.touches.c, tables.incidents.c
        same = (incidents.project == touches.project) & (incidents.number == touches.number)
        query = (
            select(touches.asset, func.count())
            .join(tables.incidents, same)
            .where(touches.project == self.project, touches.asset.in_(assets))
            .where(incidents.status.in_(OPEN))
            .group_by(touches.asset)
        )
        return {row[0]: row[1] for row in self._run(query)}

    def counts(
        self, of: Literal["incidents", "proposals", "tasks", "notices", "facts"]
    ) -> dict[str, int]:
        """By status."""
        columns = tables.metadata.tables[f"trueup_{of}"].c
        query = select(columns.status, func.count()).where(columns.project == self.project)
        return {row[0]: row[1] for row in self._run(query.group_by(columns.status))}

    def incident(self, id: str) -> Incident:
        return self._one(_INCIDENT, id)

    def save_incident(self, incident: Incident) -> Incident:
        old, now = self.incident(incident.id) if incident.id else None, utc_now()
        if old:
            states.check_move(states.INCIDENT, old.id, old.status, incident.status)
        dated = incident.but(opened_at=incident.opened_at or now, updated_at=now)
        incident = self._save(_INCIDENT, dated)
        self._moved("incident", incident.id, old.status if old else None, incident.status)
        outline = IncidentOutline(**dict(incident)).model_dump(
            mode="json", exclude={"cause": {"evidence", "ruled_out"}}, exclude_defaults=True
        )
        self.remember(_OUTLINES, str(number_of(incident.id)), outline)
        shown = incident.shows_in
        if not old or (old.touched, old.shows_in) != (incident.touched, shown):
            key = {"project": self.project, "number": number_of(incident.id)}
            self._run(tables.touches.delete().filter_by(**key))
            rows = [key | {"asset": a, "shows": int(a in shown)} for a in incident.touched]
            self._run(tables.touches.insert(), rows)
        return incident

    def proposals(self, incident_id: str) -> list[Proposal]:
        return self._all(_PROPOSAL, incident=incident_id)

    def proposals_of(self, incidents: Iterable[Incident]) -> dict[str, list[Proposal]]:
        """For many incidents, in one query."""
        found: dict[str, list[Proposal]] = {incident.id: [] for incident in incidents}
        for proposal in self._all(_PROPOSAL, tables.proposals.c.incident.in_(list(found))):
            found[proposal.incident].append(proposal)
        return found

    def code_changes(self) -> list[Proposal]:
        """The kind has no column, so its word spares most of the others the parsing."""
        found = self._all(_PROPOSAL, tables.proposals.c.body.contains('"code_change"'))
        return [proposal for proposal in found if proposal.kind == "code_change"]

    def were_run(self) -> list[str]:
        """The ids of the proposals that have an execution, oldest first."""
        runs = tables.executions.c
        query = select(runs.proposal).distinct().where(runs.project == self.project)
        return sorted(self._run(query).scalars(), key=number_of)

    def requests(self, *statuses: str) -> list[Proposal]:
        columns = tables.proposals.c
        return self._all(_PROPOSAL, columns.incident == "", columns.status.in_(statuses))

    def incident_of(self, proposal: Proposal) -> Incident | None:
        return self.incident(proposal.incident) if proposal.incident else None

    def proposals_in(self, *statuses: str, last: int | None = None) -> list[Proposal]:
        return self._all(_PROPOSAL, tables.proposals.c.status.in_(statuses), last=last)

    def proposal(self, id: str) -> Proposal:
        return self._one(_PROPOSAL, id)

    def save_proposal(self, proposal: Proposal) -> Proposal:
        as_is = {}
        if proposal.id:
            old = self.proposal(proposal.id)
            states.check_move(states.PROPOSAL, old.id, old.status, proposal.status)
            if proposal.plan == old.plan:  # its digest must hold, whatever is a secret by now
                as_is["plan"] = old.plan
        dated = proposal.but(created_at=proposal.created_at or utc_now())
        proposal = self._save(_PROPOSAL, dated, **as_is)
        self.note_outcome(proposal)
        if proposal.kind == "hold_sync":
            if proposal.status == "done":
                self.remember(_HOLDS, proposal.id, True)
            else:
                self.forget(_HOLDS, proposal.id)
        return proposal

    def standing_holds(self) -> list[Proposal]:
        """Those that an owner has marked as done and not released, without reading all others."""
        return [self.proposal(id) for id in self.recall(_HOLDS)]

    def note_outcome(self, proposal: Proposal) -> None:
        if proposal.undoes and proposal.incident:
            if proposal.status in UNDO_BEGUN:
                self.note_outcome(self.proposal(proposal.undoes))
        elif proposal.status in ENDED and proposal.plan and proposal.incident:
            id, incident = proposal.id, self.incident(proposal.incident)
            if any(p.undoes == id and p.status in UNDO_BEGUN for p in self.proposals(incident.id)):
                proposal = proposal.but(status="undone")  # even if the undo never finishes
            self._note_outcome(proposal, incident, self.grant(id), self.execution(id))

    def grant(self, proposal_id: str) -> Grant | None:
        found = self._all(_GRANT, proposal=proposal_id)
        return found[-1] if found else None

    def grants(self, last: int) -> list[Grant]:
        return self._all(_GRANT, last=last)

    def save_grant(self, grant: Grant) -> Grant:
        return self._save(_GRANT, grant)

    def execution(self, proposal_id: str) -> Execution | None:
        found = self._all(_EXECUTION, proposal=proposal_id)
        return found[-1] if found else None

    def save_execution(self, execution: Execution) -> Execution:
        return self._save(_EXECUTION, execution)

    def receipts(
        self, *, last: int | None = None, before: int | None = None, **equal: str
    ) -> list[SignedReceipt]:
        """`equal` may hold an `incident` or a `proposal`."""
        return self._all(_RECEIPT, last=last, before=before, **equal)

    def receipt(self, id: str) -> SignedReceipt:
        return self._one(_RECEIPT, id)

    def next_receipt_id(self) -> str:
        """Known ahead of saving, because the signature covers it."""
        return f"{_RECEIPT.prefix}-{self._next(tables.receipts)}"

    def add_receipt(self, receipt: SignedReceipt) -> None:
        self._save(_RECEIPT, receipt.but(id=""))

    def notes(self) -> list[Note]:
        return self._all(_NOTE)

    def save_note(self, note: Note) -> Note:
        return self._save(_NOTE, note)

    def remove_note(self, asset_id: str) -> None:
        self._run(tables.notes.delete().filter_by(project=self.project, asset=asset_id))

    def facts(self, **equal: str) -> list[Fact]:
        """`equal` may hold an `asset` or a `status`."""
        return self._all(_FACT, *(tables.facts.c[name] == value for name, value in equal.items()))

    def fact(self, id: str) -> Fact:
        return self._one(_FACT, id)

    def save_fact(self, fact: Fact) -> Fact:
        return self._save(_FACT, fact)

    def metrics(self) -> list[Posted]:
        """Series by series, oldest first."""
        rows = self._run(self._rows(tables.metrics).order_by(*tables.metrics.primary_key))
        return [Posted.model_validate(dict(row)) for row in rows.mappings()]

    def series(self, asset: str, name: str, last: int) -> list[Posted]:
        query = self._rows(tables.metrics).filter_by(asset=asset, name=name)
        rows = self._run(query.order_by(tables.metrics.c.time.desc()).limit(last)).mappings().all()
        return [Posted.model_validate(dict(row)) for row in reversed(rows)]

    def post_metrics(self, points: Sequence[Posted]) -> None:
        rows = [dict(p) | {"project": self.project, "time": sortable(p.time)} for p in points]
        same = (column == bindparam(column.name) for column in tables.metrics.primary_key)
        self._run(tables.metrics.delete().where(*same), rows)
        self._run(tables.metrics.insert(), rows)

    def halt(self) -> Halt | None:
        """A halt from any project of the store holds for all of them."""
        halts = select(tables.projects.c.halt).where(tables.projects.c.halt.is_not(None))
        body = self._run(halts.limit(1)).scalar()
        return Halt.model_validate_json(body) if body else None

    def set_halt(self, halt: Halt) -> None:
        mine = tables.projects.update().where(tables.projects.c.name == self.project)
        self._run(mine.values(halt=halt.model_dump_json()))

    def lift_halt(self) -> None:
        halted = tables.projects.update().where(tables.projects.c.halt.is_not(None))
        self._run(halted.values(halt=None))

    def audit(
        self, actor: str, action: str, subject: str, details: Mapping[str, Any] | None = None
    ) -> AuditEntry:
        newest = self._rows(tables.audit).order_by(tables.audit.c.number.desc()).limit(1)
        last = self._run(newest).first()
        entry = AuditEntry(
            project=self.project,
            number=last.number + 1 if last else 1,
            at=utc_now().isoformat(),
            actor=actor,
            action=action,
            subject=storable(subject),
            details=json.dumps(self._hide(dict(details or {})), sort_keys=True, default=str),
            previous=last.hash if last else "",
        )
        self.last_audited = entry = entry.but(hash=entry.rehash())
        self._run(tables.audit.insert(), entry.model_dump())
        self.add_event(subject, "audit", action)
        return entry

    def audit_log(
        self,
        subject: str | Sequence[str] | None = None,
        limit: int | None = None,
        before: int | None = None,
        any_case: bool = False,
    ) -> list[AuditEntry]:
        """Oldest first. `limit` keeps only so many of the newest, of those numbered `before`."""
        columns = tables.audit.c
        query = self._rows(tables.audit).order_by(columns.number.desc()).limit(limit)
        if subject:
            subjects = list(map(storable, [subject] if isinstance(subject, str) else subject))
            if any_case:
                query = query.where(func.lower(columns.subject).in_(map(func.lower, subjects)))
            else:
                query = query.where(columns.subject.in_(subjects))
        rows = self._run(query.where(columns.number < before) if before else query).mappings().all()
        return [AuditEntry.model_validate(dict(row)) for row in reversed(rows)]

    def recall(self, kind: str) -> dict[str, Any]:
        rows = self._run(self._rows(tables.memory).where(tables.memory.c.kind == kind))
        return {row.key: json.loads(row.value) for row in rows}

    def kinds_remembered(self, kinds: Iterable[str]) -> set[str]:
        """Those of them that have a value."""
        memory = tables.memory
        query = select(memory.c.kind).distinct().where(memory.c.project == self.project)
        return set(self._run(query.where(memory.c.kind.in_(list(kinds)))).scalars())

    def forget_older(self, kind: str, before: datetime) -> int:
        """These values carry no time, so one's age counts from the first call that meets it."""
        count = 0
        for key, note in self.recall(kind).items():
            if "since" not in note:
                self.remember(kind, key, note | {"since": utc_now().isoformat()})
            elif datetime.fromisoformat(note["since"]) < before:
                self.forget(kind, key)
                count += 1
        return count

    def recall_one(self, kind: str, key: str) -> Any:
        row = self._run(matching(tables.memory, "kind", "key"), self._at(kind, key)).first()
        return json.loads(row.value) if row else None

    def remember(self, kind: str, key: str, value: Any) -> None:
        self.forget(kind, key)
        text = json.dumps(self._hide(value))
        self._run(_REMEMBER, self._at(kind, key) | {"value": text})

    def forget(self, kind: str, key: str) -> None:
        self._run(_FORGET, self._at(kind, key))

    def _at(self, kind: str, key: str) -> dict[str, str]:
        return {"project": self.project, "kind": kind, "key": key}
