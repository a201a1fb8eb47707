"""BigQuery. Each query has a dry run first, which shows that it only reads, and what it costs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import cache
from typing import Any

from google.cloud import bigquery

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.adapter import Adapter, Privileges
from trueup.connectors.warehouses.bigquery import changes
from trueup.connectors.warehouses.bigquery.auth import key_file
from trueup.connectors.warehouses.bigquery.jobs import (
    Jobs,
    TimedOutError,
    TooManyBytesError,
    identity,
)
from trueup.connectors.warehouses.bigquery.pruning import (
    NEEDS_FILTER,
    is_by_ingestion_time,
    sampled,
    with_filters,
)
from trueup.connectors.warehouses.metered import NOT_A_QUERY, TAG, Limits, readable_type
from trueup.connectors.warehouses.remote import RemoteWarehouse, required
from trueup.connectors.warehouses.writer import BaseWriter
from trueup.core.assets import Column, Partitions, Relation, TableState
from trueup.core.errors import BudgetError, QueryError, TrueupError, UnavailableError
from trueup.core.interfaces import Row, Statement, Warehouse
from trueup.core.plans import BACKUPS
from trueup.sql.build import Node, render

# What a dataset gets when it is made without an access list, besides its creator.
_DEFAULTS = [{"specialGroup": f"project{who}"} for who in ("Owners", "Writers", "Readers")]
_READING = {"READER", "WRITER", "OWNER"} | {
    f"roles/bigquery.{role}" for role in ("dataViewer", "dataEditor", "dataOwner", "admin")
}


def exposure(jobs: Jobs, relation: Relation, backup: Relation, own: Iterable[str]) -> str | None:
    """Roles on the project hold for both datasets, so only their own access lists can differ."""
    table = jobs.table(relation)
    if table is None:
        raise QueryError(f"{relation} was not found")
    if column := next(_protected(table.to_api_repr()["schema"]["fields"]), None):
        return f"its column {column} has a policy tag or a data policy, which a copy loses"
    there = jobs.access_list(backup)
    entries = _DEFAULTS if there is None else there
    readers = {_who(e) for e in entries if e.get("role") != "roles/bigquery.metadataViewer"}
    allowed = {
        _who(entry)
        for entry in jobs.access_list(relation) or ()
        if entry.get("role") in _READING and "condition" not in entry
    }
    if others := sorted(readers - allowed - {f"userByEmail:{email.lower()}" for email in own}):
        return (
            f"{', '.join(others)} may read the dataset {backup.namespace} and not "
            f"{relation.namespace}. Give {backup.namespace} an access list of trueup's two "
            "principals alone"
        )
    if jobs.has_row_access_policies(table):
        return "it has a row access policy, which a copy loses"
    return None


def _who(entry: dict[str, Any]) -> str:
    named = (f"{key}:{entry[key]}" for key in entry if key not in ("role", "condition"))
    who = ", ".join(named)
    return f"userByEmail:{entry['userByEmail'].lower()}" if "userByEmail" in entry else who


def _protected(fields: list[dict[str, Any]]) -> Iterator[str]:
    for field in fields:
        if (field.get("policyTags") or {}).get("names") or field.get("dataPolicies"):
            yield field["name"]
        yield from _protected(field.get("fields", []))


WRITER_TAG = f"{TAG}-write"
WRITER_TIMEOUT = 6 * 3600.0  # seconds; BigQuery's own limit for a query
_TABLES_AT_ONCE = 8
_LIVE_SHARDS = 4
_STANDARD = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}
_DML = re.compile(r"\s*(insert|update|delete|merge|truncate)\b", re.IGNORECASE)
_NEW_DATASET = re.compile(r"\s*create schema\b", re.IGNORECASE)


class BigQueryWarehouse(RemoteWarehouse):
    dialect = "bigquery"

    def __init__(self, profile: Profile, limits: Limits) -> None:
        super().__init__(profile, limits)
        self.identity = identity(profile)
        self._jobs = Jobs(profile, limits.tag)
        self._storage = cache(self._table)

    def _rows(self, sql: str, seconds: float) -> list[Row]:
        left, most = self.meter.bytes_left, self._jobs.most_bytes
        is_bounded = left is not None or most is not None
        sample = sampled(sql, self._storage)
        try:
            sql, plan = self._planned(sample, seconds, is_bounded)
        except QueryError:
            if sample == sql:
                raise
            # A table cannot be sampled under a row access policy, nor if it is read twice.
            sql, plan = self._planned(sql, seconds, is_bounded)
        self.meter.spend(estimate := plan.total_bytes_processed or 0)
        try:
            cap = None if left is None else max(left, 1)  # 0 would mean no limit
            job, rows = self._jobs.read(sql, seconds, maximum_bytes_billed=cap)
        except TimedOutError:  # a cancelled job may be billed, so its estimate stands
            raise self.meter.exceeded(seconds) from None
        except (QueryError, BudgetError) as error:
            self.meter.charge(-estimate)
            is_ours = left is not None and (most is None or left < most)
            if isinstance(error, TooManyBytesError) and is_ours:
                raise self.meter.overdrawn() from None
            raise
        billed = max(job.total_bytes_billed or 0, job.total_bytes_processed or 0)
        self.meter.charge(billed - estimate)
        return rows

    def _describe(self, sql: str, seconds: float) -> tuple[Column, ...]:
        _, plan = self._planned(sql, seconds, bounded=True)
        return tuple(map(_column, plan.schema or ()))

    def catalog(self, relations: Iterable[Relation]) -> dict[Relation, tuple[Column, ...]]:
        """From the API, which is free, where each query of INFORMATION_SCHEMA is billed."""
        found = self._tables(relations)
        return {at: tuple(map(_column, table.schema)) for at, table in found.items()}

    def states(self, relations: Iterable[Relation]) -> dict[Relation, TableState]:
        """Asked anew, since the catalog's answers may be of any age."""
        found = {at: changes.state_of(table) for at, table in self._tables(relations).items()}
        for at in filter(changes.is_wildcard, found):
            with suppress(BudgetError):  # the listing is billed, and other tables do not need it
                if shards := self.partitions(at):
                    found[at] = changes.state_of_shards(shards)
        return found

    def partitions(self, relation: Relation) -> Partitions | None:
        def ask(query: Node) -> list[Row]:
            return self.rows(render(query, self.dialect))

        try:
            if changes.is_wildcard(relation):
                return changes.by_suffix(relation, *self._shards(relation), ask)
            table = self._tables([relation]).get(relation)
            return changes.by_day(table, relation, ask) if table else None
        except QueryError:  # listing is a right of its own
            return None

    def pseudo_columns(self, relation: Relation) -> tuple[str, ...]:
        with self.turn():
            table = self._jobs.table(relation)
        return ("_PARTITIONTIME",) if table and is_by_ingestion_time(table) else ()

    def close(self) -> None:
        with self.meter.turn:
            self._jobs.close()

    def _tables(self, relations: Iterable[Relation]) -> dict[Relation, bigquery.Table]:
        wanted = list(dict.fromkeys(relations))
        with self.turn(), ThreadPoolExecutor(_TABLES_AT_ONCE) as pool:
            # The first alone, so that the others find the client signed in.
            tables = [*map(self._table, wanted[:1]), *pool.map(self._table, wanted[1:])]
        return {at: table for at, table in zip(wanted, tables, strict=True) if table}

    def _shards(self, wildcard: Relation) -> tuple[list[str], list[str]]:
        """Their names, and those of the newest that are being streamed to."""
        with self.turn():
            listed = self._jobs.tables(wildcard.namespace, wildcard.database, most=None)
        own = [table for table in listed if table.table_id.startswith(wildcard.name[:-1])]
        own.sort(key=lambda table: (table.created, table.table_id))
        newest = self._tables(wildcard.but(name=one.table_id) for one in own[-_LIVE_SHARDS:])
        streamed = [at.name for at, table in newest.items() if table.streaming_buffer]
        return [table.table_id for table in own], streamed

    def _table(self, relation: Relation) -> bigquery.Table | None:
        try:
            return self._jobs.table(relation)
        except QueryError:  # not this principal's to see, which a query of it will say
            return None

    def _planned(self, sql: str, seconds: float, bounded: bool) -> tuple[str, bigquery.QueryJob]:
        try:
            plan = self._jobs.dry_run(sql, seconds)
        except QueryError as error:
            if NEEDS_FILTER not in str(error):
                raise
            if not bounded:
                raise QueryError(
                    f"{error}. Set scan.max_gigabytes in trueup.yml, and trueup will read across "
                    "its partitions within that."
                ) from None
            sql = with_filters(sql, self._storage)
            plan = self._jobs.dry_run(sql, seconds)
        if plan.statement_type != "SELECT":
            raise QueryError(NOT_A_QUERY)
        return sql, plan


