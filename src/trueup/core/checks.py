"""Checks declared in trueup.yml, and what running one gives."""

import math
import re
from datetime import date, datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from trueup.core.base import Frozen, Scalar
from trueup.core.errors import suggest
from trueup.core.settings import Settings, Word

CheckType = Literal[
    "not_null",
    "unique",
    "accepted_values",
    "range",
    "relationship",
    "freshness",
    "row_count",
    "sql",
]
CheckStatus = Literal["passed", "failed", "no_data", "error"]

# Per type: the settings it needs, where any one of a group will do, and the others it takes.
_SETTINGS: dict[CheckType, tuple[tuple[str, ...], str]] = {
    "not_null": (("column",), "days tolerance"),
    "unique": (("column columns",), "days tolerance"),
    "accepted_values": (("column", "values"), "days tolerance"),
    "range": (("column", "min max"), "days tolerance"),
    "relationship": (("column", "to", "field"), "days tolerance"),
    "freshness": (("max_age_hours",), "column"),
    "row_count": (("min max",), "days"),
    "sql": (("name", "sql"), "days tolerance"),
}
# YAML reads `type: null` as no value.
_SPELLINGS = {None: "not_null", "null": "not_null", "relationships": "relationship"}


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _type(value: Any) -> Any:
    known = get_args(CheckType)
    value = _SPELLINGS.get(value and str(value), value)
    if value not in known:
        hint = suggest(str(value), known) or f" The types are {', '.join(known)}."
        raise ValueError(f"{value} is not a type of check.{hint}")
    return value


def _bound(value: Any) -> Any:
    try:
        return value if _is_number(value) or datetime.fromisoformat(value) else None
    except (TypeError, ValueError):
        raise ValueError("must be a number, or a date such as 2026-03-04.") from None


def _label(value: Any) -> Any:
    if not (isinstance(value, str | bool) or _is_number(value)):
        raise ValueError("must be text, a number, true or false. Nulls are always accepted.")
    return value


def _tolerance(value: Any) -> Any:
    share = isinstance(value, str) and re.fullmatch(r"[0-9]{1,2}(\.[0-9]+)? ?%", value)
    if not (share or (type(value) is int and value >= 0)):
        raise ValueError("must be a number of rows such as 10, or a share below 100% such as 0.5%.")
    return value


Bound = Annotated[int | float | str | None, BeforeValidator(_bound)]
Label = Annotated[str | bool | int | float, BeforeValidator(_label)]


class DeclaredCheck(Settings):
    asset: Word
    """What is checked."""
    type: Annotated[CheckType, BeforeValidator(_type)]
    """How."""
    name: Word | None = None
    """A unique name, by default `asset.column.type`."""
    column: Word | None = None
    """The column to check."""
    columns: tuple[Word, ...] = ()
    """A key of several columns, for `unique`."""
    values: tuple[Label, ...] = ()
    """For `accepted_values`."""
    min: Bound = None
    """The least value or row count."""
    max: Bound = None
    """The greatest."""
    to: Word | None = None
    """The asset that a `relationship` points to."""
    field: Word | None = None
    """Its column."""
    max_age_hours: float | None = Field(None, strict=True, gt=0, allow_inf_nan=False)
    """For `freshness`."""
    sql: Word | None = None
    """A query whose rows are failures."""
    where: Word | None = None
    """Checks only the rows that meet this SQL condition."""
    days: int | None = Field(None, strict=True, ge=1, le=3660)
    """Checks only the last settled days."""
    tolerance: Annotated[int | str, BeforeValidator(_tolerance)] = 0
    """Failing rows allowed: a number, or a share such as `0.5%`."""

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        needed, optional = _SETTINGS[self.type]
        given = {name for name in self.model_fields_set if getattr(self, name) not in (None, ())}
        for group in (group.split() for group in needed):
            if given.isdisjoint(group):
                raise ValueError(f"a check of type {self.type} needs `{'` or `'.join(group)}`.")
        taken = " ".join(("asset type name where", optional, *needed)).split()
        if extra := sorted(given.difference(taken)):
            raise ValueError(f"a check of type {self.type} takes no `{extra[0]}`. Remove it.")
        if self.column and self.columns:
            raise ValueError("give `column` or `columns`, not both.")
        bounds: list[Any] = [bound for bound in (self.min, self.max) if bound is not None]
        dates = sum(isinstance(bound, str) for bound in bounds)
        if dates and (self.type == "row_count" or dates < len(bounds)):
            raise ValueError("`min` and `max` must be numbers, or in a range both dates.")
        if bounds != sorted(bounds):
            raise ValueError("`min` is above `max`. Swap them.")
        return self

    @property
    def key(self) -> tuple[str, ...]:
        return (self.column,) if self.column else self.columns

    @property
    def title(self) -> str:
        """What it is known by from scan to scan, so its bounds are no part of it."""
        return self.name or ".".join((self.asset, *self.key, self.type))

    def tolerates(self, bad: float, rows: float) -> bool:
        if isinstance(self.tolerance, str):
            return bad * 100 <= float(self.tolerance.rstrip("% ")) * rows
        return bad <= self.tolerance


class Asserted(DeclaredCheck):
    """One that stands for an assertion in DataHub, and so is in no file that could be edited."""

    shape: tuple[tuple[str, str], ...] = ()  # for a schema: its columns, with DataHub's types
    compatibility: str = ""  # for a schema: EXACT_MATCH, SUPERSET or SUBSET

    @classmethod
    def of(cls, check: DeclaredCheck) -> Self:
        return cls(**check.model_dump(exclude_unset=True))


class CheckOutcome(Frozen):
    name: str
    asset: str
    type: CheckType
    column: str | None = None
    status: CheckStatus
    detail: str
    rows: int | None = None  # how many it looked at
    observed: float | None = None  # failing rows; or the row count, or the age in hours
    days: tuple[date, ...] = ()
    values: tuple[Scalar, ...] = ()  # the labels or extremes that fail, unless they are sensitive
    sql: str | None = None
    result: tuple[tuple[Scalar, ...], ...] = ()
