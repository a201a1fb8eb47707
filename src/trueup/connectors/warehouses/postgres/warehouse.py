"""PostgreSQL. Every query has a read-only transaction of its own, so no lock outlives it."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import psycopg
from psycopg.sql import SQL, Identifier

from trueup.connectors.dbt.compile_target import CompileTarget
from trueup.connectors.dbt.guard.connections import POSTGRES_LOCK
from trueup.connectors.dbt.guard.statements import POSTGRES_FUNCTIONS, unsafe_in_postgres
from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.adapter import Adapter, Privileges
from trueup.connectors.warehouses.metered import (
    Limits,
    Meter,
    readable_type,
    require_no_effects,
    require_query,
)
from trueup.connectors.warehouses.postgres.endless_times import ADAPTERS
from trueup.connectors.warehouses.postgres.states import STATES
from trueup.connectors.warehouses.writer import BaseWriter, await_idle
from trueup.core.assets import Column, Load, Partitions, Relation, TableState
from trueup.core.errors import InputError, QueryError, TrueupError, UnavailableError
from trueup.core.interfaces import Row, Statement, Warehouse
from trueup.core.plans import BACKUPS

# PostgreSQL lets everybody update pg_settings, hence the filter on schemas.
_RIGHTS = f"""
    with schemas as (
        select oid, nspname from pg_namespace where nspname !~ '^(pg_|information_schema$)'
    )
    select current_setting('server_version'), current_user,
        (select bool_or(rolsuper) from pg_roles where rolname in (current_user, session_user)),
        coalesce(
            (select min(format('write to %I.%I', s.nspname, c.relname))
                from pg_class c join schemas s on s.oid = c.relnamespace
                where c.relkind in ('r', 'p', 'f') and has_schema_privilege(s.oid, 'usage')
                    and has_table_privilege(c.oid, 'insert, update, delete, truncate')),
            (select min(format('create tables in %I', nspname))
                from schemas where has_schema_privilege(oid, 'create')),
            case when has_database_privilege(current_database(), 'create')
                then 'create schemas' end),
        pg_is_in_recovery() or current_setting('default_transaction_read_only')::boolean,
        has_database_privilege(current_database(), 'temporary'),
        coalesce(
            (select has_schema_privilege(oid, 'create') and has_schema_privilege(oid, 'usage')
                from schemas where nspname = '{BACKUPS}'),
            has_database_privilege(current_database(), 'create'))
"""


def privileges(profile: Profile, warehouse: Warehouse) -> Privileges:
    [(version, role, superuser, may, read_only, temporary, backups)] = warehouse.rows(_RIGHTS)
    obstacle = None
    if read_only:
        obstacle = (
            f"The sessions of {role} are read-only. Use the primary server, and turn "
            "default_transaction_read_only off for that role."
        )
    elif not backups:
        obstacle = f"{role} cannot make backups. Create the schema {BACKUPS}, owned by that role."
    elif not temporary:
        obstacle = f"{role} cannot make temporary tables. Grant it `temporary` on the database."
    return Privileges(f"PostgreSQL {version.split()[0]}", obstacle, role, superuser, may)


Connection = psycopg.Connection[Row]
Run = Callable[..., psycopg.Cursor[Row]]  # a statement, and perhaps its values

_FILES = ("sslcert", "sslkey", "sslrootcert")
_APPLICATION = "trueup"
_MARK = b"\n/* trueup */"  # pg_stat_statements keeps no application's name
# Compiling a query of many aggregates takes longer than running it. And statistics do not yet know
# the newest day, so the planner expects one row, and would read a joined table again for each.
_PLANNING = {"jit": "off", "enable_nestloop": "off"}
WRITER_LOCK_TIMEOUT = "60s"
IDLE_PATIENCE = 5.0  # seconds; a session lingers a moment after its client has gone

# information_schema leaves out materialized views. A domain is given as its base type, which is
# what a query's description says too.
_COLUMNS = """
    select wanted.position, a.attname,
        case when t.typtype = 'd' then format_type(t.typbasetype, t.typtypmod)
            else format_type(a.atttypid, a.atttypmod) end
    from unnest(%s::text[], %s::text[], %s::text[])
        with ordinality as wanted(database, namespace, name, position)
    join pg_namespace n on n.nspname = wanted.namespace::name
    join pg_class c on c.relnamespace = n.oid and c.relname = wanted.name::name
    join pg_attribute a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
    join pg_type t on t.oid = a.atttypid
    where c.relkind in ('r', 'p', 'v', 'm', 'f')
        and coalesce(wanted.database, current_database()) = current_database()
    order by a.attnum
