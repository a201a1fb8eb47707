"""What every warehouse connector shares: limits on query time, and tidy types and errors."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from math import inf
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError

from trueup.connectors.dbt.guard import statements
from trueup.core.errors import BudgetError, DailyLimitError, QueryError

_QUERY = re.compile(
    r"(?:\s|\(|--[^\n]*+|(?>/\*.*?\*/))*+"
    r"(?:select|with|from|values|table|pivot|unpivot|describe|show|summarize)\b",
    re.IGNORECASE | re.DOTALL,
)
NOT_A_QUERY = "The connection is read-only and runs one query at a time. Give a single SELECT."
TAG = "trueup"
_DAY = (
    "A query would go past the {} that scans may use in a day. The count starts again at "
    "midnight UTC. To allow more, raise scan.{} in trueup.yml."
)
DAILY_LIMITS = ("daily_gigabytes", "daily_minutes")
_SAYS = {
    **{limit: f"raise scan.{limit} in" for limit in DAILY_LIMITS},
    "max_gigabytes": "scan.max_gigabytes",
    "query_timeout": "ran past its time-out",
    "budget": "of query time is used up",
}


@dataclass
class Usage:
    """What the connections that share it have used, and what is left to them of a day's limit."""

    queries: int = 0
    seconds: float = 0.0
    scanned: int = 0  # bytes
    day_seconds: float = inf
    day_bytes: float = inf
    lock: threading.RLock = field(default_factory=threading.RLock)


class Limits(NamedTuple):
    timeout: float  # seconds for each query
    budget: float  # seconds in all
    scan: int | None = None  # bytes in all, where the engine can estimate or cap them
    tag: str = TAG  # marks each query in the engine's own history
    usage: Usage | None = None  # by default a connection has its own


class Meter:
    """Counts a connection's queries, their time and their bytes. It runs one at a time."""

    def __init__(self, limits: Limits) -> None:
        self.turn = threading.RLock()
        self._timeout = limits.timeout
        self._budget = limits.budget
        self._scan = inf if limits.scan is None else limits.scan
        self._used = limits.usage or Usage()

    @property
    def queries(self) -> int:
        return self._used.queries

    @property
    def scanned(self) -> int:
        return self._used.scanned

    @contextmanager
    def query(self) -> Iterator[float]:
        """Gives the seconds that the query may take."""
        used = self._used
        with used.lock:
            left = min(self._budget, used.day_seconds) - used.seconds
            if left <= 0:
                raise self.exceeded(0)
            used.queries += 1
        started = time.monotonic()
        try:
            yield min(self._timeout, left)
        finally:
            with used.lock:
                used.seconds += time.monotonic() - started

    @property
    def bytes_left(self) -> int | None:
        most = min(self._scan, self._used.day_bytes)
        return None if most == inf else max(0, int(most) - self.scanned)

    def spend(self, estimate: int) -> None:
        """Charges a query before it runs, so that several at once cannot overdraw the limit.

        One that would read more than is left is refused. A smaller one may still run.
        """
        with self._used.lock:
            if self.bytes_left is not None and estimate > self.bytes_left:
                raise self.overdrawn()
            self.charge(estimate)

    def charge(self, scanned: int) -> None:
        with self._used.lock:
            self._used.scanned += scanned

    def overdrawn(self) -> BudgetError:
        if self._used.day_bytes < self._scan:
            return DailyLimitError(_DAY.format("gigabytes", "daily_gigabytes"))
        return BudgetError(
            f"A query would go past the scan budget of {self._scan / 1e9:g} GB. "
            "Raise scan.max_gigabytes in trueup.yml, or lower scan.history_days."
        )

    def exceeded(self, allowed: float) -> BudgetError:
        if allowed < self._timeout and self._used.day_seconds < self._budget:
            return DailyLimitError(_DAY.format("minutes of query time", "daily_minutes"))
        if allowed < self._timeout:
            cause = f"The budget of {self._budget:g} s of query time is used up"
        else:
            cause = f"A query ran past its time-out of {self._timeout:g} s"
        return BudgetError(f"{cause}. Raise the limit in trueup.yml.")


def limit_in(reason: str) -> str | None:
    """The setting that stopped a query. A stored reason, or another worker's, has only words."""
    return next((limit for limit, words in _SAYS.items() if words in reason), None)


def require_query(sql: str) -> None:
    """Both engines let a read-only session write files with COPY."""
    if not _QUERY.match(sql):
        raise QueryError(NOT_A_QUERY)


def require_no_effects(sql: str, unsafe: frozenset[str]) -> None:
    """A model's SQL is the project's too, and a read-only session still lets some of it write."""
    try:
        statements.require_no_side_effects(sql, unsafe)
    except statements.RefusedError as error:
        raise QueryError(f"{error}.") from None


@lru_cache(maxsize=1024)  # a warehouse has many columns and few types
def readable_type(name: str, dialect: str) -> str:
    """The type's name, or `unknown` for one that sqlglot cannot parse, such as a user's own."""
    try:
        exp.DataType.build(name, dialect=dialect)
    except (SqlglotError, ValueError):
        return "unknown"
    return name
