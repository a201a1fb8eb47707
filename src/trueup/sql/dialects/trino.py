"""Trino, with tables in Iceberg where rows are replaced."""

import re
from collections.abc import Sequence

from sqlglot import exp

from trueup.core.assets import Column, Relation
from trueup.sql.build import Node, col, fill, lit, name
from trueup.sql.dialects.base import ROW, Dialect
from trueup.sql.dialects.calls import at_version, call, replaces_all
from trueup.sql.dialects.replacing import Replacement, merged
from trueup.sql.kinds import kind_of

_EXACT_UP_TO = 2000  # values in a quantile; more would cost memory for each group
_NOT_IN_JSON = r"(with time zone|\btime\(\d+\)|varbinary|uuid|ipaddress)[,)]"
_TYPES = exp.DataType.Type


def _cast(cast: exp.Cast) -> Node:
    """A bare TIMESTAMP has milliseconds only, and text with a T before the time is refused."""
    if cast.to.is_type(_TYPES.TIMESTAMP, _TYPES.TIMESTAMPNTZ, _TYPES.TIMESTAMPTZ):
        cast.to.set("expressions", [exp.DataTypeParam(this=lit(6))])
        if isinstance(cast, exp.TryCast):
            cast.set("this", call("regexp_replace", cast.this, lit("^(.{10})T"), lit("$1 ")))
    return cast


def _timestamp(value: Node) -> Node:
    return exp.Cast(this=value, to=exp.DataType.build("timestamp(6)", dialect="trino"))


def _at_time_zone(node: exp.AtTimeZone) -> Node:
    """Of two in a row the first gives a wall clock its zone. Any other reads a zone's clock."""
    outer = node.parent.parent if isinstance(node.parent, exp.Paren) else node.parent
    if isinstance(outer, exp.AtTimeZone):
        return call("with_timezone", node.this, node.args["zone"])
    return _timestamp(call("at_timezone", node.this, node.args["zone"]))


def _epoch(node: exp.TimeToUnix) -> Node:
    return call("to_unixtime", call("with_timezone", _timestamp(node.this), lit("UTC")))


def _quantile(node: exp.PercentileCont) -> Node:
    """Trino has only an estimate, which is coarse for few values. So those are sorted instead."""
    value, share = exp.cast(node.this, "double"), exp.cast(node.expression, "double")
    count = exp.Count(this=value.copy())
    place = fill("$q * ($n - 1)", q=share, n=count)
    low, high = (
        call(
            "element_at",
            call("min", value.copy(), lit(_EXACT_UP_TO)),
            fill(f"cast({rounded}($p) as bigint) + 1", p=place),
        )
        for rounded in ("floor", "ceil")
    )
    return fill(
        """case when $n > $most then $estimate
                when $n > 0 then $low + ($high - $low) * ($p - floor($p)) end""",
        n=count,
        most=_EXACT_UP_TO,
        estimate=call("approx_percentile", value, share),
        low=low,
        high=high,
        p=place,
    )


def _regexp_replace(node: exp.RegexpReplace) -> Node:
    """Trino replaces every match, so one that should stop at the first takes the rest with it."""
    pattern, new = node.expression.name, node.args["replacement"]
    if new.is_string:
        new = lit(re.sub(r"\\(\d)", r"$\1", new.name.replace("$", r"\$")))
    if not replaces_all(node):
        new = call("concat", new, lit(f"${re.compile(pattern).groups + 1}"))
        pattern = f"(?:{pattern})((?s:.*))"
    return call("regexp_replace", node.this, lit(pattern), new)


def _md5(node: exp.MD5) -> Node:
    return call("lower", call("to_hex", call("md5", call("to_utf8", node.this))))


def _divide(node: exp.Div) -> Node:
    """A quotient of decimals would keep only as many places as they have."""
    return exp.Div(this=exp.cast(node.this.unnest(), "double"), expression=node.expression)


class Trino(Dialect):
    ignores_case = True
    reads_text_as_time = False
    plain_name = r"[A-Za-z_]\w*"
    kinds = ((r"row\(", "other"),)
    rules = {
        exp.Cast: _cast,
        exp.TryCast: _cast,
        exp.AtTimeZone: _at_time_zone,
        exp.TimeToUnix: _epoch,
        exp.PercentileCont: _quantile,
        exp.RegexpReplace: _regexp_replace,
        exp.Div: _divide,
        exp.MD5: _md5,
        exp.Avg: lambda node: exp.Avg(this=exp.cast(node.this, "double")),
    }

    def value_hash(self, text: Node) -> Node:
        bits = call("from_big_endian_64", call("xxhash64", call("to_utf8", text)))
        return fill("$bits % 1000003", bits=bits)

    def text_hash(self, text: Node) -> Node:
        bits = call("from_big_endian_64", call("xxhash64", call("to_utf8", text)))
        return exp.cast(bits, "decimal(38, 0)")

    def groupable(self, value: Node, type_name: str, nested: bool) -> Node:
        """Arrays and rows can be compared, and cannot be cast to text."""
        return value

    def steady_text(self, value: Node, type_name: str) -> Node:
        """A time's text shows its precision and its zone, which a table need not keep."""
        kind = kind_of(type_name, self.name)
        if kind == "timestamptz":
            value = call("at_timezone", value, lit("UTC"))
        return super().steady_text(_timestamp(value) if "timestamp" in kind else value, type_name)

    def exact_text(self, column: Column) -> Node:
        value = col(column.name, ROW)
        if column.type == "varbinary":
            return call("to_hex", value)
        if column.type.startswith(("json", "array", "map", "row")):
            if re.search(_NOT_IN_JSON, column.type):  # Trino 434 refuses to print these too
                return call("format", lit("%s"), value)
            return call("json_format", exp.cast(value, "json"))
        return self.steady_text(value, column.type)

    def text_forms(self) -> Node:
        return exp.select(call("current_timezone"))

    def list_tables(self, near: Relation | None, skipped: Sequence[str]) -> Node | None:
        query = super().list_tables(near, skipped)
        return query and _in_catalog(query, near)

    def list_columns(self, relation: Relation) -> Node:
        """With bare columns, or Trino would load every table of the catalog."""
        query = """select column_name, data_type from information_schema.columns
                   where table_schema = $schema and table_name = $name order by ordinal_position"""
        filled = fill(query, schema=relation.namespace.lower(), name=relation.name.lower())
        return _in_catalog(filled, relation)

    def at_snapshot(self, relation: Relation, snapshot: str) -> exp.Table:
        return at_version(relation, snapshot)

    def replace(self, change: Replacement) -> list[Node]:
        return merged(change)


def _in_catalog(query: Node, near: Relation | None) -> Node:
    if near and near.database:
        query.args["from_"].this.set("catalog", name(near.database))
    return query


DIALECT = Trino("trino")
