"""Plans: the only way trueup changes anything outside its own store."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Discriminator, Field, SerializeAsAny, Tag

from trueup.core.assets import Column, Relation
from trueup.core.base import Frozen, digest
from trueup.core.external_systems import JobRequest
from trueup.core.outside_steps import OutsideStep, typed_step

BACKUPS = "trueup_backup"  # the schema that holds saved rows
STAGE = "_new"  # after a backup's name: where a repair stages its rows, which a crash can leave


class Edit(Frozen):
    """A file's whole text before and after, line endings and BOM included."""

    path: str  # from the project's folder
    before: str | None  # None for a new file
    after: str


class WriteFiles(Frozen):
    kind: Literal["write_files"] = "write_files"
    edits: tuple[Edit, ...]


class RestoreFiles(Frozen):
    """Take edits back: each file returns to `before`, and a new file is removed."""

    kind: Literal["restore_files"] = "restore_files"
    edits: tuple[Edit, ...]


class OpenPull(OutsideStep):
    kind: Literal["open_pull"] = "open_pull"
    repository: str
    base: str
    incident: str
    title: str
    edits: tuple[Edit, ...]

    @property
    def key(self) -> str:
        return f"{self.incident} {digest([edit.model_dump() for edit in self.edits])}"

    def summary(self) -> str:
        return f"Open a pull request for {self.base} of {self.repository}"

    def operations(self) -> tuple[str, ...]:
        paths = ", ".join(edit.path for edit in self.edits)
        return f"Push a new branch with one commit, which changes {paths}", self.summary()

    def way_back(self) -> tuple[bool, str]:
        return False, "is taken back by closing the pull request at its host"


class SaveRows(Frozen):
    """Copy the rows that later steps replace. Undo puts them back."""

    kind: Literal["save_rows"] = "save_rows"
    asset: str
    relation: Relation
    where: str | None  # a SQL condition; None for the whole table
    scope: str  # the same in words
    backup: Relation  # must not exist yet


class ReplaceRows(Frozen):
    """In one transaction, delete the rows matching `where` and insert the result of `select`."""

    kind: Literal["replace_rows"] = "replace_rows"
    asset: str
    relation: Relation
    where: str | None
    scope: str
    columns: tuple[str, ...]
    select: str


class Check(Frozen):
    """A query giving one number, which must lie within the bounds once the plan has run."""

    name: str
    sql: str
    low: float | None = None
    high: float | None = None

    def accepts(self, value: float) -> bool:
        return (self.low is None or value >= self.low) and (self.high is None or value <= self.high)


class OrchestratorJob(Frozen):
    """What an orchestrator is asked to do."""

    connection: str
    url: str  # approved with the rest, so that the plan cannot be aimed elsewhere
    request: JobRequest
    patience: float  # seconds
    commit: str | None = None  # that must be deployed there first

    @property
    def label(self) -> str:
        return f"{self.request.job} in {self.connection}"


class Backfill(Frozen):
    """Run again the runs that wrote a source. It has failed unless `until` then holds."""

    kind: Literal["backfill"] = "backfill"
    asset: str
    scope: str  # in words
    through: OrchestratorJob
    until: tuple[Check, ...]


class RowFix(Frozen):
    """Narrows one incremental model's run to the rows that are missing or wrong.

    The fields are SQL, which dbt runs in this order around the model's hooks.
    """

    file: str  # the model's, from the project's folder; only its name if a package owns it
    scope: str  # in words
    stage: tuple[str, ...]  # works out the changes, into a table of its own
    expected: str  # the table's checksum as the changes and the post-hooks will leave it
    skipped_pre_hooks: tuple[int, ...] = ()  # they clear rows that a regular run puts back
    delete: str
    select: str  # takes the place of the model's SQL
    actual: str  # the run fails unless this gives what `expected` gave
    checks: tuple[Check, ...] = ()  # or if one of these does not hold
    cleanup: str


class DbtRun(Frozen):
    kind: Literal["dbt_run"] = "dbt_run"
    assets: tuple[str, ...]
    selectors: tuple[str, ...]  # one per asset, matching it alone
    full_refresh: bool = False
    seed: bool = False  # `dbt seed`, and `assets` are seeds
    stateless: tuple[str, ...] = ()  # those of `assets` that hold no rows to save, such as views
    lasting: tuple[str, ...] = ()  # in words, effects that an undo leaves in place, such as hooks
    through: OrchestratorJob | None = None  # None: dbt runs on this machine
    fix: RowFix | None = None
    # By asset, a query for how many of its saved rows something other than dbt has since written.
    foreign_rows: dict[str, str] = {}


_Own = WriteFiles | RestoreFiles | SaveRows | ReplaceRows | DbtRun | Backfill | OpenPull
_OWN_KINDS = {step.model_fields["kind"].default for step in get_args(_Own)}


def _whose(step: object) -> str:
    kind = step.get("kind") if isinstance(step, dict) else getattr(step, "kind", None)
    return "own" if kind in _OWN_KINDS else "feature"


def _either(schema: dict[str, Any]) -> None:
    """The loop's own steps fit the open schema of a feature's too, which `oneOf` would refuse."""
    schema["anyOf"] = schema.pop("oneOf")