class BigQueryWriter(BaseWriter):
    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    @contextmanager
    def transaction(self, locking: Relation | None = None) -> Iterator[Statement]:
        """A transaction cannot make a table, so without `locking` it begins at the first DML.

        It reads one snapshot, and fails if other rows of the table were changed meanwhile. Rows
        that are appended meanwhile stay, as if they had come after it.

        A statement that names no existing dataset would run in the default location, and a session
        or a dataset that it makes would stay there. So those are told where the models are.
        """
        with closing(Jobs(self._profile, WRITER_TAG)) as jobs:
            session: list[bigquery.ConnectionProperty] = []
            location = cache(lambda: jobs.location(locking))

            def begin() -> None:
                job, _ = jobs.run(
                    "BEGIN TRANSACTION", WRITER_TIMEOUT, location(), create_session=True
                )
                assert job.session_info and job.session_info.session_id
                session.append(
                    bigquery.ConnectionProperty("session_id", job.session_info.session_id)
                )

            def run(sql: str) -> list[Row]:
                if not session and _DML.match(sql):
                    begin()
                # Up front, since a statement that fails takes the transaction with it.
                sql = with_filters(sql, jobs.table)
                at = location() if session or _NEW_DATASET.match(sql) else None
                return jobs.run(sql, WRITER_TIMEOUT, at, connection_properties=session)[1]

            try:
                if locking:
                    begin()
                yield run
                if session:
                    run("COMMIT TRANSACTION")
            finally:
                if session:
                    with suppress(TrueupError):  # ending it rolls back whatever is open
                        jobs.run(
                            "CALL BQ.ABORT_SESSION()", 60, location(), connection_properties=session
                        )

    def backup_exposure(self, relation: Relation, backup: Relation, reader: str) -> str | None:
        with closing(Jobs(self._profile, WRITER_TAG)) as jobs:
            [(writer,)] = jobs.run("select session_user()", 60)[1]
            return exposure(jobs, relation, backup, (writer, reader))

    def require_idle(self, relations: Sequence[Relation]) -> None:
        tables = {str(relation) for relation in relations}
        with closing(Jobs(self._profile, WRITER_TAG)) as jobs:
            unfinished = jobs.unfinished()
        for job in unfinished:
            labels, written = job.labels or {}, str(getattr(job, "destination", None))
            if "dbt_invocation_id" in labels or labels.get(TAG) == WRITER_TAG or written in tables:
                raise UnavailableError(
                    f"A run is in progress on {identity(self._profile)}: job {job.job_id} has not "
                    "ended. Let it finish."
                )


