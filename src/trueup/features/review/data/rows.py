"""Counts the differences between two queries inside the warehouse, so that no row leaves it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from trueup.core.assets import Column
from trueup.core.interfaces import Row, Warehouse
from trueup.measure.world import World
from trueup.sql.build import Node, any_of, col, count_if, fill, lit, name, render
from trueup.sql.dialects import dialect_named
from trueup.sql.dialects.base import ROW, Dialect
from trueup.sql.kinds import NUMERIC, TEMPORAL, Kind, fold, kind_of

_DOUBLE, _SINGLE = 1e-9, 1e-5  # how far the order of adding can move a sum of floats


@dataclass(frozen=True)
class Side:
    """One version of a model's rows."""

    warehouse: Warehouse
    sql: str
    columns: dict[str, Column]  # by the names that lineage uses

    @classmethod
    def of(cls, world: World, rows: Node) -> "Side":
        sql = world.sql(fill("select * from $rows as t", rows=rows))
        described = world.warehouse.describe(sql)
        return cls(
            world.warehouse, sql, {fold(c.name, world.warehouse.dialect): c for c in described}
        )

    @property
    def dialect(self) -> Dialect:
        return dialect_named(self.warehouse.dialect)

    @property
    def rows(self) -> Node:
        return exp.Table(this=exp.Var(this=f"(\n{self.sql}\n)"))

    def ask(self, query: Node) -> list[Row]:
        return self.warehouse.rows(render(query, self.warehouse.dialect, spare=True))

    def aggregate(self, measures: Sequence[Node]) -> Row:
        return self.ask(_select(aliased(measures), self.rows))[0]

    def kind(self, column: str) -> Kind:
        return kind_of(self.columns[column].type, self.warehouse.dialect)

    def is_float(self, column: str) -> bool:
        is_named_so = re.match("double|float|real", self.columns[column].type.lower())
        return bool(is_named_so) and self.kind(column) == "number"

    def text(self, column: str) -> Node:
        return self.dialect.compared_text(self.columns[column])


class Checksums(NamedTuple):
    """Equal ones mean equal rows. Unequal ones may come from a float's last digits."""

    rows: int
    whole: int
    columns: dict[str, int]


@dataclass(frozen=True)
class Counts:
    added: int = 0
    removed: int = 0
    changed: int = 0
    columns: dict[str, int] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed)


def aliased(values: Sequence[Node], prefix: str = "m") -> list[Node]:
    return [exp.Alias(this=one, alias=name(f"{prefix}{at}")) for at, one in enumerate(values)]


def _select(values: Sequence[Node], rows: Node) -> Node:
    return fill(f"select $values from $rows as {ROW}", values=values, rows=rows)


def checksums(side: Side, columns: Sequence[str]) -> Checksums:
    """Over the columns' texts, so that neither their order in the model nor their types count."""
    texts = aliased([side.text(column) for column in columns] or [lit("")], "c")
    slots = [Column(name=text.alias, type="text") for text in texts]
    each = (side.dialect.value_hash(col(slot.name)) for slot in slots[: len(columns)])
    hashes = [fill("sum($h)", h=one) for one in (side.dialect.row_hash(slots), *each)]
    query = _select(aliased([fill("count(*)"), *hashes]), _select(texts, side.rows))
    rows, total, *sums = (int(value or 0) for value in side.ask(query)[0])
    return Checksums(rows, total, dict(zip(columns, sums, strict=True)))