"""
_TYPES = """
    select format_type(type, modifier)
    from unnest(%s::oid[], %s::int[]) with ordinality as given(type, modifier, position)
    order by position
"""
_SETTINGS = "select set_config(key, value, true) from unnest(%s::text[], %s::text[]) s(key, value)"
# Masking extensions, such as PostgreSQL Anonymizer, keep their rules as these.
_LABELS = """
    select provider from pg_seclabel join pg_class c on c.oid = objoid
    join pg_namespace n on n.oid = c.relnamespace
    where classoid = 'pg_class'::regclass and n.nspname = %s::name and c.relname = %s::name
"""
# Any role can see these columns for every session. Vacuum and index builds take other locks.
_AT_WORK = """
    select format('%%s is writing to %%s.%%s',
        coalesce('session ' || l.pid, 'a prepared transaction'), n.nspname, c.relname)
    from unnest(%s::text[], %s::text[]) as wanted(namespace, name)
    join pg_namespace n on n.nspname = wanted.namespace::name
    join pg_class c on c.relnamespace = n.oid and c.relname = wanted.name::name
    join pg_locks l on c.oid in (l.relation, pg_partition_root(l.relation))
    join pg_database d on d.oid = l.database and d.datname = current_database()
    where l.mode in
        ('RowExclusiveLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')
    union all
    select format('dbt is connected as %%s in session %%s', usename, pid)
    from pg_stat_activity
    where datname = current_database() and usename = session_user and application_name = any(%s)
