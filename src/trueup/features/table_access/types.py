"""The types of rights, privileges and requests."""

from collections.abc import Collection, Sequence
from typing import Literal, Protocol

from trueup.core.assets import Relation
from trueup.core.base import Frozen
from trueup.features.table_access.settings import (
    Span,
)

READABLE = ("postgres", "unity")  # the engines whose privileges trueup reads


class Right(Frozen):
    """Leave to enter a catalog or a schema, or to read a table, a view or a column."""

    on: Literal[
        "catalog",
        "schema",
        "table",
        "view",
        "materialized view",
        "external table",
        "dynamic table",
        "column",
    ]
    path: tuple[str, ...]  # catalog, schema, table, column. The catalog is empty if there is none

    def __str__(self) -> str:
        verb = "use" if self.on in ("catalog", "schema") else "read"
        return f"{verb} {self.on} {'.'.join(filter(None, self.path))}"


def path_of(relation: Relation) -> tuple[str, str, str]:
    return relation.database or "", relation.namespace, relation.name


class Holding(Frozen):
    grantee: str
    right: Right
    how: str = ""  # empty for a grant on that very object


class Membership(Frozen):
    member: str
    role: str
    inherits: bool = True
    may_become: bool = False  # by SET ROLE


class Privileges(Frozen):
    holdings: tuple[Holding, ...] = ()
    memberships: tuple[Membership, ...] = ()
    everybody: str | None = None  # the grantee that stands for all
    superusers: frozenset[str] = frozenset()
    principals: frozenset[str] | None = None  # None where they cannot be listed
    unlisted: str = ""  # why some principals may be missing


class Grantor(Protocol):
    """Raises UnavailableError where the outcome is unknown, and RefusedError for a refusal."""

    def held(self, principal: str, rights: Collection[Right]) -> set[Right]:
        """Those that it has by a grant to its own name, on that very object."""

    def give(self, principal: str, rights: Sequence[Right]) -> None: ...

    def take(self, principal: str, rights: Sequence[Right]) -> None: ...


class Wanted(Frozen):
    asset: str
    columns: tuple[str, ...] = ()  # none for all


class Ask(Frozen):
    principal: str
    wanted: tuple[Wanted, ...]
    duration: Span
    reason: str = ""
