"""The interfaces that `trueup.connectors` implements."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, Literal, Protocol, runtime_checkable

from trueup.core.assets import Column, Load, Partitions, Relation, TableState
from trueup.core.base import Frozen
from trueup.core.external_systems import (
    Access,
    CurrentState,
    Hop,
    JobProgress,
    JobRequest,
    JobRun,
    Readiness,
)
from trueup.core.plans import RowFix

Row = tuple[Any, ...]
Statement = Callable[[str], list[Row]]  # runs one, and gives its rows if it has any
Output = Callable[[str], None]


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

    def states(self, relations: Iterable[Relation]) -> dict[Relation, TableState]:
        """From metadata alone, and for all at once. Those that it says nothing of are left out."""

    def partitions(self, relation: Relation) -> Partitions | None:
        """None where the engine does not tell which of them changed."""

    def loads(self, relation: Relation, since: datetime) -> list[Load]:
        """Oldest first. Empty for a view, and where the engine keeps no history."""

    def pseudo_columns(self, relation: Relation) -> tuple[str, ...]:
        """Those that hold data and can be written, but that `select *` leaves out."""


class ResultCache(Protocol):
    """Gives back exactly what this release of trueup put there, or nothing."""

    def get(self, slot: str, key: str) -> bytes | None: ...

    def put(self, slot: str, key: str, content: bytes) -> None: ...


class Writer(Protocol):
    def transact(self, statements: Sequence[str]) -> None:
        """Run all of the statements or none. Without transactions, that holds for each."""

    def transaction(self, locking: Relation | None = None) -> AbstractContextManager[Statement]:
        """Commits unless the block raises. Until then nothing else can write to `locking`.

        Where the dialect has no `locks`, others can, and each statement may commit by itself.
        """

    def require_idle(self, relations: Sequence[Relation]) -> None:
        """Raise UnavailableError while dbt runs, or something else is writing to these."""

    def require_replaceable(self, relations: Sequence[Relation]) -> None:
        """Raise RefusedError for a table whose rows cannot be replaced all at once."""

    def backup_exposure(self, relation: Relation, backup: Relation, reader: str) -> str | None:
        """Why somebody who cannot read `relation` could read a copy of it, and what to change.

        The writing role and the role `reader` are left out. QueryError: the engine does not tell.
        """


class RunOutcome(Frozen):
    """`never_started` is a promise: the run has had no effect, and will have none."""

    state: Literal["done", "failed", "never_started", "unknown"]
    detail: str = ""
    just_ended: bool = False  # it was waited for, so no load has had time to follow it


class Runner(Protocol):
    """Builds models in production. A key names one run, which has its effect at most once."""

    @property
    def place(self) -> str:
        """Where a run would be started. The caller keeps it, for `outcome`."""

    def run(
        self,
        key: str,
        selectors: Sequence[str],
        *,
        full_refresh: bool,
        output: Output,
        fix: RowFix | None = None,
        seed: bool = False,
    ) -> None:
        """Build these models or seeds, or raise DbtError. A key already started is awaited."""

    def outcome(self, key: str, place: str, output: Output) -> RunOutcome:
        """What became of a run, once it has ended."""

    def forget(self, key: str) -> None:
        """Drop what was kept for `outcome`. The key stays used."""


class ExternalSystem(Protocol):
    """A system around the warehouse, read and never written.

    One that is down, slow, refusing or odd raises UnavailableError; what was yielded before that
    still counts. A setting or secret that is missing raises InputError.
    """

    def check(self) -> Access:
        """Tries each right that it needs, and changes nothing."""

    def hops(self) -> Iterator[Hop]: ...

    def activity(self, since: datetime) -> Iterator[JobRun | CurrentState]:
        """The runs that are under way or ended after `since`, and how each lasting part is now."""

    def close(self) -> None: ...


@runtime_checkable
class Orchestrator(ExternalSystem, Protocol):
    """A key names one request, which has its effect at most once. Each call has a fresh budget."""

    def readiness(self, request: JobRequest) -> Readiness: ...

    def queue(self, key: str, request: JobRequest) -> None:
        """Queues what is not yet queued under this key, going by the orchestrator's own records.

        RefusedError means that it was turned down for good. After UnavailableError nobody knows.
        """

    def progress(self, key: str, request: JobRequest) -> JobProgress:
        """Does not wait."""


@runtime_checkable
class Stoppable(Protocol):
    """An orchestrator that cancels a run which its plan no longer waits for."""

    def stop(self, key: str, request: JobRequest) -> None:
        """Only asks. `progress` tells when the run has ended."""