"""


class PostgresWarehouse:
    dialect = "postgres"

    def __init__(self, profile: Profile, limits: Limits) -> None:
        self._profile = profile
        self._meter = Meter(limits)
        self._connection: Connection | None = None
        self._unsafe: frozenset[str] | None = None
        self._types: dict[tuple[int, int], str] = {}
        self.identity = _identity(profile)

    @property
    def queries(self) -> int:
        return self._meter.queries

    def rows(self, sql: str) -> list[Row]:
        require_query(sql)
        with self._query() as run:
            return self._harmless(run, sql).fetchall()

    def describe(self, sql: str) -> tuple[Column, ...]:
        require_query(sql)
        with self._query() as run:
            empty = (
                f"select * from (\n{sql.rstrip().rstrip(';')}\n) as t limit 0"  # runs none of it
            )
            cursor = self._harmless(run, empty)
            columns, result = cursor.description or [], cursor.pgresult
            assert result is not None
            types = [(one.type_code, result.fmod(at)) for at, one in enumerate(columns)]
            if new := list(set(types) - self._types.keys()):
                names = run(_TYPES, [list(part) for part in zip(*new, strict=True)])
                self._types |= {type: name for type, (name,) in zip(new, names, strict=True)}
        return tuple(_column(c.name, self._types[t]) for c, t in zip(columns, types, strict=True))

    def catalog(self, relations: Iterable[Relation]) -> dict[Relation, tuple[Column, ...]]:
        found = defaultdict(list)
        for relation, *column in self._about(_COLUMNS, wanted := list(dict.fromkeys(relations))):
            found[relation].append(_column(*column))
        return {relation: tuple(found[relation]) for relation in wanted if relation in found}

    def states(self, relations: Iterable[Relation]) -> dict[Relation, TableState]:
        return {at: TableState(*state) for at, *state in self._about(STATES, list(relations))}

    def partitions(self, relation: Relation) -> Partitions | None:
        return None

    def loads(self, relation: Relation, since: datetime) -> list[Load]:
        return []

    def pseudo_columns(self, relation: Relation) -> tuple[str, ...]:
        return ()

    def close(self) -> None:
        with self._meter.turn:
            if self._connection:
                self._connection.close()

    def _harmless(self, run: Run, sql: str) -> psycopg.Cursor[Row]:
        if self._unsafe is None:
            functions: list[Any] = run(POSTGRES_FUNCTIONS).fetchall()
            self._unsafe = unsafe_in_postgres(functions)
        require_no_effects(sql, self._unsafe)
        return run(sql)

    def _about(self, query: str, wanted: list[Relation]) -> list[Row]:
        """For a query whose first column is a position among the relations."""
        parts = [[getattr(at, part) for at in wanted] for part in ("database", "namespace", "name")]
        with self._query() as run:
            return [(wanted[position - 1], *rest) for position, *rest in run(query, parts)]

    @contextmanager
    def _query(self) -> Iterator[Run]:
        with self._meter.turn:
            if self._connection is None or self._connection.closed:
                self._connection = connect(self._profile)
                self._connection.autocommit = True
            connection = self._connection
            with self._meter.query() as limit:
                try:
                    yield partial(self._run, connection, limit)
                except psycopg.errors.QueryCanceled:
                    raise self._meter.exceeded(limit) from None
                except psycopg.Error as error:
                    raise failure(error, connection, self._profile) from None
                finally:
                    with suppress(psycopg.OperationalError):  # a lost connection holds nothing
                        connection.rollback()  # sends nothing unless a statement failed

    def _run(
        self, connection: Connection, limit: float, sql: str, values: list[Any] | None = None
    ) -> psycopg.Cursor[Row]:
        """One round trip. Each part of a pipeline is one statement, so a COMMIT in the query
        cannot end the read-only transaction. Without values psycopg leaves `%` alone.
        """
        milliseconds = max(1, int(min(limit * 1000, 2**31 - 1)))
        with connection.pipeline():
            connection.execute("begin read only")
            planning = _PLANNING | ({"enable_nestloop": "on"} if values else {})  # for the catalog
            begin(connection, self._profile, statement_timeout=str(milliseconds), **planning)
            cursor = connection.execute(sql.encode() + _MARK, values)
            connection.execute("rollback")
        return cursor


@contextmanager
def never_committed(profile: Profile, timeout: float) -> Iterator[Statement]:
    with closing(connect(profile)) as connection:

        def run(sql: str) -> list[Row]:
            try:
                begin(connection, profile, statement_timeout=str(int(min(timeout, 1e6) * 1000)))
                cursor = connection.execute(sql.encode())
            except psycopg.Error as error:
                raise failure(error, connection, profile) from None
            return cursor.fetchall() if cursor.description else []

        yield run


class PostgresWriter(BaseWriter):
    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    @contextmanager
    def transaction(self, locking: Relation | None = None) -> Iterator[Statement]:
        with self._transaction() as connection:
            if locking:
                lock = SQL("lock table {} in share row exclusive mode")
                connection.execute(lock.format(Identifier(locking.namespace, locking.name)))

            def run(sql: str) -> list[Row]:
                cursor = connection.execute(sql.encode())
                return cursor.fetchall() if cursor.description else []

            yield run

    def backup_exposure(self, relation: Relation, backup: Relation, reader: str) -> str | None:
        """Grants and row-level security are dealt with as the copy is made: see `restrict`."""
        with self._transaction() as connection:
            found = connection.execute(_LABELS, [relation.namespace, relation.name]).fetchone()
        return f"it has a security label of {found[0]}, which a copy loses" if found else None

    def require_idle(self, relations: Sequence[Relation]) -> None:
        dbt = {"dbt", self._profile.options.get("application_name") or "dbt"} - {_APPLICATION}
        given = [[at.namespace for at in relations], [at.name for at in relations], list(dbt)]

        def at_work() -> str | None:
            with self._transaction() as connection:
                found = connection.execute(_AT_WORK, given).fetchone()
            return found[0] if found else None

        await_idle(at_work, _identity(self._profile), IDLE_PATIENCE)

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with closing(connect(self._profile)) as connection:
            # At a stricter level, what is read after a lock would date from before the wait for it.
            connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
            try:
                begin(connection, self._profile, lock_timeout=WRITER_LOCK_TIMEOUT)
                yield connection
                connection.commit()
            except (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
                raise UnavailableError(
                    f"Another session holds a lock on {_identity(self._profile)} that the step "
                    "needs, so it was rolled back. Let that session finish."
                ) from None
            except psycopg.Error as error:
                raise failure(error, connection, self._profile) from None


def sandbox(profile: Profile, cwd: Path, with_data: bool) -> CompileTarget:
    """The same database, which dbt can reach only through the guard."""
    before = {f"TRUEUP_{name}": os.environ.get(name, "") for name in POSTGRES_LOCK}
    return CompileTarget(movable(profile), POSTGRES_LOCK | before)


def movable(profile: Profile) -> dict[str, Any]:
    """The target's options, for use from any folder."""
    # Named as ours, so that a compile is not taken for a run in progress.
    return profile.options | _files(profile) | {"application_name": _APPLICATION}


