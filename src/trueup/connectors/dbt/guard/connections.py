"""Checks each statement where dbt hands it to the driver, which no macro can go around."""

from __future__ import annotations

import json
import os
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from . import redshift, statements
from .statements import QUERIES, TRANSACTIONS, RefusedError, Statement

# libpq refuses to connect while this is set, so a dbt that has not loaded the guard cannot write.
POSTGRES_LOCK = {"PGTARGETSESSIONATTRS": "dbt did not load the plugin that blocks writes"}

# These reach only attached databases, and the copy is the only one that is writable.
_DUCKDB_STATEMENTS = {
    *(*QUERIES, *TRANSACTIONS, "from", "pivot", "unpivot", "describe", "desc", "summarize"),
    *("create", "alter", "drop", "comment", "insert", "update", "delete", "merge", "truncate"),
    *("call", "checkpoint", "force", "analyze", "vacuum", "use", "reset", "detach"),
    *("install", "load"),
}
# A setting or pragma that takes text can name a file to write, unless it is one of these.
_DUCKDB_SETTINGS = re.compile(
    r"variable|time|timezone|calendar|schema|search_path|file_search_path|memory_limit|max_memory"
    r"|default_(order|null_order|collation)|null_order|(s3|azure|http_proxy)\w*"
    r"|table_info|show\w*|database_(list|size)|version|storage_info|\w+able_progress_bar"
)
_HARMLESS = re.compile(
    r"(describe|desc|use (warehouse|database|schema)|(alter|set) session (?!authorization))\b"
    r"|(begin|start|commit|rollback)( transaction| work)?$"
)


def guard(adapter: str) -> None:
    own = {"duckdb": _guard_duckdb, "postgres": _guard_postgres, "bigquery": _guard_bigquery}
    own["redshift"] = redshift.guard
    own.get(adapter, _guard_others)()


class DuckDBPlugin:
    """Named last in the profile, so that dbt cannot connect without the guard."""

    def __init__(self, name: str, **_: Any) -> None:
        self.name = name

    def configure_connection(self, connection: Any) -> None:
        writable = "select database_name, path from duckdb_databases() where not readonly"
        for name, path in connection.execute(writable).fetchall():
            if path and not (Path(path).is_file() and Path.cwd() in Path(path).resolve().parents):
                raise RefusedError(f'the database "{name}", which a plugin attached for writing')

    def update_connection_config(self, *_: Any) -> None:
        pass

    def configure_cursor(self, cursor: Any) -> None:
        pass

    def modify_cursor(self, cursor: Any) -> Any:
        return cursor


def _guard_duckdb() -> None:
    local = import_module("dbt.adapters.duckdb.environments.local")
    send = local.DuckDBCursorWrapper.execute
    unsafe: list[frozenset[str]] = []  # empty when it has to be asked for again

    def execute(cursor: Any, sql: str, bindings: Any = None) -> Any:
        result = None
        for statement in statements.split(sql):
            if statement.words[0] not in TRANSACTIONS and not unsafe:
                functions = send(cursor, statements.DUCKDB_FUNCTIONS).fetchall()
                unsafe.append(statements.unsafe_in_duckdb(functions))
            statements.require_no_side_effects(statement.text, frozenset().union(*unsafe))
            allowed = _for_duckdb(statement, cursor)
            if len([one for one in cursor.extract_statements(allowed) if one.query.strip()]) > 1:
                raise RefusedError("a statement whose end it cannot find")
            result = send(cursor, allowed, bindings)
            if statement.words[0] in ("load", "attach"):  # an extension brings functions
                unsafe.clear()
        return result or send(cursor, "select 1 where false")

    def store_relation(*_: Any) -> None:
        raise RefusedError("to let a plugin store a relation")

    local.DuckDBCursorWrapper.execute = execute
    local.LocalEnvironment.store_relation = store_relation


def _for_duckdb(statement: Statement, cursor: Any) -> str:
    """The statement to run in its place, which is mostly itself."""
    text, words, _ = statement
    first, outer = words[0], _outside_brackets(words)
    if first == "export" or (first == "copy" and "to" in outer):
        return _skipped_export(statement)
    lakes = "from duckdb_databases() where type = 'ducklake'"
    if "checkpoint" in words[:2] and cursor._cursor.execute(lakes).fetchall():
        raise RefusedError("CHECKPOINT, which deletes a DuckLake's old files")
    if first == "attach":
        return _attached_read_only(statement)
    if first in ("set", "pragma"):
        name = next((word for word in words[1:] if word not in ("global", "session", "local")), "")
        kind = "select input_type from duckdb_settings() where lower(name) = ?"
        kinds = [one for (one,) in cursor._cursor.execute(kind, [name]).fetchall()]
        if _DUCKDB_SETTINGS.fullmatch(name) or (kinds and "VARCHAR" not in kinds[0]):
            return text
        raise RefusedError(f"to set {name}")
    if re.match(r"(create|drop) (or replace )?((persistent|temporary) )?secret ", " ".join(outer)):
        if "persistent" in outer or "in" in outer or (first == "drop" and "temporary" not in outer):
            raise RefusedError("to change a stored secret")
        return text
    if first in _DUCKDB_STATEMENTS or (first == "copy" and "from" in outer):
        return _not_explained_write(statement)
    raise RefusedError(first.upper())


