"""Plans: the only way trueup changes anything outside its own store."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from trueup.domain.assets import Relation
from trueup.domain.base import Frozen, digest


class Edit(Frozen):
    """A file's whole text before and after, line endings and BOM included."""

    path: str  # from the project's folder
    before: str | None  # None for a new file
    after: str


class WriteFiles(Frozen):
    kind: Literal["write_files"] = "write_files"
    edits: tuple[Edit, ...]


class SaveRows(Frozen):
    """Copy the rows that later steps replace. Undo puts them back."""

    kind: Literal["save_rows"] = "save_rows"
    asset: str
    relation: Relation
    where: str | None  # a SQL condition; None for the whole table
    scope: str  # the same in words
    backup: Relation


class ReplaceRows(Frozen):
    """In one transaction, delete the rows matching `where` and insert the result of `select`."""

    kind: Literal["replace_rows"] = "replace_rows"
    asset: str
    relation: Relation
    where: str | None
    scope: str
    columns: tuple[str, ...]
    select: str


class DbtRun(Frozen):
    kind: Literal["dbt_run"] = "dbt_run"
    assets: tuple[str, ...]
    selectors: tuple[str, ...]  # one per asset, matching it alone
    full_refresh: bool = False


Step = Annotated[WriteFiles | SaveRows | ReplaceRows | DbtRun, Field(discriminator="kind")]


class Precondition(Frozen):
    """Something that must be as it was when the plan was rehearsed.

    `code`: the project's fingerprint. `columns`: the digest of the names and types that `sql`
    returns. `rows`: the digest of its result.
    """

    kind: Literal["code", "columns", "rows"]
    subject: str  # in words, for the refusal
    sql: str | None = None
    expected: str


class Check(Frozen):
    """A query giving one number, which must lie within the bounds once the plan has run."""

    name: str
    sql: str
    low: float | None = None
    high: float | None = None

    def accepts(self, value: float) -> bool:
        return (self.low is None or value >= self.low) and (self.high is None or value <= self.high)


class CheckResult(Frozen):
    name: str
    before: float | None = None
    after: float | None = None
    passed: bool | None  # None: it could not be measured, which is never a pass
    detail: str = ""


class Plan(Frozen):
    target: str  # the warehouse's identity
    commit: str | None = None
    steps: tuple[Step, ...]
    preconditions: tuple[Precondition, ...] = ()
    checks: tuple[Check, ...] = ()
    undo: str = ""  # in words

    @property
    def digest(self) -> str:
        # Defaults are left out so that a field added later does not change a stored digest.
        steps = [{"kind": step.kind} for step in self.steps]
        return digest([steps, self.model_dump(mode="json", exclude_defaults=True)])


class Rehearsal(Frozen):
    passed: bool
    checks: tuple[CheckResult, ...] = ()


ProposalKind = Literal["code_change", "rerun", "undo", "hold_sync", "cleanup", "notify_producer"]
ProposalStatus = Literal[
    "pending", "approved", "running", "done", "failed", "rejected", "superseded", "expired"
]


class Proposal(Frozen):
    """A step an owner can decide on. One without a plan is something they do themselves."""

    id: str = ""  # PRP-n, given by the store
    incident: str = ""
    kind: ProposalKind
    status: ProposalStatus = "pending"
    title: str
    detail: str = ""
    assets: tuple[str, ...] = ()  # what it touches, which decides who may approve
    fix_class: str = ""
    diff: str | None = None  # `git apply` takes it at the repository root
    plan: Plan | None = None
    rehearsal: Rehearsal | None = None
    created_at: datetime | None = None
