"""BigQuery, whose TIMESTAMP is an instant and whose DATETIME is a plain timestamp."""

import re
from collections.abc import Sequence

from sqlglot import exp

from trueup.core.assets import Column, Relation
from trueup.sql.build import Node, col, fill, is_ours, lit, name
from trueup.sql.dialects.base import ROW, Dialect
from trueup.sql.dialects.calls import call
from trueup.sql.kinds import kind_of

_QUANTILES = 1000
_EXACT_UP_TO = 2000  # values in a quantile; more would cost memory for each group


def _at_time_zone(node: exp.AtTimeZone) -> Node:
    """Of two in a row, the inner says which zone a plain timestamp is in."""
    outer = node.parent.parent if isinstance(node.parent, exp.Paren) else node.parent
    function = "TIMESTAMP" if isinstance(outer, exp.AtTimeZone) else "DATETIME"
    return call(function, node.this.unnest(), node.args["zone"])


def _seconds(node: exp.TimeToUnix) -> Node:
    return fill("($m / 1000000)", m=call("UNIX_MICROS", call("TIMESTAMP", node.this, lit("UTC"))))


def _from_seconds(node: exp.UnixToTime) -> Node:
    return call("TIMESTAMP_MICROS", fill("cast($s * 1000000 as bigint)", s=node.this))


def _against_a_date(node: exp.Binary) -> Node:
    """A DATE cannot be compared with a TIMESTAMP. A string literal takes the column's own type."""
    bound = node.expression
    dated = isinstance(bound, exp.Cast) and bound.is_type("date") and bound.this.is_string
    if dated and is_ours(bound):
        node.set("expression", bound.this)
    return node


def _quantile(node: exp.PercentileCont) -> Node:
    """PERCENTILE_CONT is no aggregate here. A few values are sorted, and many are estimated."""
    value, share = fill("cast($v as double)", v=node.this), float(node.expression.name)
    count = exp.Count(this=value.copy())
    place = fill("$q * ($n - 1)", q=share, n=count)
    ordered = exp.Order(this=value.copy(), expressions=[exp.Ordered(this=value, nulls_first=True)])
    first = exp.ArrayAgg(this=exp.Limit(this=ordered, expression=lit(_EXACT_UP_TO)))
    low, high = (
        _element(exp.IgnoreNulls(this=first.copy()), fill(f"cast({to}($p) as bigint)", p=place))
        for to in ("floor", "ceil")
    )
    cuts = call("APPROX_QUANTILES", value.copy(), lit(_QUANTILES))
    return fill(
        "case when $n > $most then $estimate else $low + ($high - $low) * ($p - floor($p)) end",
        n=count,
        most=_EXACT_UP_TO,
        estimate=_element(cuts, lit(round(share * _QUANTILES))),
        low=low,
        high=high,
        p=place,
    )


def _element(array: Node, position: Node) -> Node:
    return exp.Bracket(this=array, expressions=[position], offset=0, safe=True)


def _replace(node: exp.RegexpReplace) -> Node:
    """REGEXP_REPLACE takes every match, so the pattern is made one that can match only once."""
    pattern, new = node.expression, node.args["replacement"]
    if not (node.args.get("modifiers") or re.fullmatch(r"\^[^|]*", pattern.name)):
        pattern = lit(f"^((?s:.*?))(?:{pattern.name})")
        if new.is_string:
            new = lit(r"\1" + re.sub(r"\\([1-8])", lambda n: f"\\{int(n[1]) + 1}", new.name))
        else:
            new = fill("$kept || $new", kept=r"\1", new=new)
    return call("REGEXP_REPLACE", node.this, pattern, new)


def _joined(node: exp.ConcatWs) -> Node:
    separator, *values = node.expressions
    return call("ARRAY_TO_STRING", exp.Array(expressions=values), separator)


def _count(node: exp.Count) -> Node:
    """DISTINCT takes no struct in an aggregate."""
    for row in list(node.find_all(exp.Tuple)):
        if isinstance(row.parent, exp.Distinct | exp.If):
            row.replace(call("TO_JSON_STRING", row.copy()))
    return node


class BigQuery(Dialect):
    bills_bytes = True
    rules = {
        exp.AtTimeZone: _at_time_zone,
        exp.TimeToUnix: _seconds,
        exp.UnixToTime: _from_seconds,
        exp.LT: _against_a_date,
        exp.GTE: _against_a_date,
        exp.PercentileCont: _quantile,
        exp.RegexpReplace: _replace,
        exp.ConcatWs: _joined,
        exp.Count: _count,
        exp.MD5: lambda node: call("TO_HEX", call("MD5", node.this)),
    }
    kinds = ((r"timestamp", "timestamptz"), (r"bignumeric", "number"))
    ignores_case = True
    plain_name = r"[A-Za-z_]\w*"
    star_replace = True
    first_copy = "qualify"
    hashes_whole_rows = True
    locks = True  # in effect: see the writer's transaction

    def groupable(self, value: Node, type_name: str, nested: bool) -> Node:
        """A FLOAT64 cannot be partitioned by either."""
        as_json = nested or type_name.lower().startswith("float")
        return call("TO_JSON_STRING", value) if as_json else value

    def value_hash(self, text: Node) -> Node:
        return fill("$h % 1000003", h=call("FARM_FINGERPRINT", text))

    def steady_text(self, value: Node, type_name: str) -> Node:
        """Arrays, structs, JSON and shapes cannot be cast to text, and bytes only if UTF-8."""
        if kind_of(type_name, self.name) == "other":
            return call("TO_JSON_STRING", value)
        return super().steady_text(value, type_name)

    def exact_text(self, column: Column) -> Node:
        return self.steady_text(col(column.name, ROW), column.type)

    def row_hash(self, columns: Sequence[Column]) -> Node:
        """A sum of INT64s would overflow."""
        hashed = call("FARM_FINGERPRINT", call("TO_JSON_STRING", exp.column(ROW)))
        return exp.cast(hashed, "numeric", dialect=self.name)

    def list_tables(self, near: Relation | None, skipped: Sequence[str]) -> Node | None:
        """One dataset's. A whole region's need a privilege on the project, and its name."""
        query = "select table_catalog, table_schema, table_name from $tables order by 3 limit 1000"
        return fill(query, tables=information_schema(near, "TABLES")) if near else None

    def list_columns(self, relation: Relation) -> Node:
        query = """select column_name, data_type from $columns
                   where table_name = $name order by ordinal_position"""
        return fill(query, columns=information_schema(relation, "COLUMNS"), name=relation.name)

    def current_role(self) -> Node:
        return exp.select(call("SESSION_USER"))


def information_schema(near: Relation, view: str) -> exp.Table:
    project = name(near.database) if near.database else None
    this = exp.Dot(this=exp.to_identifier("INFORMATION_SCHEMA"), expression=exp.to_identifier(view))
    return exp.Table(this=this, db=name(near.namespace), catalog=project)


DIALECT = BigQuery("bigquery")
