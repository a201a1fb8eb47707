"""Numbered records of one project, each kept as a JSON body."""

import json
import re
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

from sqlalchemy import ColumnElement, Connection, Select, Table, func, select

from trueup.domain.errors import NotFoundError


class Numbered(Protocol):
    @property
    def id(self) -> str: ...

    @classmethod
    def model_validate(cls, obj: Any) -> Self: ...

    def model_dump(self, *, mode: str) -> dict[str, Any]: ...

    def but(self, **changes: Any) -> Self: ...


Record = TypeVar("Record", bound=Numbered)


class Kind(NamedTuple, Generic[Record]):
    type: type[Record]
    table: Table
    prefix: str
    noun: str
    hint: str = ""  # where to find an id


class Records:
    def __init__(self, connection: Connection, project: str) -> None:
        self._run = connection.execute
        self.project = project

    def _rows(self, table: Table) -> Select[Any]:
        return select(table).where(table.c.project == self.project)

    def _next(self, table: Table) -> int:
        highest = select(func.max(table.c.number)).where(table.c.project == self.project)
        return int(self._run(highest).scalar() or 0) + 1

    def _all(
        self, kind: Kind[Record], *conditions: ColumnElement[bool], last: int | None = None
    ) -> list[Record]:
        """Oldest first. `last` keeps only so many of the newest."""
        query = self._rows(kind.table).where(*conditions).order_by(kind.table.c.number.desc())
        rows = self._run(query.limit(last)).all()
        return [kind.type.model_validate(json.loads(row.body)) for row in reversed(rows)]

    def _one(self, kind: Kind[Record], id: str) -> Record:
        match = re.fullmatch(rf"{kind.prefix}-([0-9]{{1,9}})", id.strip().upper())
        if not match:
            raise NotFoundError(
                f"{id[:40]!r} is no {kind.noun}'s id, which looks like {kind.prefix}-1. {kind.hint}"
            )
        found = self._all(kind, kind.table.c.number == int(match[1]))
        if not found:
            raise NotFoundError(f"There is no {kind.noun} {match[0]}. {kind.hint}")
        return found[0]

    def _save(self, kind: Kind[Record], record: Record) -> Record:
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
