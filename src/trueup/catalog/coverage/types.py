"""The types of coverage: what a monitor judged, and what none did."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from trueup.core.base import Frozen, Scalar
from trueup.core.text import counted

State = Literal["watched", "partly", "blind"]
GapKind = Literal[
    "ignored",
    "unreadable",
    "over_budget",
    "empty",
    "no_event_time",
    "no_recent_rows",
    "short_history",
    "first_scan",
    "few_rows",
    "rows_not_judged",
    "personal_data",
    "values_not_judged",
    "no_lineage",
    "undeclared_input",
    "not_reconciled",
    "no_commit_checks",
]
ALL_ROWS = ""  # stands for a column where a table's rows are counted


class Check(Frozen):
    """A monitor that judged a column, or a table's rows."""

    metric: str
    asset: str
    column: str | None = None
    against: Literal["days", "scans", "commits"]  # what it compares with
    smallest: float  # as a share of the rows, or of the usual value
    detects: str

    def __str__(self) -> str:
        return self.detects


class Guard(Frozen):
    """A dbt test or a declared check of a column, or of a table's count of rows."""

    kind: Literal["dbt_test", "check"]
    name: str
    type: str  # such as not_null
    asset: str
    column: str | None = None
    idle: str = ""  # why it could not have raised an incident in this scan

    def __str__(self) -> str:
        what = f"the {'dbt test' if self.kind == 'dbt_test' else 'declared check'} {self.type}"
        return f"{what}, which {self.idle}" if self.idle else f"a failure of {what}"


class Gap(Frozen):
    kind: GapKind
    asset: str
    why: str
    advice: str = ""
    setting: tuple[Literal["assets", "scan"], str, Scalar] | None = None  # section, key and value


class Judged(Frozen):
    checks: tuple[Check, ...] = ()
    gaps: tuple[Gap, ...] = ()


class TableCoverage(Frozen):
    """One table by itself, before lineage is followed."""

    columns: dict[str, Judged] = {}  # those whose values are judged here and not further up
    gaps: tuple[Gap, ...] = ()  # these hold for all that passes through it
    is_lookup: bool = False
    is_reconciled: bool = False


class BlindSpot(Frozen):
    kind: GapKind
    asset: str
    why: str
    advice: str
    yaml: str | None  # for trueup.yml, where a setting mends it
    source_columns: tuple[str, ...] = ()  # of `asset`; none where the whole table is meant
    reaches: int  # final columns


class FinalColumn(Frozen):
    asset: str
    column: str
    state: State
    checks: tuple[Check, ...]  # of each kind, the least sensitive among the column's origins
    guards: tuple[Guard, ...] = ()  # a few: those that ran, and the nearest, first
    blind_spots: tuple[int, ...]  # places in the report's list

    @property
    def watchers(self) -> tuple[Check | Guard, ...]:
        return (*self.checks, *self.guards)


class Summary(Frozen):
    columns: int = 0
    watched: int = 0
    partly: int = 0
    blind: int = 0
    blind_spots: int = 0

    def __str__(self) -> str:
        if not self.columns:
            return "No final column was found, so none is watched."
        rest = f", {self.partly:,} partly, {self.blind:,} not at all" * (
            self.watched < self.columns
        )
        return f"{self.watched:,} of {counted(self.columns, 'final column')} watched{rest}."


class CoverageReport(Frozen):
    scanned_at: datetime | None  # None until a scan has finished
    last_scan_failed: bool = False  # then a note says why
    summary: Summary
    blind_spots: tuple[BlindSpot, ...]  # those that reach the most columns first
    columns: tuple[FinalColumn, ...]  # by model, the least watched models first
    exposures: dict[str, tuple[str, ...]]  # those that read each listed table
    notes: tuple[str, ...]


def summary_of(columns: Sequence[FinalColumn]) -> Summary:
    spots = {place for column in columns for place in column.blind_spots}
    states = Counter(column.state for column in columns)
    return Summary(
        columns=len(columns),
        watched=states["watched"],
        partly=states["partly"],
        blind=states["blind"],
        blind_spots=len(spots),
    )
