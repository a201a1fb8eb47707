"""Locks between processes. The system frees one when its holder dies."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Engine, func, select
from sqlalchemy.exc import DBAPIError

from trueup.domain.base import digest
from trueup.domain.errors import UnavailableError

Confirm = Callable[[], None]  # raises UnavailableError if the lock has been lost


def advisory_key(*parts: str) -> int:
    return int(digest(["trueup", *parts])[:15], 16)


def _busy(name: str, wait: float) -> UnavailableError:
    return UnavailableError(
        f"Another trueup process still holds the {name} lock after {wait:g} s: a scan or a plan "
        "is running. Try again when it has finished."
    )


@contextmanager
def file_lock(folder: Path, name: str, wait: float) -> Iterator[Confirm]:
    # An empty SQLite file gives a lock with a time-out on every operating system.
    path = folder / f"lock-{digest(name)[:12]}"
    with closing(sqlite3.connect(path, timeout=wait, isolation_level=None)) as connection:
        try:
            connection.execute("begin exclusive")
        except sqlite3.OperationalError:
            raise _busy(name, wait) from None
        yield lambda: None


@contextmanager
def advisory_lock(engine: Engine, project: str, name: str, wait: float) -> Iterator[Confirm]:
    key = advisory_key(project, name)
    deadline = time.monotonic() + wait
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:

        def confirm() -> None:
            try:
                connection.execute(select(1))
            except DBAPIError:
                raise UnavailableError(
                    f"The {name} lock was lost with the connection to the store. Try again."
                ) from None

        try:
            while not connection.execute(select(func.pg_try_advisory_lock(key))).scalar():
                if time.monotonic() >= deadline:
                    raise _busy(name, wait)
                time.sleep(0.1)
            yield confirm
        finally:
            connection.invalidate()  # back in the pool, it would keep the lock