def privileges(profile: Profile, warehouse: Warehouse) -> Privileges:
    """The API answers for tables only, so one of the target's dataset stands for the rest."""
    [(principal,)] = warehouse.rows("select session_user()")
    with closing(Jobs(profile, TAG)) as jobs:
        listed = jobs.tables(required(profile, "dataset", "schema"))
        table = next((one for one in listed if one.table_type == "TABLE"), None)
        writes = table and jobs.may(table, "bigquery.tables.updateData")
    obstacle = None
    if table and not writes:
        obstacle = (
            f"{principal} cannot write to {table.reference}. Grant it roles/bigquery.dataEditor on "
            "the models' datasets."
        )
    return Privileges(
        "BigQuery API v2",
        obstacle,
        principal,
        may=f"write to {table.reference}" if table and writes else None,
        unknown=f"BigQuery does not tell whether it may make backups. Check that it can create "
        f"tables in the dataset {BACKUPS}, and that the reading principal can view them.",
    )


def as_role(profile: Profile, role: str) -> dict[str, Any]:
    """The role is a service account, which the target's principal may impersonate."""
    file = {"keyfile": str(key_file(profile))} if profile.options.get("keyfile") else {}
    return profile.options | file | {"impersonate_service_account": role}


def _column(field: bigquery.SchemaField) -> Column:
    return Column(name=field.name, type=readable_type(_type(field), "bigquery"))


def _type(field: bigquery.SchemaField) -> str:
    type = _STANDARD.get(field.field_type, field.field_type)
    if field.fields:
        type = f"STRUCT<{', '.join(f'`{inner.name}` {_type(inner)}' for inner in field.fields)}>"
    return f"ARRAY<{type}>" if field.mode == "REPEATED" else str(type)


ADAPTER = Adapter(BigQueryWarehouse, BigQueryWriter, privileges, as_role=as_role)
