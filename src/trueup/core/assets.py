"""The types of a dbt project's assets, columns and tests."""

from collections.abc import Collection
from datetime import UTC, date, datetime
from typing import Any, Literal, NamedTuple

from pydantic import Field

from trueup.core.base import Frozen

AssetKind = Literal["source", "model", "seed", "snapshot", "exposure", "external"]
EVER = datetime(1970, 1, 1, tzinfo=UTC)  # for all the loads that a table remembers


class Relation(Frozen):
    """A table or view. The parts are unquoted; `trueup.sql.build.table` quotes them."""

    database: str | None = None
    namespace: str
    name: str

    def __str__(self) -> str:
        return ".".join(part for part in (self.database, self.namespace, self.name) if part)


class Column(Frozen):
    name: str
    type: str  # as the warehouse spells it


class Load(Frozen):
    """A commit that changed a table's rows, as the table's own history has it."""

    snapshot: str  # the table as the load left it
    parent: str | None = None  # the table as the load found it
    at: datetime
    operation: Literal["append", "overwrite", "delete"]
    added: int | None = None  # rows
    deleted: int | None = None
    days: tuple[date, ...] = ()  # of the partitions that it wrote, where that is known


class TableState(NamedTuple):
    """What an engine's metadata says of a table, without reading its rows."""

    mark: str | None  # differs once its rows do, or a view's definition. None if nothing tells
    is_view: bool = False
    size: int | None = None  # bytes
    # Where marks can be late: what differs once anything in the database does, and whether
    # this mark may be late now.
    everything: str | None = None
    lags: bool = False


Partition = date | str | None  # a day or a shard's suffix. None holds the rows that have neither


class Partitions(NamedTuple):
    column: str  # which may be a pseudo-column
    kind: Literal["date", "timestamp", "timestamptz", "suffix"]  # days are in UTC
    marks: dict[Partition, str]  # each differs once that partition's rows do
    sizes: dict[Partition, int] = {}  # bytes


class Origin(Frozen):
    """Where a fact comes from, and when it was true."""

    source: str
    at: datetime


class Hook(Frozen):
    """A model's hook as dbt renders it for an incremental run."""

    when: Literal["pre", "post"]
    sql: str
    transaction: bool = True


class Asset(Frozen):
    id: str
    kind: AssetKind
    name: str
    package: str = ""
    fqn: tuple[str, ...] = ()
    version: str | None = None
    source_name: str | None = None
    description: str = ""
    owners: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    meta: dict[str, Any] = {}
    parents: tuple[str, ...] = ()
    origin: Origin | None = None

    relation: Relation | None = None  # None for ephemeral models and exposures
    external_sql: str | None = None  # what a source read from files renders as in FROM
    materialized: str = ""  # for an exposure, its type
    url: str | None = None

    path: str | None = None  # from the project's folder; None when a package owns the file
    yaml_path: str | None = None
    macro_paths: tuple[str, ...] = ()  # the project's own macro files it uses, however deeply
    raw_sql: str = ""
    sql: str | None = None  # compiled; None when dbt gave none, and for Python models
    invocation: str | None = Field(None, exclude=True)  # dbt's `invocation_id`, if `sql` holds it
    hooks: tuple[str, ...] = ()
    run_hooks: tuple[str, ...] = ()  # in words, the on-run-start and on-run-end hooks of its runs

    column_docs: dict[str, str] = {}
    sensitive_columns: tuple[str, ...] = ()  # marked so by meta or tags
    cleared_columns: tuple[str, ...] = ()  # whose meta says `pii: false`
    unique_key: tuple[str, ...] = ()
    strategy: str | None = None  # incremental strategy
    merge_update_columns: tuple[str, ...] = ()
    merge_exclude_columns: tuple[str, ...] = ()
    batch_size: str | None = None  # of a microbatch model
    begin: datetime | None = None  # likewise, in UTC
    full_refresh: bool | None = None
    event_time: str | None = None
    loaded_at: str | None = None  # `loaded_at_field`, which may be an expression
    partition_by: str | None = None
    fresh_within: float | None = None  # seconds, from the source's freshness thresholds
    valid_to: str | None = None  # a snapshot's end-of-validity column
    valid_to_current: str | None = None  # SQL for what a current row has there, if not null
    contract: dict[str, str] = {}  # the columns and types of an enforced one
    deprecated: bool = False
    deprecated_on: date | None = None

    # From DataHub, which also adds to `owners`, `sensitive_columns` and the deprecation.
    urns: tuple[str, ...] = ()  # the entities that stand for it, dbt's own first
    from_catalog: bool = False  # only DataHub knows it, so no selector or domain holds it
    deprecation_note: str = ""
    replacement: str | None = None  # an asset's id where the project has it, else a name
    catalog_domain: str = ""  # DataHub's, which decides nothing
    properties: dict[str, tuple[str, ...]] = {}  # structured ones, by qualified name
    asserted_columns: dict[str, tuple[str, ...]] = {}  # titles of assertions that are no dbt test

    @property
    def label(self) -> str:
        """The short name people know it by."""
        if self.source_name:
            return f"{self.source_name}.{self.name}"
        return f"{self.name}.v{self.version}" if self.version else self.name

    def is_among(self, names: Collection[str]) -> bool:
        return any(name in names for name in (self.id, self.name, self.label))

    @property
    def is_table(self) -> bool:
        """Whether it has rows to query, unlike an exposure or a hop."""
        return self.kind not in ("exposure", "external")

    @property
    def holds_rows(self) -> bool:
        """Whether it is a model that keeps a copy of its result, which can go out of date."""
        return self.kind == "model" and self.materialized not in ("view", "ephemeral")

    @property
    def keeps_its_definition(self) -> bool:
        """Whether a plain run only refreshes it, and new SQL needs a full refresh."""
        return self.materialized in ("materialized_view", "dynamic_table")

    @property
    def is_incremental(self) -> bool:
        return self.materialized == "incremental"


class DataTest(Frozen):
    id: str
    name: str
    kind: str  # the generic test's name, or "singular"
    asset: str | None = None  # the asset it is attached to
    column: str | None = None
    parents: tuple[str, ...] = ()
    arguments: dict[str, Any] = {}
    sql: str | None = None  # compiled: selects the failing rows
    invocation: str | None = Field(None, exclude=True)  # as an asset's
    where: str | None = None
    severity: Literal["error", "warn"] = "error"
    fail_calc: str = "count(*)"
    error_if: str = "!= 0"
    path: str | None = None


class RunResult(Frozen):
    """What dbt last reported for a model, a test or a source's freshness."""

    node: str
    status: str  # dbt's word: success, error, skipped, pass, fail, warn, runtime error
    message: str = ""  # with table values replaced by their shapes
    failures: int | None = None
    at: datetime
    command: str = ""


class Commit(Frozen):
    sha: str
    parent: str | None
    author: str
    at: datetime
    subject: str
    paths: tuple[str, ...]  # from the project's folder
