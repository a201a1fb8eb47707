"""A warehouse known only by dbt's catalog.json. It lists columns, and refuses every query."""

from collections.abc import Iterable
from typing import Any

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.metered import Limits, readable_type
from trueup.connectors.warehouses.registry import dialect_for
from trueup.connectors.warehouses.remote import RemoteWarehouse
from trueup.core.assets import Column, Relation
from trueup.core.errors import InputError, QueryError
from trueup.core.interfaces import Row


class RecordedWarehouse(RemoteWarehouse):
    def __init__(
        self, profile: Profile, catalog: dict[str, Any], name: str, note: str, why: Exception
    ) -> None:
        """`note` tells the user where the columns come from, and `why` that nothing is queried."""
        super().__init__(profile, Limits(1, 1))
        self.dialect = dialect_for(profile.adapter)
        self.identity = f"{profile.adapter}:{profile.name}/{profile.target}"
        self.note, self._why = note, why
        self.tables: dict[tuple[str, ...], tuple[Column, ...]] = {}
        try:
            for table in (catalog.get("nodes", {}) | catalog.get("sources", {})).values():
                at = table["metadata"]
                columns = sorted(table["columns"].values(), key=lambda column: column["index"])
                self.tables[_key(at.get("database"), at["schema"], at["name"])] = tuple(
                    Column(name=one["name"], type=readable_type(one["type"], self.dialect))
                    for one in columns
                )
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"{name} is not a dbt catalog. Run `dbt docs generate`.") from None

    def catalog(self, relations: Iterable[Relation]) -> dict[Relation, tuple[Column, ...]]:
        """Where an engine has no databases, only one of the two artifacts may name one."""
        found = {}
        for at in relations:
            keys = (_key(database, at.namespace, at.name) for database in (at.database, None))
            if columns := next(filter(None, map(self.tables.get, keys)), None):
                found[at] = columns
        return found

    def _rows(self, sql: str, seconds: float) -> list[Row]:
        raise QueryError(str(self._why))

    def _describe(self, sql: str, seconds: float) -> tuple[Column, ...]:
        raise QueryError(str(self._why))

    def close(self) -> None:
        pass


def _key(*parts: str | None) -> tuple[str, ...]:
    return tuple((part or "").lower() for part in parts)
