"""A drill's copy of a DuckDB warehouse. It lies in the project's copy and is restored with it."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb
from sqlglot import exp

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.dbt.settings import parse_yaml
from trueup.connectors.warehouses.duckdb.copies import copy_database
from trueup.connectors.warehouses.duckdb.paths import (
    database_file,
    read_only_attachments,
    uses_motherduck,
)
from trueup.connectors.warehouses.duckdb.warehouse import DuckDBWarehouse, DuckDBWriter
from trueup.connectors.warehouses.metered import Limits
from trueup.core.assets import Relation
from trueup.core.errors import InputError
from trueup.sql.build import render, table

FOLDER = ".drill"

# Newest first, which drops a table before the one that its foreign key refers to.
_RIGID = """
    select schema_name, view_name, 'VIEW', view_oid from duckdb_views()
    where database_name = current_database()
    union select schema_name, table_name, 'TABLE', table_oid from duckdb_constraints()
    where database_name = current_database()
    order by 4 desc
"""


class DuckDBScratch:
    travels = True  # with the project's folder
    starve = ("set max_temp_directory_size = '0KB'", "set memory_limit = '16KB'")

    def __init__(self, production: Profile) -> None:
        self._production = production
        self._file = database_file(production)
        self.originals = [self._file.resolve(), Path(f"{self._file.resolve()}.wal")]
        self.environment: dict[str, str] = {}
        for entry in production.options.get("attach") or ():
            options = {key.lower(): value for key, value in (entry.get("options") or {}).items()}
            read_only = entry.get("read_only") or options.get("read_only")
            if not read_only and entry.get("path") != ":memory:":
                raise InputError(
                    f"Target '{production.target}' attaches a database that it can write to, so a "
                    "copy would not isolate the drill. Set `read_only: true` on each attachment."
                )
        if uses_motherduck(production):
            raise InputError(
                f"Target '{production.target}' signs in to MotherDuck, so a copy would not isolate "
                "the drill. Choose another --target."
            )
        if used := [key for key in ("plugins", "remote") if production.options.get(key)]:
            raise InputError(
                f"Target '{production.target}' sets `{used[0]}`, which can write outside the "
                "file, so a copy would not isolate the drill. Choose another --target."
            )

    def target(self) -> dict[str, Any]:
        """The target as the user wrote it, so that a secret in the environment stays there."""
        profile = self._production
        written = parse_yaml(profile.file.read_bytes(), profile.file)
        entry: dict[str, Any] = written[profile.name]["outputs"][profile.target]
        entry |= {"path": f"{FOLDER}/{self._file.name}"}
        attachments = zip(entry.get("attach") or (), read_only_attachments(profile), strict=True)
        for own, resolved in attachments:
            if Path(resolved["path"]).is_absolute():
                own["path"] = resolved["path"]
        for secret in entry.get("secrets") or ():
            secret["persistent"] = False
        given = {*(entry.get("settings") or ()), *(entry.get("config_options") or ())}
        if given.isdisjoint(("memory_limit", "max_memory")):
            limit = {"memory_limit": _share_of_memory()}
            entry["config_options"] = (entry.get("config_options") or {}) | limit
        return entry

    def open(self, folder: Path) -> None:
        (folder / FOLDER).mkdir()
        if not self._file.exists():
            return  # a project of seeds alone needs no warehouse yet
        copy_database(self._file, folder / FOLDER / self._file.name)

    def holds(self, relation: Relation) -> bool:
        return (relation.database or self._file.stem).lower() == self._file.stem.lower()

    def load(self, copy: Profile, raw: Sequence[Relation]) -> None:
        """Make plain tables of raw views and of those with constraints, which resist damage."""
        if not database_file(copy).exists():
            with closing(duckdb.connect(database_file(copy))):
                return
        with closing(DuckDBWarehouse(copy, Limits(60, 60))) as warehouse:
            found = warehouse.rows(_RIGID)
        wanted = {(at.namespace.lower(), at.name.lower()) for at in raw if self.holds(at)}
        copies, drops, renames = [], [], []
        for namespace, name, kind, _ in found:
            if (namespace.lower(), name.lower()) in wanted:
                at = Relation(namespace=namespace, name=name)
                plain = table(at.but(name=f"{name}__plain"))
                copies.append(_create(plain, table(at)))
                drops.append(exp.Drop(tables=[table(at)], kind=kind))
                renames += [_create(table(at), plain), exp.Drop(tables=[plain], kind="TABLE")]
        DuckDBWriter(copy).transact([render(s, "duckdb") for s in (*copies, *drops, *renames)])

    def save(self, copy: Profile, copies: dict[Relation, Relation]) -> None:
        """Nothing to note: the file is saved with the folder."""

    def restore(self, copy: Profile) -> None:
        """Nothing to do: the file comes back with the folder."""

    def close(self, keep: bool) -> None:
        """Nothing to do: the file goes with the folder."""


def _share_of_memory() -> str:
    """A third of DuckDB's default, which is most of the machine's. Damage can multiply a join."""
    with closing(duckdb.connect()) as connection:
        [(default,)] = connection.execute("select current_setting('memory_limit')").fetchall()
    size, unit = default.split()
    return f"{float(size) / 3:.2f} {unit}"


def _create(target: exp.Table, source: exp.Table) -> exp.Create:
    return exp.Create(this=target.copy(), kind="TABLE", expression=exp.select("*").from_(source))
