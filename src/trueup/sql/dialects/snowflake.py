"""Snowflake, which stores a name in upper case unless it is quoted."""

from collections.abc import Sequence

from sqlglot import exp

from trueup.core.assets import Column, Relation
from trueup.sql.build import Node, col, fill, lit, name, table
from trueup.sql.dialects.base import ROW, Dialect
from trueup.sql.dialects.calls import call
from trueup.sql.dialects.replacing import Replacement, merged

# Those that DuckDB does not reserve too.
_RESERVED = (
    "ACCOUNT|ALTER|BETWEEN|BY|CONNECT|CONNECTION|CURRENT|DATABASE|DELETE|DROP|EXISTS|FOLLOWING"
    "|INCREMENT|INSERT|ISSUE|MINUS|OF|ORGANIZATION|QUALIFY|REGEXP|REVOKE|RLIKE|ROWS?|SAMPLE|SCHEMA"
    "|SET|START|TRIGGER|UPDATE|VALUES|VIEW|WHENEVER"
)


def _at_time_zone(node: exp.AtTimeZone) -> Node:
    """Of two in a row, the inner says which zone a plain timestamp is in."""
    outer = node.parent.parent if isinstance(node.parent, exp.Paren) else node.parent
    if isinstance(outer, exp.AtTimeZone):
        return node
    value, zone = node.this.unnest(), node.args["zone"]
    if isinstance(value, exp.AtTimeZone):
        return call("CONVERT_TIMEZONE", value.args["zone"], zone, value.this)
    return fill("cast($v as timestamp)", v=call("CONVERT_TIMEZONE", zone, value))


def _seconds(node: exp.TimeToUnix) -> Node:
    moment = fill("cast($v as timestamp)", v=node.this)  # it may be a date
    micros = call("DATE_PART", exp.var("EPOCH_MICROSECOND"), moment)
    return fill("(cast($m as double) / 1000000)", m=micros)


def _from_seconds(node: exp.UnixToTime) -> Node:
    micros = fill("cast($s * 1000000 as bigint)", s=node.this)
    return call("TO_TIMESTAMP_LTZ", micros, lit(6))


def _type(node: exp.DataType) -> Node:
    """What a bare TIMESTAMP means is up to the account."""
    return exp.DataType.build("timestampntz") if node.is_type("timestamp") else node


def _try_cast(node: exp.TryCast) -> Node:
    """It takes text only. Unless told that it has text, sqlglot writes a cast that can fail."""
    return exp.TryCast(this=fill("cast($v as text)", v=node.this), to=node.to, requires_string=True)


def _matches(node: exp.RegexpLike) -> Node:
    """REGEXP_LIKE must match the whole value."""
    return fill("($n > 0)", n=call("REGEXP_COUNT", node.this, node.expression))


def _replace(node: exp.RegexpReplace) -> Node:
    first_only = () if node.args.get("modifiers") else (lit(1), lit(1))
    parts = (node.this, node.expression, node.args["replacement"])
    return call("REGEXP_REPLACE", *parts, *first_only)


def _joined(node: exp.ConcatWs) -> Node:
    """CONCAT_WS gives null if any value is null."""
    separator, *values = node.expressions
    return call("ARRAY_TO_STRING", call("ARRAY_CONSTRUCT_COMPACT", *values), separator)


def _count(node: exp.Count) -> Node:
    """COUNT(DISTINCT a, b) would skip each row with a null."""
    for row in list(node.find_all(exp.Tuple)):
        if isinstance(row.parent, exp.Distinct | exp.If):
            row.replace(call("HASH", *row.expressions))
    return node


class Snowflake(Dialect):
    rules = {
        exp.Identifier: lambda node: name(node.name),  # so that `t` is the `"t"` of `col`
        exp.AtTimeZone: _at_time_zone,
        exp.TimeToUnix: _seconds,
        exp.UnixToTime: _from_seconds,
        exp.DataType: _type,
        exp.TryCast: _try_cast,
        exp.RegexpLike: _matches,
        exp.RegexpReplace: _replace,
        exp.ConcatWs: _joined,
        exp.Count: _count,
    }
    kinds = (
        (r"number\(\d+, ?0\)", "integer"),
        (r"number|decfloat", "number"),
        (r"timestamp_?l?tz", "timestamptz"),
    )
    plain_name = rf"(?!(?:{_RESERVED})$)[A-Z_][A-Z0-9_]*"
    star_replace = True
    first_copy = "qualify"

    def unquoted(self, name: str) -> str:
        return name.upper()

    def value_hash(self, text: Node) -> Node:
        return fill("case when $v is not null then $h % 1000003 end", v=text, h=call("HASH", text))

    def exact_text(self, column: Column) -> Node:
        value: Node = col(column.name, ROW)
        type_name = column.type.lower()
        if type_name.startswith("timestamp"):  # its text stops at milliseconds by default
            value = call("DATE_PART", exp.var("EPOCH_MICROSECOND"), value)
        elif type_name.startswith(("array", "map", "object")):  # a typed one has no text
            value = call("TO_JSON", exp.cast(value, "variant"))
        elif type_name.startswith("geo"):
            value = call("ST_ASWKT", value)
        return fill("cast($v as text)", v=value)

    def row_hash(self, columns: Sequence[Column]) -> Node:
        """Of the values themselves, since their text depends on the session's formats."""
        return call("HASH", *(col(column.name, ROW) for column in columns))

    def list_tables(self, near: Relation | None, skipped: Sequence[str]) -> Node:
        query = """select TABLE_CATALOG, TABLE_SCHEMA, TABLE_NAME from $tables
                   where lower(TABLE_SCHEMA) not in ($skipped) order by 2, 3 limit 1000"""
        tables = information_schema(near.database if near else None, "TABLES")
        return fill(query, tables=tables, skipped=[lit(schema) for schema in skipped])

    def list_columns(self, relation: Relation) -> Node:
        query = """select COLUMN_NAME, DATA_TYPE from $columns
                   where TABLE_SCHEMA = $schema and TABLE_NAME = $name order by ORDINAL_POSITION"""
        columns = information_schema(relation.database, "COLUMNS")
        return fill(query, columns=columns, schema=relation.namespace, name=relation.name)

    def current_role(self) -> Node:
        return exp.select(call("CURRENT_ROLE"))

    def find_schema(self, of: Relation) -> Node:
        schemas = information_schema(of.database, "SCHEMATA")
        return fill("select 1 from $s where SCHEMA_NAME = $name", s=schemas, name=of.namespace)

    def let_read(self, relation: Relation, role: str) -> list[Node]:
        schema = exp.Table(this=name(relation.namespace), db=table(relation).args["catalog"])
        return [
            exp.Grant(
                privileges=[exp.GrantPrivilege(this=exp.var(privilege))],
                kind=kind,
                securable=on,
                principals=[exp.GrantPrincipal(this=name(role), kind="ROLE")],
            )
            for privilege, kind, on in (
                ("USAGE", "SCHEMA", schema),
                ("SELECT", "TABLE", table(relation)),
            )
        ]

    def replace(self, change: Replacement) -> list[Node]:
        """Making or dropping a table to stage the rows in would commit."""
        return merged(change)


def information_schema(database: str | None, view: str) -> exp.Table:
    return table(Relation(database=database, namespace="INFORMATION_SCHEMA", name=view))


DIALECT = Snowflake("snowflake")
