"""What the stages need from the outside world. `trueup.connectors` implements these."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Protocol

from trueup.domain.assets import Column, Commit, Relation

Row = tuple[Any, ...]


class Warehouse(Protocol):
    """Read-only access. The session's time zone is dbt's, so our SQL names the one it means.

    A failed query raises QueryError (BudgetError past a limit); a warehouse that cannot be
    reached raises UnavailableError.
    """

    @property
    def dialect(self) -> str:
        """sqlglot's name for it."""

    @property
    def identity(self) -> str:
        """Which database this is, without secrets."""

    @property
    def queries(self) -> int:
        """How many have run."""

    def rows(self, sql: str) -> list[Row]: ...

    def describe(self, sql: str) -> tuple[Column, ...]:
        """The columns that a query would return, without running it."""

    def catalog(self, relations: Iterable[Relation]) -> dict[Relation, tuple[Column, ...]]:
        """The columns, in order, of those relations that exist."""


class Writer(Protocol):
    def transact(self, statements: Sequence[str]) -> None:
        """Run all of the statements or none."""


class Runner(Protocol):
    def run(self, selectors: Sequence[str], *, full_refresh: bool) -> None:
        """Build these models in production, or raise DbtError."""


class History(Protocol):
    """The project's version control. Paths are from the project's folder."""

    def commits(self, since: datetime, limit: int) -> list[Commit]:
        """First-parent commits that touch the project, newest first."""

    def read(self, revision: str, path: str) -> str | None:
        """A file's text at a revision; None where it does not exist."""
