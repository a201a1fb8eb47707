"""Reading and writing one project's records."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Connection, Select, Table, bindparam, func, select

from trueup.domain import states
from trueup.domain.base import utc_now
from trueup.domain.errors import InputError
from trueup.domain.incidents import CLOSED, Incident
from trueup.domain.knowledge import Fact, Note
from trueup.domain.metrics import Posted
from trueup.domain.plans import Proposal
from trueup.domain.records import AuditEntry, Execution, Grant, Halt, SignedReceipt
from trueup.store import tables

Record = TypeVar("Record", Incident, Proposal, Grant, Execution, SignedReceipt, Note, Fact)


class _Kind(NamedTuple, Generic[Record]):
    type: type[Record]
    table: Table
    prefix: str


_INCIDENT = _Kind(Incident, tables.incidents, "INC")
_PROPOSAL = _Kind(Proposal, tables.proposals, "PRP")
_GRANT = _Kind(Grant, tables.grants, "GRT")
_EXECUTION = _Kind(Execution, tables.executions, "RUN")
_RECEIPT = _Kind(SignedReceipt, tables.receipts, "RCP")
_NOTE = _Kind(Note, tables.notes, "NTE")
_FACT = _Kind(Fact, tables.facts, "FCT")


class Transaction:
    """Transactions on one project run one after another, so reading and then writing is safe."""

    def __init__(self, connection: Connection, project: str) -> None:
        self._run = connection.execute
        self.project = project
        self.last_audited: AuditEntry | None = None

    def incidents(self, open_only: bool = False) -> list[Incident]:
        still_open = [tables.incidents.c.status.not_in(CLOSED)] if open_only else []
        return self._all(_INCIDENT, *still_open)

    def incident(self, id: str) -> Incident:
        return self._one(_INCIDENT, id, "`trueup incidents` lists the open ones.")

    def save_incident(self, incident: Incident) -> Incident:
        if incident.id:
            old = self.incident(incident.id)
            states.check_move(states.INCIDENT, old.id, old.status, incident.status)
        now = utc_now()
        return self._save(
            _INCIDENT, incident.but(opened_at=incident.opened_at or now, updated_at=now)
        )

    def proposals(self, incident_id: str) -> list[Proposal]:
        return self._all(_PROPOSAL, tables.proposals.c.incident == incident_id)

    def proposals_in(self, *statuses: str) -> list[Proposal]:
        return self._all(_PROPOSAL, tables.proposals.c.status.in_(statuses))

    def proposal(self, id: str) -> Proposal:
        return self._one(_PROPOSAL, id, "`trueup incidents` shows each incident's proposals.")

    def save_proposal(self, proposal: Proposal) -> Proposal:
        if proposal.id:
            old = self.proposal(proposal.id)
            states.check_move(states.PROPOSAL, old.id, old.status, proposal.status)
        return self._save(_PROPOSAL, proposal.but(created_at=proposal.created_at or utc_now()))

    def grant(self, proposal_id: str) -> Grant | None:
        found = self._all(_GRANT, tables.grants.c.proposal == proposal_id)
        return found[-1] if found else None

    def save_grant(self, grant: Grant) -> Grant:
        return self._save(_GRANT, grant)

    def execution(self, proposal_id: str) -> Execution | None:
        found = self._all(_EXECUTION, tables.executions.c.proposal == proposal_id)
        return found[-1] if found else None

    def save_execution(self, execution: Execution) -> Execution:
        return self._save(_EXECUTION, execution)

    def receipts(self) -> list[SignedReceipt]:
        return self._all(_RECEIPT)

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

    def facts(self) -> list[Fact]:
        return self._all(_FACT)

    def fact(self, id: str) -> Fact:
        return self._one(_FACT, id, "`trueup facts` lists them.")

    def save_fact(self, fact: Fact) -> Fact:
        return self._save(_FACT, fact)

    def metrics(self) -> list[Posted]:
        """Series by series, oldest first."""
        rows = self._run(self._rows(tables.metrics).order_by(*tables.metrics.primary_key))
        return [Posted.model_validate(dict(row)) for row in rows.mappings()]

    def post_metrics(self, points: Sequence[Posted]) -> None:
        rows = [
            dict(point)
            | {
                "project": self.project,
                "time": f"{point.time.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
            }
            for point in points
        ]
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
            subject=subject,
            details=json.dumps(dict(details or {}), sort_keys=True, default=str),
            previous=last.hash if last else "",
        )
        self.last_audited = entry = entry.but(hash=entry.rehash())
        self._run(tables.audit.insert(), entry.model_dump())
        return entry

    def audit_log(self) -> list[AuditEntry]:
        rows = self._run(self._rows(tables.audit).order_by(tables.audit.c.number))
        return [AuditEntry.model_validate(dict(row)) for row in rows.mappings()]

    def recall(self, kind: str) -> dict[str, Any]:
        rows = self._run(self._rows(tables.memory).where(tables.memory.c.kind == kind))
        return {row.key: json.loads(row.value) for row in rows}

    def remember(self, kind: str, key: str, value: Any) -> None:
        self.forget(kind, key)
        row = {"project": self.project, "kind": kind, "key": key, "value": json.dumps(value)}
        self._run(tables.memory.insert(), row)

    def forget(self, kind: str, key: str) -> None:
        self._run(tables.memory.delete().filter_by(project=self.project, kind=kind, key=key))

    def _rows(self, table: Table) -> Select[Any]:
        return select(table).where(table.c.project == self.project)

    def _next(self, table: Table) -> int:
        highest = select(func.max(table.c.number)).where(table.c.project == self.project)
        return int(self._run(highest).scalar() or 0) + 1

    def _all(self, kind: _Kind[Record], *conditions: ColumnElement[bool]) -> list[Record]:
        query = self._rows(kind.table).where(*conditions).order_by(kind.table.c.number)
        return [kind.type.model_validate(json.loads(row.body)) for row in self._run(query)]

    def _one(self, kind: _Kind[Record], id: str, hint: str) -> Record:
        noun = kind.type.__name__.lower()
        match = re.fullmatch(rf"{kind.prefix}-([0-9]{{1,9}})", id.strip().upper())
        if not match:
            raise InputError(f"{id!r} is no {noun}'s id, which looks like {kind.prefix}-1. {hint}")
        found = self._all(kind, kind.table.c.number == int(match[1]))
        if not found:
            raise InputError(f"There is no {noun} {match[0]}. {hint}")
        return found[0]

    def _save(self, kind: _Kind[Record], record: Record) -> Record:
        table, is_new = kind.table, not record.id
        number = self._next(table) if is_new else int(record.id.partition("-")[2])
        record = record.but(id=f"{kind.prefix}-{number}")
        body = record.model_dump(mode="json")
        key = {"project": self.project, "number": number}
        values = {name: body[name] for name in body if name in table.c} | {"body": json.dumps(body)}
        if is_new:
            self._run(table.insert(), key | values)
        else:
            self._run(table.update().filter_by(**key).values(values))
        return record
