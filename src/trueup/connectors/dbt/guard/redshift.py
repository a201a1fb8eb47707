"""The guard for Redshift: each query has a read-only transaction of its own."""

from __future__ import annotations

import re
from importlib import import_module
from typing import Any

from .statements import QUERIES, TRANSACTIONS, RefusedError, split

# No socket takes this time-out, so a dbt that has not loaded the guard cannot connect.
LOCK = {"connect_timeout": -1}
# A read-only transaction does not hold these back.
_SIDE_EFFECTS = re.compile(
    r"\b(pg_(?:terminate|cancel)_backend|set_config|change_(?:query|session|user)_priority"
    r"|reboot_cluster)\b",
    re.IGNORECASE,
)


def require_no_side_effects(sql: str) -> None:
    if found := _SIDE_EFFECTS.search(sql):
        raise RefusedError(f'the function "{found[1]}", which has side effects')


def guard() -> None:
    """The driver prepares what it sends, and the server prepares only a single statement."""
    driver = import_module("redshift_connector")
    send, connect = driver.Cursor.execute, driver.connect

    def execute(cursor: Any, sql: str, *arguments: Any, **options: Any) -> Any:
        words, *others = [one.words for one in split(sql)] or [["select"]]
        if words[0] in TRANSACTIONS and not others:
            return cursor
        require_no_side_effects(sql)
        cursor.connection.autocommit = True
        if words[0] in ("set", "reset", "use"):
            return send(cursor, sql, *arguments, **options)
        if words[0] not in QUERIES:
            raise RefusedError(words[0].upper())
        send(cursor.connection.cursor(), "begin read only")
        try:
            return send(cursor, sql, *arguments, **options)
        finally:
            send(cursor.connection.cursor(), "rollback")

    driver.Cursor.execute = execute
    driver.connect = lambda **options: connect(**{**options, "timeout": None})  # type: ignore[attr-defined]
