"""DuckDB. A reader blocks dbt, so a scan reads a copy, and all else holds the file for a query."""

import os
import re
import shutil
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import duckdb
from sqlglot import exp

from trueup.connectors.dbt.compile_target import GUARD, GUARD_FOLDER, CompileTarget
from trueup.connectors.dbt.guard.statements import DUCKDB_FUNCTIONS, unsafe_in_duckdb
from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.adapter import Adapter, Privileges
from trueup.connectors.warehouses.duckdb import paths
from trueup.connectors.warehouses.duckdb.copies import copy_database, is_settled, state_of
from trueup.connectors.warehouses.duckdb.session import Connection, Session, read_from_copies
from trueup.connectors.warehouses.metered import (
    NOT_A_QUERY,
    Limits,
    Meter,
    readable_type,
    require_no_effects,
    require_query,
)
from trueup.connectors.warehouses.writer import BaseWriter
from trueup.core.assets import Column, Load, Partitions, Relation, TableState
from trueup.core.errors import QueryError, RefusedError
from trueup.core.interfaces import Row, Statement, Warehouse
from trueup.sql.build import render, table

MANY_TABLES = 100
# Relative, because dbt parses everything again when the path differs from the last run's.
_COPIES = Path(".warehouse")
_COLUMNS = """
    select database_name, schema_name, table_name,
        list(column_name order by column_index), list(data_type order by column_index),
        any_value(table_oid) in (select view_oid from duckdb_views())
    from duckdb_columns()
    where lower(table_name) in (select unnest(?::varchar[]))
    group by database_name, schema_name, table_name
"""
_KINDS = """
    select schema_name, table_name, null, 8 * estimated_size * column_count from duckdb_tables()
    where database_name = current_database()
    union all select schema_name, view_name, md5(sql), null from duckdb_views()
    where database_name = current_database()
"""
_OUTPUT_SETTINGS = re.compile(r"temp_directory|log_query_path|profil\w+_output", re.IGNORECASE)
# Not duckdb.Error, which would swallow the time-out's interrupt too.
_BROKEN_VIEW = (
    duckdb.ProgrammingError,
    duckdb.DataError,
    duckdb.IOException,
    duckdb.NotSupportedError,
    duckdb.PermissionException,
)


