"""Redshift. Every query has a read-only transaction of its own, as on PostgreSQL.

No metadata shows that a table is unchanged: the system's logs hide other users' writes, and its
row counts are estimates. So `states` stays empty, and checksums tell which days have changed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

from trueup.connectors.dbt.compile_target import CompileTarget
from trueup.connectors.dbt.guard import redshift as guard
from trueup.connectors.dbt.guard.statements import RefusedError
from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.adapter import Adapter, Privileges
from trueup.connectors.warehouses.metered import Limits, readable_type
from trueup.connectors.warehouses.redshift.booleans import with_booleans_as_text
from trueup.connectors.warehouses.redshift.login import address
from trueup.connectors.warehouses.redshift.session import (
    CANCELLED,
    ServerError,
    Session,
    identity,
    quoted,
)
from trueup.connectors.warehouses.remote import RemoteWarehouse
from trueup.connectors.warehouses.writer import BaseWriter, await_idle
from trueup.core.assets import Column, Relation
from trueup.core.errors import QueryError, UnavailableError
from trueup.core.interfaces import Row, Statement, Warehouse
from trueup.core.plans import BACKUPS
from trueup.sql.dialects.redshift import DIALECT

T = TypeVar("T")

LOCK_PATIENCE = 60.0  # seconds
IDLE_PATIENCE = 1.0
_CANNOT_CAST = "42846"
_TYPES = {
    16: "boolean",
    20: "bigint",
    21: "smallint",
    23: "integer",
    1700: "numeric",
    700: "real",
    701: "double precision",
    1042: "character",
    1082: "date",
    **dict.fromkeys((19, 25, 705, 1043), "character varying"),
    1083: "time without time zone",
    1266: "time with time zone",
    1114: "timestamp without time zone",
    1184: "timestamp with time zone",
    3000: "geometry",
    3999: "geometry",
    3001: "geography",
    4000: "super",
    6551: "varbyte",
}
_SPELLINGS = {"text": "character varying", "string": "character varying"}
_SPELLINGS |= {"binary varying": "varbyte"}
# Unlike information_schema, both have late-binding views and external tables. The second also
# has other databases and data shares, and is slower.
_SIZES = "column_name, data_type, character_maximum_length, numeric_precision, numeric_scale"
_OWN_COLUMNS = f"""
    select table_catalog, table_schema, table_name, {_SIZES} from svv_columns
    where lower(table_schema) in ({{schemas}}) and lower(table_name) in ({{names}})
    order by ordinal_position
"""
_OTHER_COLUMNS = f"""
    select database_name, schema_name, table_name, {_SIZES} from svv_all_columns
    where lower(schema_name) in ({{schemas}}) and lower(table_name) in ({{names}})
    order by ordinal_position
"""
# The functions that tell of privileges run only on the leader node, and so only with pg_ tables.
_RIGHTS = f"""
    select version(), usename, usesuper,
        (select min(nspname || '.' || relname)
            from pg_class c join pg_namespace n on n.oid = c.relnamespace
            where relkind = 'r' and nspname !~ '^(pg_|information_schema$)'
                and has_schema_privilege(n.oid, 'usage') and (has_table_privilege(c.oid, 'insert')
                    or has_table_privilege(c.oid, 'update')
                    or has_table_privilege(c.oid, 'delete'))),
        (select min(cast(nspname as varchar)) from pg_namespace
            where nspname !~ '^(pg_|information_schema$)' and has_schema_privilege(oid, 'create')),
        has_database_privilege(current_database(), 'temp'),
        coalesce(
            (select has_schema_privilege(oid, 'create') and has_schema_privilege(oid, 'usage')
                from pg_namespace where nspname = '{BACKUPS}'),
            has_database_privilege(current_database(), 'create'))
    from pg_user where usename = current_user
"""
_OUTSIDERS = """
    select usename from pg_user, pg_namespace n
    where nspname = {schema} and not usesuper and usename <> current_user and usename <> {reader}
        and has_schema_privilege(usename, n.oid, 'usage')
    order by 1
"""
_TABLES = """
    select c.oid, nspname || '.' || relname
    from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where nspname || '.' || relname in ({names})
"""
_WRITE_LOCKS = """
    select relation, pid from svv_transactions
    where txn_db = {database} and lock_mode like '%Exclusive%' and relation is not null