def as_role(profile: Profile, role: str) -> dict[str, Any]:
    return profile.options | {"role": role}


def _files(profile: Profile) -> dict[str, str]:
    given = {key: profile.options.get(key) for key in _FILES}
    return {
        key: path if path == "system" else str(profile.folder / Path(path).expanduser())
        for key, path in given.items()
        if path
    }


def _parameters(profile: Profile) -> dict[str, Any]:
    options = profile.options
    needed = {
        "host": options.get("host"),
        "user": options.get("user"),
        "dbname": options.get("dbname") or options.get("database"),
    }
    if missing := [key for key, value in needed.items() if value is None]:
        raise InputError(
            f"Target '{profile.target}' in {profile.file} has no {' or '.join(missing)}. Add it."
        )
    return {
        **needed,
        **_files(profile),
        "port": options.get("port", 5432),
        "password": options.get("password", options.get("pass")),
        "sslmode": options.get("sslmode"),
        "connect_timeout": options.get("connect_timeout", 10),
    }


def _identity(profile: Profile) -> str:
    return "postgres://{host}:{port}/{dbname}".format_map(_parameters(profile))


def connect(profile: Profile) -> Connection:
    try:
        return psycopg.connect(
            **_parameters(profile),
            application_name=_APPLICATION,
            client_encoding="utf8",
            prepare_threshold=None,
            context=ADAPTERS,
        )
    except psycopg.Error as error:
        reason = profile.safe(error).splitlines()[0]
        raise UnavailableError(
            f"Cannot connect to {_identity(profile)}: {reason}. Check that the server is up, and "
            f"the host, user and password of target '{profile.target}' in {profile.file}."
        ) from None


def begin(connection: Connection, profile: Profile, **limits: str) -> None:
    """Settings last for the transaction, so they hold behind a connection pooler too."""
    settings = dict(limits)
    if profile.zone:
        settings["timezone"] = profile.zone
    if search_path := profile.options.get("search_path"):
        settings["search_path"] = search_path
    if role := profile.options.get("role"):
        # dbt writes it into SET ROLE as it stands, so the usual folding applies.
        settings["role"] = role.strip('"') if role.startswith('"') else role.lower()
    connection.execute(_SETTINGS, [list(settings), list(settings.values())])


def failure(error: psycopg.Error, connection: Connection, profile: Profile) -> TrueupError:
    # The detail and context lines are where whole rows get quoted.
    reason = profile.safe(error.diag.message_primary or error)
    if connection.closed:
        return UnavailableError(
            f"Lost the connection to {_identity(profile)}: {reason}. Check the server and retry."
        )
    return QueryError(reason)


def _column(name: str, type: str) -> Column:
    return Column(name=name, type=readable_type(type, "postgres"))


ADAPTER = Adapter(PostgresWarehouse, PostgresWriter, privileges, sandbox, as_role)