class DuckDBWarehouse:
    dialect = "duckdb"

    def __init__(self, profile: Profile, limits: Limits) -> None:
        self._profile = profile
        self._session = Session(profile, read_only=True)
        self._meter = Meter(limits)
        self._unsafe: frozenset[str] | None = None

    @property
    def identity(self) -> str:
        file = self._session.file
        return f"duckdb:{file.resolve() if file else paths.address(self._session.home)}"

    @property
    def queries(self) -> int:
        return self._meter.queries

    def rows(self, sql: str) -> list[Row]:
        with self._query(sql) as connection:
            return connection.execute(sql).fetchall()

    def describe(self, sql: str) -> tuple[Column, ...]:
        with self._query(sql) as connection:
            return tuple(_describe(connection, sql))

    def catalog(self, relations: Iterable[Relation]) -> dict[Relation, tuple[Column, ...]]:
        default = self._session.default
        keys = {at: _key(at.database or default, at.namespace, at.name) for at in relations}
        found: dict[tuple[str, ...], list[Column]] = {}
        views = set()
        with self._query(_COLUMNS) as connection:
            names = [key[2] for key in keys.values()]
            rows = connection.execute(_COLUMNS, [names]).fetchall()
            # Attaching reads every table's definition, and a scan has some queries for each table.
            self._session.lingers |= len(rows) > MANY_TABLES
            for *parts, columns, types, is_view in rows:
                found[_key(*parts)] = list(map(_column, columns, types))
                if is_view:
                    views.add(_key(*parts))
            # The catalog lists a view's columns as they were when it was made, so each is bound
            # again. One that no longer binds keeps the old list, and fails when it is read.
            for relation, key in keys.items():
                if key in views:
                    with suppress(*_BROKEN_VIEW):
                        everything = exp.select("*").from_(table(relation))
                        found[key] = _describe(connection, render(everything, self.dialect))
        return {relation: tuple(found[key]) for relation, key in keys.items() if key in found}

    def states(self, relations: Iterable[Relation]) -> dict[Relation, TableState]:
        """Nothing tells which of a file's tables was written, so they all have its state.

        It says nothing of a table in another database, a DuckLake or MotherDuck.
        """
        file, own = self._session.file, self._session.default
        if not file:
            return {}
        state = state_of(file) if file.exists() and is_settled(file) else None
        with self._query(_KINDS) as connection:
            listed = connection.execute(_KINDS).fetchall()
        found = {
            _key(own, schema, name): TableState(view or state, view is not None, size)
            for schema, name, view, size in listed
        }
        keys = {at: _key(at.database or own, at.namespace, at.name) for at in relations}
        return {at: found[key] for at, key in keys.items() if key in found}

    def partitions(self, relation: Relation) -> Partitions | None:
        return None

    def loads(self, relation: Relation, since: datetime) -> list[Load]:
        return []

    def pseudo_columns(self, relation: Relation) -> tuple[str, ...]:
        return ()

    def close(self) -> None:
        with self._meter.turn:
            self._session.close()

    @contextmanager
    def _query(self, sql: str) -> Iterator[Connection]:
        require_query(sql)
        with self._meter.turn, self._session.attached() as connection, self._meter.query() as limit:
            done = threading.Event()
            watchdog = threading.Thread(target=_interrupt, args=(connection, limit, done))
            watchdog.start()
            try:
                # Before 2.0 a PIVOT counts as several statements, all but the last without text.
                parts = connection.extract_statements(sql) if ";" in sql else ()
                if sum(bool(part.query.strip()) for part in parts) > 1:
                    raise QueryError(NOT_A_QUERY)
                if self._unsafe is None:
                    functions: list[Any] = connection.execute(DUCKDB_FUNCTIONS).fetchall()
                    self._unsafe = unsafe_in_duckdb(functions)
                require_no_effects(sql, self._unsafe)
                yield connection
            except duckdb.InterruptException:
                raise self._meter.exceeded(limit) from None
            except duckdb.Error as error:
                raise QueryError(self._profile.safe(error)) from None
            except RuntimeError as error:  # how DuckDB passes on Ctrl-C
                if str(error) == "Query interrupted":
                    raise KeyboardInterrupt from None
                raise
            finally:
                done.set()
                watchdog.join()


class DuckDBWriter(BaseWriter):
    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    @contextmanager
    def transaction(self, locking: Relation | None = None) -> Iterator[Statement]:
        """The lock on the file covers every table."""
        with closing(Session(self._profile, read_only=False)) as session, session.attached() as db:
            try:
                db.begin()
                yield lambda sql: db.execute(sql).fetchall()
                db.commit()
            except duckdb.Error as error:
                raise QueryError(self._profile.safe(error)) from None
            finally:
                with suppress(duckdb.Error):  # after a commit, even a failed one, none is open
                    db.rollback()

    def require_replaceable(self, relations: Sequence[Relation]) -> None:
        databases = paths.databases(self._profile, read_only=False)
        local = {one["alias"] for one in databases if not paths.is_motherduck(one)}
        for at in relations if paths.uses_motherduck(self._profile) else ():
            if (at.database or databases[0]["alias"]) not in local:
                raise RefusedError(
                    f"{at} is on MotherDuck, where trueup could not put its rows back. "
                    "Rerun the model with dbt."
                )

    def backup_exposure(self, relation: Relation, backup: Relation, reader: str) -> str | None:
        return None  # it has no privileges, and the copy is in the same file

    def require_idle(self, relations: Sequence[Relation]) -> None:
        """Whatever writes holds the file."""
        self.transact(())


