"""The types of a demo story. All times are UTC, without a zone, as most raw tables keep them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

Row = tuple[object, ...]


@dataclass(frozen=True)
class Table:
    name: str
    columns: str
    rows: Sequence[Row]


@dataclass(frozen=True)
class Fault:
    since: datetime
    sql: str
    """Leaves the raw data as the night's dbt run met it."""
    late: Sequence[Table] = ()
    """Rows that land after that run."""


@dataclass(frozen=True)
class Figure:
    sql: str
    truth: int | Decimal
    """Counted while generating, so it cannot share a mistake with the models."""


@dataclass(frozen=True)
class World:
    tables: Sequence[Table]
    fault: Fault
    figures: dict[str, Figure]


@dataclass(frozen=True)
class Branch:
    """A colleague's edit, to be reviewed."""

    name: str
    subject: str
    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Story:
    title: str
    summary: str
    schema: str
    """Where dbt builds. No two stories share a schema, so they can share a database."""
    generate: Callable[[date, int], World]
    """From the last day and a seed."""
    question: tuple[str, str] | None = None
    """A model and its column, to ask `why` about while the fault stands."""
    branch: Branch | None = None
