"""The types of symptoms, causes and incidents."""

from datetime import date, datetime
from typing import Literal

from trueup.core.base import Frozen, Scalar
from trueup.core.series import Point

CauseKind = Literal[
    "stale_source",
    "partial_load",
    "early_run",
    "run_failure",
    "duplicate_rows",
    "format_change",
    "missing_keys",
    "null_surge",
    "new_value",
    "unit_change",
    "wrong_values",
    "restated",
    "stale_rows",
    "time_shift",
    "schema_change",
    "code_change",
    "real_change",
    "cost_jump",
    "input_drift",
    "unknown",
]
NO_FAULT: tuple[CauseKind, ...] = ("real_change", "input_drift")  # nothing is there to repair
# These strike particular periods. The other kinds go on until somebody ends them.
OUTAGES: tuple[CauseKind, ...] = (
    "partial_load",
    "early_run",
    "run_failure",
    "duplicate_rows",
    "stale_rows",
)
# These spoil one column's values, and leave the rows and the other columns as they were.
OF_A_COLUMN: tuple[CauseKind, ...] = (
    "format_change",
    "null_surge",
    "new_value",
    "unit_change",
    "wrong_values",
    "restated",
)
# The symptoms that compare with an earlier scan or with a model's SQL, and so may be of any age.
OF_ANY_AGE = ("lost_history", "added_history", "restated_history", "stray_dates", "outdated_rows")
WITHIN_A_DAY = "within a day"  # the subject of repeats that need not agree in their time of day
ACCEPTED = "accepted as the new normal"
IncidentStatus = Literal[
    "open", "awaiting_approval", "awaiting_merge", "repairing", "resolved", "dismissed"
]
Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = ("critical", "high", "medium", "low")
ContractFormat = Literal["odcs", "gable", "dbt"]
OPEN: tuple[IncidentStatus, ...] = ("open", "awaiting_approval", "awaiting_merge", "repairing")
CLOSED: tuple[IncidentStatus, ...] = ("resolved", "dismissed")


class Symptom(Frozen):
    """One monitor outside its normal range."""

    asset: str
    metric: str
    column: str | None = None
    subject: str | None = None  # the join, filter, segment or test that was measured
    observed: float | None = None
    expected: float | None = None
    low: float | None = None
    high: float | None = None
    days: tuple[date, ...] = ()  # the bad periods; empty when the whole table is meant
    hours: tuple[datetime, ...] = ()  # the bad hours, where it is that exact
    values: tuple[Scalar, ...] = ()  # the labels or extremes that a check does not accept
    detail: str = ""
    sizes: tuple[tuple[date, float], ...] = ()  # how far off each bad day is
    reported_at: datetime | None = None  # for a result of dbt's, when it ran

    @property
    def monitor(self) -> str:
        return "|".join((self.asset, self.metric, self.column or "", self.subject or ""))


class Evidence(Frozen):
    """A claim, with the query that shows it and what that returned: aggregates, never rows."""

    claim: str
    sql: str
    result: tuple[tuple[Scalar, ...], ...]


class Cause(Frozen):
    kind: CauseKind
    asset: str
    column: str | None = None
    slice: str | None = None
    since: datetime | None = None
    first_bad_load: datetime | None = None
    commit: str | None = None
    file: str | None = None
    line: int | None = None
    copies: str | None = None  # for duplicate_rows: the rows shown to be copies, in words
    evidence: tuple[Evidence, ...] = ()
    ruled_out: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        """What makes two findings the same fault."""
        # A source's gap is one fault, whether or not its job can be blamed for it just now.
        blamed = self.kind == "early_run" and self.asset.startswith("source.")
        return "|".join(("partial_load" if blamed else self.kind, self.asset, self.column or ""))


class Damage(Frozen):
    """How far a figure in a table is from what it should be."""

    asset: str
    measure: str  # "rows", or a column that is summed
    actual: float
    expected: float

    @property
    def share(self) -> float:
        return abs(self.actual / self.expected - 1) if self.expected else 1

    def __str__(self) -> str:
        gap = self.actual - self.expected
        size = f"{abs(gap):,.0f}" if abs(gap) >= 100 else f"{abs(gap):.3g}"
        share = f" ({gap / abs(self.expected):+.1%})" if self.expected else ""
        if self.measure == "rows":
            return f"{size} rows {'too many' if gap > 0 else 'missing'}{share}"
        return f"{self.measure} {size} too {'high' if gap > 0 else 'low'}{share}"


class Affected(Frozen):
    asset: str
    kind: str
    owners: tuple[str, ...] = ()
    deadline: str | None = None  # the time of day at which it next uses the data
    next_run: datetime | None = None  # the same in full, where its own system has said
    paused: bool = False
    note: str = ""

    @property
    def kind_in_words(self) -> str:
        return "ML model" if self.kind == "ml" else self.kind


class Happening(Frozen):
    """Something that another system did around the fault."""

    at: datetime
    asset: str
    action: str  # such as job.failed, outage.began or load
    text: str
    detail: str = ""
    url: str | None = None