def sandbox(profile: Profile, cwd: Path, with_data: bool) -> CompileTarget:
    """A database of the same name, as its stem is the catalog's name: a copy, or an empty one."""
    file, (main, *attach) = paths.local_file(profile), paths.databases(profile, read_only=True)
    shutil.rmtree(cwd / _COPIES, ignore_errors=True)
    (cwd / _COPIES).mkdir()
    if paths.uses_motherduck(profile):
        # Signing in can attach every database for writing, and dbt then makes a schema there.
        names = {key: profile.options[key] for key in ("type", "schema") if key in profile.options}
        path = _COPIES / f"{profile.database or main['alias']}.duckdb"
        return CompileTarget(names | {"path": str(path)}, connects=False)
    if with_data and any(map(paths.is_lake, (main, *attach))):
        with closing(Session(profile, read_only=True)) as session, session.attached():
            main, *attach = session.databases  # with the whole path of each lake's data
    where: dict[str, Any] = {"path": paths.MEMORY, "attach": attach}
    if file:
        where["path"] = str(_COPIES / file.name)
        if with_data and file.exists():
            copy_database(file, cwd / where["path"])
    elif main["path"] != paths.MEMORY:  # dbt opens `path` for writing, so the lake is attached
        where |= {"attach": [main, *attach], "database": profile.database or main["alias"]}
    settings, config = (
        {k: v for k, v in (profile.options.get(key) or {}).items() if not _OUTPUT_SETTINGS.match(k)}
        for key in ("settings", "config_options")
    )
    plugins = [
        one | {"config": (one.get("config") or {}) | {"read_only": True}}
        if one.get("module") == "postgres"
        else one
        for one in profile.options.get("plugins") or ()
    ]
    modules = [str(profile.folder / at) for at in profile.options.get("module_paths") or ()]
    options = profile.options | {
        **where,
        "settings": {"file_search_path": str(profile.folder)} | settings,
        "config_options": config,
        "secrets": [{**one, "persistent": False} for one in profile.options.get("secrets") or ()],
        "plugins": [*plugins, {"module": GUARD}],
        "module_paths": [*modules, GUARD_FOLDER],
    }
    # DuckDB installs an extension when a query first needs it.
    given = (settings | config).get("extension_directory") or "~/.duckdb/extensions"
    extensions = profile.folder / Path(given).expanduser()
    with suppress(OSError):
        extensions.mkdir(parents=True, exist_ok=True)
    return CompileTarget(options, has_data=with_data, caches=(extensions,))


def privileges(profile: Profile, warehouse: Warehouse) -> Privileges:
    [(version,)] = warehouse.rows("select version()")
    # Opening the file to write would shut readers out. The folder takes the write-ahead log.
    name = f"DuckDB {version.removeprefix('v')}"
    if not (file := paths.local_file(profile)):
        return Privileges(name, None, unknown="Only a write would show whether it may write.")
    writable = os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)
    obstacle = None if writable else f"{file} or its folder is read-only. Make both writable."
    return Privileges(name, obstacle)


def _interrupt(connection: Connection, after: float, done: threading.Event) -> None:
    # Repeated, since an interrupt that comes before execution starts is lost.
    while not done.wait(after):
        connection.interrupt()
        after = 0.05


def _key(*parts: str) -> tuple[str, ...]:
    return tuple(map(str.lower, parts))


def _describe(connection: Connection, sql: str) -> list[Column]:
    lazy = connection.sql(sql)
    return list(map(_column, lazy.columns, map(str, lazy.types)))


@lru_cache(maxsize=4096)  # most columns are passed on from table to table
def _column(name: str, type: str) -> Column:
    return Column(name=name, type=readable_type(type, "duckdb"))


ADAPTER = Adapter(
    DuckDBWarehouse,
    DuckDBWriter,
    privileges,
    sandbox,
    from_any_folder=paths.from_any_folder,
    can_be_copied=paths.is_in_one_file,
    out_of_the_way=read_from_copies,
)