Step = Annotated[
    Annotated[_Own, Field(discriminator="kind"), Tag("own")]
    | Annotated[SerializeAsAny[OutsideStep], BeforeValidator(typed_step), Tag("feature")],
    Discriminator(_whose),
    Field(json_schema_extra=_either),
]


class Precondition(Frozen):
    """Something that must be as it was when the plan was rehearsed.

    `code`: the project's fingerprint. `columns`: the digest of the names and types that `sql`
    returns. `rows`: the digest of its result.
    """

    kind: Literal["code", "columns", "rows"]
    subject: str  # in words, for the refusal
    sql: str | None = None
    expected: str


def rows_digest(rows: Iterable[Sequence[Any]]) -> str:
    """The same for the same values, whatever their order, numeric type or time zone."""
    return digest(sorted(digest([_stable(value) for value in row]) for row in rows))


def columns_digest(columns: Iterable[Column]) -> str:
    return digest([[column.name, column.type.lower()] for column in columns])


def _stable(value: Any) -> str | None:
    if isinstance(value, float):
        # A parallel sum of floats differs in its last digits from one run to the next.
        value = Decimal(f"{value:.10g}")
    if isinstance(value, Decimal):
        text = f"{value:f}" if value else "0"
        return text.rstrip("0").rstrip(".") if "." in text else text
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC)
    if isinstance(value, bytes | memoryview):
        return value.hex()
    return None if value is None else str(value)


class CheckResult(Frozen):
    name: str
    before: float | None = None
    after: float | None = None
    passed: bool | None  # None: it could not be measured, which is never a pass
    detail: str = ""


class Plan(Frozen):
    target: str  # the warehouse's identity, or the service of a plan that needs none
    commit: str | None = None
    zone: str | None = None  # of its sessions, on engines where the machine would decide that
    steps: tuple[Step, ...]
    preconditions: tuple[Precondition, ...] = ()
    checks: tuple[Check, ...] = ()
    undo: str = ""  # in words
    undo_days: int | None = None  # after the run, until its backups are dropped. None: no limit

    @property
    def needs_warehouse(self) -> bool:
        return not all(isinstance(s, WriteFiles | RestoreFiles | OutsideStep) for s in self.steps)

    @property
    def needs_writer(self) -> bool:
        """Whether trueup itself writes to the warehouse, and not only an orchestrator's job."""
        return any(
            isinstance(step, SaveRows | ReplaceRows)
            or (isinstance(step, DbtRun) and not step.through)
            for step in self.steps
        )

    @property
    def only_withdraws(self) -> bool:
        return bool(self.steps) and all(step.kind == "take_access" for step in self.steps)

    @property
    def outside(self) -> list[OutsideStep]:
        return [step for step in self.steps if isinstance(step, OutsideStep)]

    @property
    def digest(self) -> str:
        # Defaults are left out so that a field added later does not change a stored digest.
        steps = [{"kind": step.kind} for step in self.steps]
        return digest([steps, self.model_dump(mode="json", exclude_defaults=True)])


class Rehearsal(Frozen):
    passed: bool
    checks: tuple[CheckResult, ...] = ()
    untried: tuple[str, ...] = ()  # what the rehearsal could not cover, and why


ProposalKind = Literal[
    "code_change",
    "rerun",
    "undo",
    "hold_sync",
    "sensor_change",
    "cleanup",
    "notify_producer",
    "catalog_write",
    "request",
]
ProposalStatus = Literal[
    "pending",
    "approved",  # a rerun waits to be run; a code change is written and waits to be committed
    "running",
    "done",
    "failed",
    "rejected",
    "superseded",
    "expired",
    "undone",
]
LIVE: tuple[ProposalStatus, ...] = ("pending", "approved", "running")
UNDO_BEGUN: tuple[ProposalStatus, ...] = ("running", "failed", "done")  # an undo's, once it has


class Approval(Frozen):
    """One owner's yes. It becomes part of a grant once every domain has given one."""

    by: str
    digest: str
    at: datetime


class Proposal(Frozen):
    """A step an owner can decide on. One without a plan is something they do themselves."""

    id: str = ""  # PRP-n, given by the store
    incident: str = ""  # empty for a request, which belongs to none
    kind: ProposalKind
    status: ProposalStatus = "pending"
    title: str
    detail: str = ""
    assets: tuple[str, ...] = ()  # what it touches, which decides who may approve
    domains: tuple[str, ...] = ()  # those that held the assets when it was made
    author: str | None = None  # who offered it, unless trueup worked it out itself
    fix_class: str = ""
    diff: str | None = None  # `git apply` takes it at the repository root
    plan: Plan | None = None
    rehearsal: Rehearsal | None = None
    commit: str | None = None  # for a code change, the commit that brought it in
    undoes: str | None = None  # for an undo, the proposal it takes back
    approvals: tuple[Approval, ...] = ()
    waiting_for: tuple[str, ...] = ()  # the domains that have yet to say yes
    created_at: datetime | None = None
    escalate_at: datetime | None = None  # kept by a proposal that takes this one's place
    escalated: bool = False
    expires_at: datetime | None = None
    asks_because: str = ""  # why a domain at level 3 or 4 does not run it unasked

    @property
    def standing(self) -> str:
        """Its id and status, as the start of a sentence."""
        return f"{self.id} {'has' if self.status == 'failed' else 'is'} {self.status}"