class Precedent(Frozen):
    """A resolved incident with the same cause, and what mended it."""

    incident: str
    resolved_at: datetime | None = None
    fixes: tuple[str, ...] = ()  # the proposals that were carried out, in words
    resolution: str | None = None


class Chart(Frozen):
    """One monitor's recent history, with the band that it was judged against."""

    asset: str
    title: str  # such as "Match rate of payments to accounts"
    unit: Literal["count", "share", "value"]
    points: tuple[Point, ...]


class Withheld(Frozen):
    """An action that was worked out but not proposed, because a domain only observes."""

    kind: str
    title: str
    needs: str  # in words


class Constraint(Frozen):
    """An addition to a contract that would have caught a fault."""

    says: str  # in words
    text: str  # YAML in the contract's own format, or what says the same to dbt
    proof: tuple[Evidence, ...]  # it fails on the bad rows, and passes on the healthy ones


class ContractVerdict(Frozen):
    """How a contract of the asset where the fault starts fared in trueup's own checks."""

    contract: str
    format: ContractFormat
    status: Literal["held", "broken", "unknown"]
    owners: tuple[str, ...] = ()
    enforcement: str | None = None
    source: str = ""
    code_paths: tuple[str, ...] = ()  # where the producer writes the column, or else the table
    checked: int = 0  # columns and terms
    breaches: tuple[Evidence, ...] = ()
    unchecked: tuple[str, ...] = ()
    constraint: Constraint | None = None
    no_constraint: str = ""  # why there is none

    @property
    def headline(self) -> str:
        said = {
            "held": f"HELD: all {self.checked} checks of its columns and terms pass",
            "broken": f"was BROKEN: it fails {len(self.breaches)} of {self.checked} checks",
            "unknown": "could not be judged",
        }
        return f"The {self.contract} {said[self.status]}"

    @property
    def facts(self) -> list[str]:
        owners = ", ".join(self.owners) or "none named"
        return [
            f"Owner: {owners}. Enforcement: {self.enforcement or 'none stated'}",
            *[f"Defined in {self.source}"] * bool(self.source),
            *(f"Written by {path}" for path in self.code_paths),
            *[f"Not checked: {'; '.join(self.unchecked)}"] * bool(self.unchecked),
        ]

    def lines(self) -> list[str]:
        lines = [self.headline, *(breach.claim for breach in self.breaches), *self.facts]
        if not self.constraint:
            return [*lines, self.no_constraint]
        return [
            *lines,
            "This constraint would have caught it:",
            *(f"  {line}" for line in self.constraint.text.splitlines()),
            *(one.claim for one in self.constraint.proof),
        ]


class IncidentOutline(Frozen):
    """The little of an incident that is needed to go through thousands."""

    id: str = ""  # INC-n, given by the store
    status: IncidentStatus = "open"
    summary: str
    severity: Severity | None = None  # as of the last scan; None if an older release opened it
    symptoms: tuple[Symptom, ...]
    cause: Cause
    blast_radius: tuple[str, ...] = ()
    target: str = ""
    opened_at: datetime | None = None
    updated_at: datetime | None = None
    resolution: str | None = None

    @property
    def is_accepted(self) -> bool:
        return (self.resolution or "").startswith(ACCEPTED)

    @property
    def state(self) -> str:
        """Its status as people are told it. An accepted incident is stored as dismissed."""
        return "accepted" if self.is_accepted else self.status

    @property
    def standing(self) -> str:
        """Its id and state, as the start of a sentence."""
        return f"{self.id} is {self.state.replace('_', ' ')}"

    @property
    def is_about_cost(self) -> bool:
        """Then it says nothing about the data, and neither holds back nor marks a baseline."""
        return self.cause.kind == "cost_jump"

    @property
    def shows_in(self) -> set[str]:
        return {self.cause.asset, *(symptom.asset for symptom in self.symptoms)}

    @property
    def touched(self) -> set[str]:
        return self.shows_in.union(self.blast_radius)


class Incident(IncidentOutline):
    severity_reason: str = ""
    days: tuple[date, ...] = ()
    damage: tuple[Damage, ...] = ()
    affected: tuple[Affected, ...] = ()
    notes: tuple[str, ...] = ()  # such as why no fix is offered
    happenings: tuple[Happening, ...] = ()
    missing_evidence: tuple[str, ...] = ()  # for each connection that could not be read, why
    domains: tuple[str, ...] = ()  # those that hold its cause or what it reaches
    charts: tuple[Chart, ...] = ()  # the most telling first
    withheld: tuple[Withheld, ...] = ()
    repeats: Precedent | None = None
    contracts: tuple[ContractVerdict, ...] = ()

    def showed_result(self, symptom: Symptom) -> bool:
        """Whether it is a result of dbt's that this incident has among its own symptoms."""
        shown = [(s.monitor, s.reported_at) for s in self.symptoms]
        return bool(symptom.reported_at) and (symptom.monitor, symptom.reported_at) in shown


DRIFTS = ("input_drift", "input_null_rate")  # the symptoms' metrics
