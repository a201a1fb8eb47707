"""The base class of the warehouses' writers."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from trueup.core.assets import Relation
from trueup.core.errors import QueryError, UnavailableError
from trueup.core.interfaces import Statement


class BaseWriter(ABC):
    def transact(self, statements: Sequence[str]) -> None:
        with self.transaction() as run:
            for statement in statements:
                run(statement)

    def require_replaceable(self, relations: Sequence[Relation]) -> None:
        return  # where that depends on a table's format, the engine's writer looks

    def backup_exposure(self, relation: Relation, backup: Relation, reader: str) -> str | None:
        raise QueryError("this engine does not list who may read a schema")

    @abstractmethod
    def transaction(self, locking: Relation | None = None) -> AbstractContextManager[Statement]: ...

    @abstractmethod
    def require_idle(self, relations: Sequence[Relation]) -> None: ...


def await_idle(at_work: Callable[[], str | None], identity: str, patience: float) -> None:
    """`at_work` names a sign that a run is in progress, if there is one."""
    deadline = time.monotonic() + patience
    while sign := at_work():
        if time.monotonic() >= deadline:
            raise UnavailableError(f"A run is in progress on {identity}: {sign}. Let it finish.")
        time.sleep(0.25)