def _skipped_export(statement: Statement) -> str:
    """Like a write to the copy it is thrown away, but it fails where the real one would."""
    text, words, starts = statement
    to = max((at for at, word in enumerate(words) if word in ("to", "database")), default=-1)
    path = re.match(r"'(/[^']+)'", text[starts[to + 1] :]) if to + 1 < len(starts) else None
    if path and not Path(path[1]).parent.is_dir():
        raise RuntimeError(f"IO Error: Cannot open file {path[0]}: No such file or directory")
    return "select 0 as count"


def _attached_read_only(statement: Statement) -> str:
    text, words, starts = statement
    if "':memory:'" in _outside_brackets(words) and "(" not in words and "|" not in words:
        return text
    if words[-1] != ")":
        return f"{text}\n(read_only)"
    modes = [words[at : at + 2] for at, word in enumerate(words) if word.startswith("read")]
    if any(mode != "read_only" or after not in (",", ")", "true") for mode, after in modes):
        raise RefusedError("ATTACH for writing")
    return text if modes else f"{text[: starts[-1]]}\n, read_only)"


def _not_explained_write(statement: Statement) -> str:
    """EXPLAIN ANALYZE runs what it explains, so it is allowed only for a query."""
    if statement.words[0] == "explain":
        rest = [word for word in _outside_brackets(statement.words)[1:] if word != "analyze"]
        if rest and rest[0] not in ("select", "with", "from"):
            raise RefusedError("to analyze anything but a query")
    return statement.text


def _outside_brackets(words: list[str]) -> list[str]:
    depth, found = 0, []
    for word in words:
        depth += (word == "(") - (word == ")")
        if not depth and word != ")":
            found.append(word)
    return found


def _guard_postgres() -> None:
    """Each query has a read-only transaction of its own, which is rolled back.

    It runs as a PL/pgSQL cursor. There the server itself takes only one statement, only one that
    returns rows, and none that ends or changes the transaction.
    """
    psycopg2 = import_module("psycopg2")
    plain, connect = psycopg2.extensions.cursor, psycopg2.connect
    unsafe: list[frozenset[str]] = []

    class Connection(psycopg2.extensions.connection):  # type: ignore[misc,name-defined]
        settings: tuple[str, ...] = ()  # the SETs so far, repeated in each transaction

    def execute(cursor: Any, query: Any, bindings: Any = None) -> None:
        connection = cursor.connection
        sql = query if bindings is None else cursor.mogrify(query, bindings).decode()
        statements.require_no_side_effects(sql, unsafe[0])
        for text, words, _ in statements.split(sql):
            first = words[0]
            if first in TRANSACTIONS or (first == "set" and "transaction" in words[:5]):
                continue
            is_setting = first in ("set", "reset")
            if not (is_setting or first in QUERIES):
                raise RefusedError(first.upper())
            steps = [("execute %s;", one) for one in connection.settings]
            steps.append(("execute %s;" if is_setting else "open result for execute %s;", text))
            body = " ".join(cursor.mogrify(step, [one]).decode() for step, one in steps)
            block = f"declare result refcursor := 'result'; begin {body} end"
            fetch = "" if is_setting else "; fetch all from result"
            try:
                plain.execute(cursor, f"begin read only; do %s{fetch}", [block])
            finally:
                if not connection.closed:
                    plain(connection).execute("rollback")
            connection.settings += (text,) * is_setting

    guarded = type("Cursor", (plain,), {"execute": execute})

    def connect_guarded(*arguments: Any, **options: Any) -> Any:
        options |= {"connection_factory": Connection, "cursor_factory": guarded}
        connection = connect(*arguments, **options)
        connection.autocommit = True
        if not unsafe:
            with plain(connection) as cursor:
                cursor.execute(statements.POSTGRES_FUNCTIONS)
                unsafe.append(statements.unsafe_in_postgres(cursor.fetchall()))
        return connection

    psycopg2.connect = connect_guarded  # type: ignore[attr-defined]
    for name in POSTGRES_LOCK:
        os.environ.pop(name)
        if before := os.environ.get(f"TRUEUP_{name}"):
            os.environ[name] = before


def _guard_others() -> None:
    """There dbt signs in as a reader. Queries alone also keep a macro from changing its role."""
    manager = import_module("dbt.adapters.sql").SQLConnectionManager
    send = manager.add_query

    def add_query(self: Any, sql: str, *arguments: Any, **options: Any) -> Any:
        _require_queries(sql)
        return send(self, sql, *arguments, **options)

    manager.add_query = add_query


def _guard_bigquery() -> None:
    """Its adapter also drops, copies and loads tables by calls that hold no SQL."""
    session = import_module("google.auth.transport.requests").AuthorizedSession
    send = session.request

    def request(self: Any, method: str, url: str, data: Any = None, *rest: Any, **more: Any) -> Any:
        path = url.partition("?")[0]
        reads = method == "GET" or path.endswith(("/cancel", ":generateAccessToken"))
        if not reads:
            is_job = re.search(r"(?<!/upload)/bigquery/v2/projects/[^/]+/(jobs|queries)$", path)
            body = json.loads(data) if is_job else {}
            job = body.get("configuration", {}).get("query", body)
            if "query" not in job or "destinationTable" in job:
                raise RefusedError(f"a {method} request that is no query")
            _require_queries(job["query"])
        return send(self, method, url, data, *rest, **more)

    session.request = request


def _require_queries(sql: str) -> None:
    for text in import_module("sqlparse").split(sql):  # which knows backslashes and backticks
        for statement in statements.split(text)[:1]:
            start = " ".join(statement.words[:3])
            if not (statement.words[0] in QUERIES or _HARMLESS.match(start)):
                raise RefusedError(statement.words[0].upper())
            _not_explained_write(statement)