def count_differences(old: Side, new: Side, columns: Sequence[str], key: Collection[str]) -> Counts:
    """Equal rows cancel out, and the rest are paired by their key, which may repeat or be null."""
    numbers = {c for c in columns if old.kind(c) in NUMERIC and new.kind(c) in NUMERIC}
    slots = {column: col(f"c{at}") for at, column in enumerate(columns)}
    others = [column for column in columns if column not in key]

    def value(side: Side, column: str) -> Node:
        kinds = {old.kind(column), new.kind(column)}
        if len(kinds) > 1 and "date" in kinds and kinds <= set(TEMPORAL):  # a day is its midnight
            return fill("cast($v as timestamp)", v=col(column))
        if column not in numbers:
            return side.text(column)
        if side.kind(column) == "integer" and (old.is_float(column) or new.is_float(column)):
            return _beside_floats(col(column))
        return col(column)

    def values(side: Side) -> list[Node]:
        return aliased([value(side, column) for column in columns], "c")

    def groupable(column: str) -> Node:
        """The union of a float and any other number is a float."""
        side = old if old.is_float(column) else new
        type_name = side.columns[column].type if column in numbers else "text"
        return side.dialect.groupable(slots[column].copy(), type_name, False)

    def partition(names: Collection[str]) -> list[Node]:
        return [col("side"), *map(groupable, names)]

    unmatched = fill(
        f"""select min("side") as "side", $all from (
               select u.*, row_number() over (partition by $same order by "side") as "nth" from (
                   select 0 as "side", $was from $old as {ROW}
                   union all select 1 as "side", $now from $new as {ROW}) as u) as c
           group by $all, "nth" having count(*) = 1""",
        all=list(slots.values()),
        same=partition(columns),
        was=values(old),
        now=values(new),
        old=old.rows,
        new=new.rows,
    )
    halves = [
        aliased(
            [fill('max(case when "side" = $n then $v end)', n=n, v=slots[c]) for c in others], p
        )
        for n, p in enumerate("ab")
    ]
    order = exp.Order(
        expressions=[exp.Ordered(this=slots[c].copy()) for c in others] or [col("side")]
    )
    paired = fill(
        """select min("side") as "low", max("side") as "high", $halves
           from (select r.*, $place as "place" from $unmatched as r) as p group by $by""",
        halves=[*halves[0], *halves[1]],
        place=exp.Window(this=exp.RowNumber(), partition_by=partition(key), order=order),
        unmatched=unmatched,
        by=[*(slots[c] for c in key), col("place")],
    )
    tests = [
        _differs(col(f"a{at}"), col(f"b{at}"), _tolerance(old, new, c) if c in numbers else 0)
        for at, c in enumerate(others)
    ]
    measures = [
        count_if(fill('"low" = 1')),
        count_if(fill('"high" = 0')),
        *(count_if(fill('"low" < "high" and ($t)', t=test)) for test in (any_of(tests), *tests)),
    ]
    [row] = new.ask(fill("select $m from $paired as d", m=aliased(measures), paired=paired))
    added, removed, changed, *each = map(int, row)
    differing = sorted(zip(others, each, strict=True), key=lambda one: -one[1])
    return Counts(added, removed, changed, {column: n for column, n in differing if n})


def _beside_floats(integer: Node) -> Node:
    """A union would round it. One that no double can hold becomes a fraction, and so differs."""
    template = """case when cast($v as double) - cast($v - $v % 2048 as double) = $v % 2048
        then cast($v as double) else cast($v % 2048 as double) + 0.123 end"""
    return fill(template, v=integer)


def _tolerance(old: Side, new: Side, column: str) -> float:
    floats = [side.columns[column].type.lower() for side in (old, new) if side.is_float(column)]
    if not floats or "integer" in (old.kind(column), new.kind(column)):
        return 0
    return _SINGLE if {"real", "float"}.intersection(floats) else _DOUBLE


def _differs(a: Node, b: Node, tolerance: float) -> Node:
    """On Trino and BigQuery, NaN is the value that does not equal itself."""
    near = """when $a <> $a and $b <> $b then 0
        when abs($a - $b) < $least + $share * least(abs($a), abs($b)) then 0"""
    template = f"""case when $a = $b or ($a is null and $b is null) then 0
        when $a is null or $b is null then 1 {near * bool(tolerance)} else 1 end = 1"""
    return fill(template, a=a, b=b, least=_DOUBLE, share=tolerance)
