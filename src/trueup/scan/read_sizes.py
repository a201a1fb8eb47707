"""Works out from metadata how many bytes the monitors of each asset will read.

It follows the queries of `trueup.measure` by the columns and days that each kind reads, and takes
the columns of a table to be of one width. The tests compare it with what a scan does read.
"""

from collections.abc import Iterator
from datetime import date
from statistics import median
from typing import NamedTuple

from sqlglot import exp

from trueup.core.assets import Partitions
from trueup.measure import census
from trueup.measure.lab import Lab
from trueup.measure.probe_queries import PROBE_DAYS
from trueup.measure.reconcile import RECONCILE_DAYS
from trueup.measure.versions import state_of
from trueup.sql.row_wise import is_row_wise
from trueup.sql.time import DAY

_VALUE = 8  # bytes
_SAMPLE = 10**9  # bytes
_WEEK = 7


class Reads(NamedTuple):
    first: float = 0
    loaded: float = 0  # after rows have come
    idle: float = 0  # when only the date has moved
    weekly: float = 0  # besides, once a week
    most: float = 0  # when the tables that are joined have changed too


class _ByDay(NamedTuple):
    table: str  # of which only the partitions that changed are read
    joined: frozenset[str]  # as long as these assets stay as they are


class ReadSizes:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._history = lab, lab.options.history_days
        self._tables: dict[str, set[str]] = {}
        for id, asset in lab.graph.assets.items():  # parents first
            inputs = (self._tables[parent] for parent in asset.parents)
            self._tables[id] = set().union(*inputs) if self._is_view(id) else {id}
        stored = [id for id in lab.catalog if not self._is_view(id)]
        sizes = {id: state.size for id in stored if (state := state_of(lab, id))}
        tells = any(sizes.values())  # where all are 0, none has been counted
        self.sizes = {id: size for id, size in sizes.items() if tells and size is not None}
        self.unsized = [id for id in stored if id not in self.sizes]
        least = census.LARGE * _VALUE
        large = [id for id, size in self.sizes.items() if size >= least * self._width(id)]
        listed = zip(large, lab.each(self._partitions_of, large), strict=True)
        self._partitions = {id: found for id, found in listed if found and found.sizes}
        self._days: dict[str, _ByDay | None] = {}
        for id in lab.graph.assets:
            self._days[id] = self._by_day(id)
        self.unpartitioned = [id for id in large if id not in self._partitions]

    def of(self, id: str) -> Reads:
        return Reads(*map(sum, zip(Reads(), *self._queries(id), strict=True)))

    def _queries(self, id: str) -> Iterator[Reads]:
        lab, asset, width = self._lab, self._lab.graph[id], self._width(id)
        is_read = asset.kind == "model" or lab.graph.children(id)
        if lab.settings(id).ignore or not (asset.is_table and is_read):
            return
        # The count by day, which also reads what a view filters and joins by, and the profile.
        own, days = self._tables[id], self._days[id]
        for columns in (3 if self._is_view(id) else 1, width):
            yield self._query(own, days, columns, self._history)
        if lab.is_root(id):  # its samples, and the figures by hour and by segment
            sample = sum(min(self.sizes.get(table, 0), _SAMPLE) for table in own)
            yield Reads(first=sample, weekly=sample)
            more = self._query(own, days, 4, self._history)
            yield Reads(more.first) if days else more
            return
        inputs = set().union(*(self._tables[parent] for parent in asset.parents))
        written, driven = lab.lineage[id].written if asset.sql else None, self._driven(id)
        for probe in written.find_all(exp.Join, exp.Where) if written else ():
            yield self._query(inputs, driven, 3 if isinstance(probe, exp.Join) else 2, PROBE_DAYS)
        if asset.holds_rows:  # beside what its SQL gives: counts, and if incremental all values
            given = driven if days and written and is_row_wise(written) else None
            stored = given and days and days._replace(joined=given.joined)
            yield self._query(own, stored, 1, RECONCILE_DAYS)
            yield self._query(inputs, given, 3, RECONCILE_DAYS)
            for tables, by in ((own, stored), (inputs, given)) if asset.is_incremental else ():
                yield self._query(tables, by, width, self._history)

    def _query(self, tables: set[str], by: _ByDay | None, columns: int, days: int) -> Reads:
        """Unless it is kept by day, it is asked anew when a table changes, and on each date."""
        window = {
            table: self._window(table, days, bool(by and by.table == table)) for table in tables
        }
        whole = sum(self._share(table, columns) * size for table, size in window.items())
        if by is None:
            return Reads(first=whole, loaded=whole, idle=whole, most=whole)
        window[by.table] = _a_day(self._partitions[by.table])
        day = sum(self._share(table, columns) * size for table, size in window.items())
        return Reads(first=whole, loaded=day, most=whole if by.joined else day)

    def _window(self, table: str, days: int, by_pseudo_column: bool) -> float:
        found = self._partitions.get(table)
        names = {column.name.lower() for column in self._lab.catalog.get(table, ())}
        if not (found and (by_pseudo_column or found.column.lower() in names)):
            return self.sizes.get(table, 0)
        if found.kind == "suffix":
            return sum(found.sizes[shard] for shard in sorted(found.sizes, key=str)[-days:])
        first = self._lab.today - days * DAY
        return sum(n for day, n in found.sizes.items() if not isinstance(day, date) or day >= first)

    def _by_day(self, id: str) -> _ByDay | None:
        asset = self._lab.graph[id]
        if self._is_view(id):
            written = self._lab.lineage[id].written if asset.sql else None
            return self._driven(id) if written and is_row_wise(written) else None
        is_rebuilt = asset.holds_rows and not asset.is_incremental
        return _ByDay(id, frozenset()) if id in self._partitions and not is_rebuilt else None

    def _driven(self, model: str) -> _ByDay | None:
        """For a model's inputs, of which the largest gives its rows their time."""
        parents = self._lab.graph[model].parents
        size = {id: sum(self.sizes.get(table, 0) for table in self._tables[id]) for id in parents}
        driver = max(parents, key=size.__getitem__, default=None)
        found = self._days.get(driver or "")
        return found and found._replace(
            joined=found.joined.union(id for id in parents if id != driver)
        )

    def _partitions_of(self, id: str) -> Partitions | None:
        relation = self._lab.graph[id].relation
        return self._lab.warehouse.partitions(relation) if relation else None

    def _is_view(self, id: str) -> bool:
        asset = self._lab.graph[id]
        return asset.kind == "model" and not (asset.holds_rows and id in self._lab.catalog)

    def _share(self, table: str, columns: int) -> float:
        return min(1, columns / self._width(table))

    def _width(self, id: str) -> int:
        known = self._lab.catalog.get(id)
        return len(known or (self._lab.lineage[id].outputs if self._lab.graph[id].sql else ())) or 1


def _a_day(partitions: Partitions) -> float:
    """The usual size of the newest."""
    newest = sorted([one for one in partitions.sizes if one], key=lambda one: f"{one}")[-_WEEK:]
    return median([partitions.sizes[one] for one in newest] or [sum(partitions.sizes.values())])
