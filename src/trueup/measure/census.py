"""Counts a table's rows by day, and marks each day so that a change to it shows, at any age.

A day's mark comes from the engine's list of partitions, from the input that a view passes on row by
row, or else from a checksum of its rows.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import partial

from dateutil.relativedelta import relativedelta
from sqlglot import exp

from trueup.core.assets import Partition, Partitions
from trueup.core.errors import QueryError
from trueup.core.interfaces import Row
from trueup.graph.trees import ref
from trueup.measure.day_marks import Marks, among, partition_of, rows_by_day
from trueup.measure.kept import kept, kept_by_day, kept_rows
from trueup.measure.lab import Lab
from trueup.measure.versions import joined, version_of
from trueup.sql.build import Node, col, fill, lit, name
from trueup.sql.dialects import dialect_named
from trueup.sql.dialects.base import ROW
from trueup.sql.time import DAY, FIRST_REAL_DAY, TimeColumn

LARGE = 100_000  # rows; a smaller table is read whole sooner than in several queries
WORTH_MARKING = 5_000  # rows


@dataclass(frozen=True)
class Census:
    large: bool  # so only its history was read: `first` is within that, and a view's `rows` too
    rows: int
    undated: int  # rows without an event time
    strays: int  # rows whose event time is a placeholder, or cannot be read
    ends: tuple[datetime | None, ...]  # the first and last event, then load
    marks: Marks | None


def census_of(
    lab: Lab,
    asset_id: str,
    event: TimeColumn | None,
    load: TimeColumn | None,
    about: int,
    inherited: Marks | None,
) -> Census:
    """`about` is its rows as far as known: those of a sample, or of its largest source."""
    asset, engine, rows = lab.graph[asset_id], dialect_named(lab.dialect), None
    if event and engine.counts_cheaply and (lab.is_root(asset_id) or asset.holds_rows):
        query = fill("select count(*) from $t", t=ref(asset_id))
        about = rows = kept_rows(lab, f"{asset_id} count", query)[0][0]
    counting = _Counting(lab, asset_id, event, load, about, inherited)
    large = bool(event and engine.counts_cheaply and about >= LARGE)
    days, marks = counting.days(large)
    if large and not any(day[4] for day in days):
        large = False  # its history is empty, so all of it is read
        days, marks = counting.days(large)
    counted, dated = (sum(day[at] for day in days) for at in (1, 2))
    strays = sum(day[2] for day in days if day[0] is None) if event else 0
    columns = ([day[at] for day in days if day[at]] for at in range(3, 7))
    ends = (pick(found, default=None) for pick, found in zip((min, max) * 2, columns, strict=True))
    utc = tuple(end and end.replace(tzinfo=UTC) for end in ends)
    return Census(large, counted if rows is None else rows, counted - dated, strays, utc, marks)


@dataclass(frozen=True)
class _Counting:
    """Its rows are a day, its rows, those with an event time, and the ends of both clocks."""

    lab: Lab
    asset_id: str
    event: TimeColumn | None
    load: TimeColumn | None
    about: int
    inherited: Marks | None

    def days(self, large: bool) -> tuple[list[Row], Marks | None]:
        lab, event, engine = self.lab, self.event, dialect_named(self.lab.dialect)
        slot = f"{self.asset_id} census"
        within: Node = exp.true()
        since = lab.first_day if large else date.min
        if event and large:
            within = fill("$a or $e is null", a=event.from_day(lab.first_day), e=event.node)
        if event and lab.options.cache and not lab.world.overrides:
            if self.inherited:
                marks = replace(self.inherited, since=max(since, self.inherited.since))
                span = (FIRST_REAL_DAY, _horizon(lab))
                return rows_by_day(lab, slot, marks, event, span, self._query), marks
            if large and (partitions := self._partitions()):
                return self._of_partitions(event, partitions)
            if not engine.bills_bytes and self.about >= (
                LARGE if engine.counts_cheaply else WORTH_MARKING
            ):
                try:
                    days = kept_rows(lab, slot, self._query(within, self._checksum()))
                except QueryError:
                    pass  # a type that cannot be hashed. Any other fault fails below too
                else:
                    return days, Marks({day[0]: f"{day[1]} {day[7]}" for day in days}, since)
        return kept_rows(lab, slot, self._query(within)), None

    def _of_partitions(self, event: TimeColumn, every: Partitions) -> tuple[list[Row], Marks]:
        lab, wanted = self.lab, every.marks
        if every.column.lower() == event.name.lower():
            first = lab.first_day - DAY
            wanted = {p: m for p, m in wanted.items() if not isinstance(p, date) or p >= first}

        def measure(changed: Collection[Partition] | None) -> list[Row]:
            query = self._query(among(every, changed or wanted), partition=partition_of(every))
            return [(row[7], *row[:7]) for row in lab.world.rows(query)]

        form = self._form() + every.column
        rows = kept_by_day(lab, f"{self.asset_id} census", form, wanted, measure)
        rows = [row for row in rows if row[1] is None or row[1] >= lab.first_day]
        holding = defaultdict[Partition, list[Partition]](list)
        for partition, day, *_ in sorted(rows, key=lambda row: str(row[0])):
            holding[day].append(partition)
        # A partition that came after the list was read has no mark, and is measured again later.
        days = {day: str([(p, wanted.get(p)) for p in held]) for day, held in holding.items()}
        return [row[1:] for row in rows], Marks(
            days, lab.first_day, self.asset_id, every, dict(holding)
        )

    def _partitions(self) -> Partitions | None:
        lab, relation = self.lab, self.lab.graph[self.asset_id].relation
        if relation is None or self.asset_id in lab.world.live:
            return None
        version, slot = version_of(lab, self.asset_id), f"{self.asset_id} partitions"
        found: Row = kept(
            lab, slot, version, lambda: tuple(lab.warehouse.partitions(relation) or ())
        )
        return Partitions(*found) if found else None

    def _form(self) -> str:
        """Without the bound of real times, which moves each month and is beyond any day here."""
        columns = [(column.name, column.type) for column in self.lab.columns(self.asset_id)]
        return joined(repr((self.event, self.load, columns))) or ""

    def _checksum(self) -> Node:
        engine, columns = dialect_named(self.lab.dialect), self.lab.columns(self.asset_id)
        hashed = engine.quick_hash([col(column) for column in self.lab.kinds(self.asset_id)])
        return fill("sum($h)", h=hashed or engine.row_hash(columns))

    def _query(
        self, within: Node, checksum: Node | None = None, partition: Node | None = None
    ) -> Node:
        """Times are turned into UTC after they are gathered, and not row by row."""
        event, load, real = self.event, self.load, partial(real_times, self.lab)
        day = fill("cast(null as date)")
        if event:
            day = exp.Case().when(real(event), event.day(), copy=False)
            if load:
                undated = fill("$e is null and $ok", e=event.node, ok=real(load))
                day.when(undated, load.day(), copy=False)
        dated = fill("count($e)", e=event.node if event else lit(1))
        inner = {"period": day, "counted": fill("count(*)"), "dated": dated}
        outer: list[Node] = [col(alias) for alias in inner]
        for clock, role in ((event, "event"), (load, "load")):
            for end in ("min", "max"):
                if clock is None:
                    outer.append(lit(None))
                    continue
                alias, is_text = f"{end}_{role}", clock.kind == "text"
                value = clock.utc() if is_text else clock.node
                inner[alias] = fill(f"{end}(case when $ok then $v end)", ok=real(clock), v=value)
                outer.append(col(alias) if is_text else replace(clock, name=alias).utc())
        if more := checksum or partition:
            inner["more"] = more
            outer.append(col("more"))
        return fill(
            f"select $outer from (select $inner from $t as {ROW} where $within "
            f"group by 1{f', {len(inner)}' if partition else ''}) as days",
            outer=outer,
            inner=[exp.Alias(this=value, alias=name(alias)) for alias, value in inner.items()],
            t=ref(self.asset_id),
            within=within,
        )


def real_times(lab: Lab, clock: TimeColumn) -> Node:
    """Placeholder dates such as 1970 or 9999 say nothing about when a table was last written."""
    return clock.from_day(FIRST_REAL_DAY, _horizon(lab))


def _horizon(lab: Lab) -> date:
    """It moves once a month, so that the query and its kept answer last."""
    return lab.today + relativedelta(months=13, day=1)