"""


class RedshiftWarehouse(RemoteWarehouse):
    dialect = "redshift"

    def __init__(self, profile: Profile, limits: Limits) -> None:
        super().__init__(profile, limits)
        self.identity = identity(profile)
        self._database = address(profile)[2].lower()
        self._session: Session | None = None
        self._listed: dict[Relation, tuple[Column, ...]] = {}

    def _rows(self, sql: str, seconds: float) -> list[Row]:
        return self._read(Session.run, sql, seconds)

    def _describe(self, sql: str, seconds: float) -> tuple[Column, ...]:
        fields = self._read(Session.fields, f"select * from (\n{sql}\n) as t limit 0", seconds)
        return tuple(_described(*field) for field in fields)

    def catalog(self, relations: Iterable[Relation]) -> dict[Relation, tuple[Column, ...]]:
        keys = {at: _key(at.database or self._database, at.namespace, at.name) for at in relations}
        found = defaultdict(list)
        for query, is_own in ((_OWN_COLUMNS, True), (_OTHER_COLUMNS, False)):
            if wanted := {key for key in keys.values() if (key[0] == self._database) == is_own}:
                schemas, names = (_list(key[part] for key in wanted) for part in (1, 2))
                for row in self.rows(query.format(schemas=schemas, names=names)):
                    if (key := _key(*row[:3])) in wanted:
                        found[key].append(_column(*row[3:]))
        listed = {at: tuple(found[key]) for at, key in keys.items() if key in found}
        self._listed |= listed
        return listed

    def close(self) -> None:
        with self.meter.turn:
            if self._session:
                self._session.close()

    def _read(self, ask: Callable[[Session, str], T], sql: str, seconds: float) -> T:
        try:
            guard.require_no_side_effects(sql)
            return self._once(ask, sql, seconds)
        except RefusedError as error:
            raise QueryError(f"{error}.") from None
        except ServerError as error:
            is_cast = error.code == _CANNOT_CAST
            if not is_cast or (spelt := with_booleans_as_text(sql, self._columns_of)) == sql:
                raise
        return self._once(ask, spelt, seconds)

    def _columns_of(self, relations: Iterable[Relation]) -> dict[Relation, tuple[Column, ...]]:
        wanted = set(relations)
        self.catalog(wanted - self._listed.keys())
        return {at: self._listed[at] for at in wanted & self._listed.keys()}

    def _once(self, ask: Callable[[Session, str], T], sql: str, seconds: float) -> T:
        if not (self._session and self._session.is_open):
            self._session = Session(self.profile, silence=min(self.limits.timeout, 1e6) + 30)
        self._session.limit(seconds)
        try:
            with self._session.read_only():
                return ask(self._session, sql)
        except ServerError as error:
            raise (self.meter.exceeded(seconds) if error.code == CANCELLED else error) from None


class RedshiftWriter(BaseWriter):
    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    @contextmanager
    def transaction(self, locking: Relation | None = None) -> Iterator[Statement]:
        """The lock comes first, since the first query fixes what the transaction sees."""
        with closing(Session(self._profile)) as session:  # closing rolls back
            session.run("begin")
            if locking:
                self._lock(session, locking)
            yield session.run
            session.run("commit")

    def _lock(self, session: Session, relation: Relation) -> None:
        session.limit(LOCK_PATIENCE)  # there is no time-out for locks alone
        try:
            for statement in DIALECT.lock(relation):
                session.run(statement)
        except ServerError as error:
            if error.code != CANCELLED:
                raise
            raise UnavailableError(
                f"Another session is using {relation}, so the step was rolled back. "
                "Let that session finish."
            ) from None
        session.run("reset statement_timeout")

    def backup_exposure(self, relation: Relation, backup: Relation, reader: str) -> str | None:
        """Policies and others' grants are hidden from most users. Who may use a schema is not."""
        with self.transaction() as run:
            found = run(_OUTSIDERS.format(schema=quoted(backup.namespace), reader=quoted(reader)))
        if not found:
            return None
        return (
            f"{found[0][0]} may use the schema {backup.namespace}. Revoke `usage` on it from all "
            "but the reading and the writing user"
        )

    def require_idle(self, relations: Sequence[Relation]) -> None:
        if not relations:
            return
        names = _list(f"{at.namespace}.{at.name}" for at in relations)
        locks = _WRITE_LOCKS.format(database=quoted(address(self._profile)[2]))
        with closing(Session(self._profile)) as session:
            tables: dict[int, str] = dict(session.run(_TABLES.format(names=names)))

            def at_work() -> str | None:
                held = ((pid, tables[oid]) for oid, pid in session.run(locks) if oid in tables)
                return next((f"session {pid} is writing to {name}" for pid, name in held), None)

            await_idle(at_work, identity(self._profile), IDLE_PATIENCE)


def privileges(profile: Profile, warehouse: Warehouse) -> Privileges:
    [(version, user, superuser, table, schema, temporary, backups)] = warehouse.rows(_RIGHTS)
    obstacle = None
    if not backups:
        obstacle = f"{user} cannot make backups. Create the schema {BACKUPS}, owned by that user."
    elif not temporary:
        obstacle = f"{user} cannot make temporary tables. Grant it `temp` on the database."
    may = f"write to {table}" if table else f"create tables in {schema}" if schema else None
    return Privileges(version.rpartition(", ")[2].strip("\0 "), obstacle, user, superuser, may)


def sandbox(profile: Profile, cwd: Path, with_data: bool) -> CompileTarget:
    """The same database, which dbt can reach only through the guard."""
    # boto3 renews the tokens of an AWS profile there.
    tokens = Path.home() / ".aws" / "sso" / "cache"
    return CompileTarget(profile.options | guard.LOCK, caches=(tokens,))


def _list(texts: Iterable[str]) -> str:
    return ", ".join(map(quoted, sorted(set(texts))))


def _key(*parts: str) -> tuple[str, ...]:
    """By default Redshift folds every name to lower case, even within quotes."""
    return tuple(map(str.lower, parts))


def _described(name: str, oid: int, modifier: int) -> Column:
    size = modifier - 4 if modifier >= 4 else None
    digits = (size >> 16, size & 0xFFFF) if size else (None, None)
    return _column(name, _TYPES.get(oid, "unknown"), size, *digits)


def _column(
    name: str, type: str, length: int | None, precision: int | None, scale: int | None
) -> Column:
    type = _SPELLINGS.get(type, type)
    if type == "numeric" and precision:
        type = f"numeric({precision},{scale or 0})"
    elif type == "character varying":  # a cast to one without a length cuts at 256 bytes
        type = f"{type}({length if length and length > 0 else 65535})"
    elif type == "character" and length:
        type = f"{type}({length})"
    return Column(name=name, type=readable_type(type, "redshift"))


ADAPTER = Adapter(RedshiftWarehouse, RedshiftWriter, privileges, sandbox)
