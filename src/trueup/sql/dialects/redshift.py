"""Amazon Redshift: PostgreSQL's syntax, with fewer functions and no row or array values."""

import re
from collections import defaultdict
from collections.abc import Sequence

from sqlglot import exp

from trueup.core.assets import Column, Relation
from trueup.sql.build import Node, col, fill, is_ours, lit, name, table
from trueup.sql.dialects.base import ROW, Dialect
from trueup.sql.dialects.calls import call, replaces_all
from trueup.sql.dialects.postgres import CASTABLE_TIME, Postgres

_LEAP_YEAR = "([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)"
_REAL_DAY = (
    f"^([0-9]{{4}}-((0[13578]|1[02])-|(0[469]|11)-([012]|30)|02-([01]|2[0-8]))|{_LEAP_YEAR}-02-29)"
)
# Types that cannot be cast to text, or lose their contents that way.
_AS_TEXT = (
    ("bool", "case when $v then 'true' when not $v then 'false' end"),
    ("super", "json_serialize($v)"),
    ("varbyte|varbinary|binary varying", "from_varbyte($v, 'hex')"),
    ("geo", "st_asewkt($v)"),
)


def _double(value: Node) -> Node:
    return fill("cast($v as double)", v=value)


def _of_doubles(node: exp.Avg | exp.Ln | exp.Div) -> Node:
    """An average or a quotient keeps few of a decimal's places, and LN takes no decimal."""
    if not (isinstance(node.this, exp.Cast) and node.this.is_type("double")):
        node.set("this", _double(node.this))
    return node


def _try_cast(node: exp.TryCast) -> Node:
    """Patterns keep from the cast whatever would fail it, leap days included."""
    if not node.to.is_type("timestamp", "timestampntz", "timestamptz"):
        return node
    template = "case when regexp_matches($t, $form) and regexp_matches($t, $day) then $t end"
    return exp.Cast(this=fill(template, t=node.this, form=CASTABLE_TIME, day=_REAL_DAY), to=node.to)


def _seconds(node: exp.TimeToUnix) -> Node:
    """EXTRACT gives whole seconds, in 32 bits."""
    times = (fill("cast($v as timestamp)", v=one) for one in ("1970-01-01", node.this))
    return fill("($m / 1000000)", m=_double(call("DATEDIFF", exp.var("MICROSECOND"), *times)))


def _from_seconds(node: exp.UnixToTime) -> Node:
    template = "((timestamp '1970-01-01' + $s * interval 1 second) at time zone 'UTC')"
    return fill(template, s=node.this)


def _replace(node: exp.RegexpReplace) -> Node:
    """Every match is replaced, so one that should stop at the first takes the rest with it."""
    pattern, new = node.expression, node.args["replacement"]
    if not replaces_all(node):
        if new.is_string:
            new = lit(re.sub(r"\\(\d)", lambda group: f"\\{int(group[1]) + 1}", new.name))
        new = fill("$new || $rest", new=new, rest=f"\\{re.compile(pattern.name).groups + 2}")
        pattern = lit(f"({pattern.name})(.*)")
    return call("REGEXP_REPLACE", node.this, pattern, new)


def _concatenated(texts: Sequence[Node]) -> Node:
    """CONCAT takes two values. Halving keeps the tree of a wide row shallow."""
    if len(texts) == 1:
        return texts[0]
    half = len(texts) // 2
    return fill("$a || $b", a=_concatenated(texts[:half]), b=_concatenated(texts[half:]))


def _joined(node: exp.ConcatWs) -> Node:
    """There is no CONCAT_WS, and `||` gives null if any value is null."""
    separator, *values = node.expressions
    parts = [fill("coalesce($s || cast($v as text), '')", s=separator, v=one) for one in values]
    return call("SUBSTRING", _concatenated(parts), lit(len(separator.name) + 1))


def _row_key(values: Sequence[Node]) -> Node:
    """64 bits that stand for a row of values, and are never null."""
    if len(values) == 1:
        return fill("coalesce($h, 0)", h=call("FNV_HASH", values[0].copy()))
    half = len(values) // 2
    # The seed is hashed again. Otherwise it would only be XORed with the first byte.
    return call("FNV_HASH", _row_key(values[half:]), call("FNV_HASH", _row_key(values[:half])))


def _count(node: exp.Count) -> Node:
    for row in list(node.find_all(exp.Tuple)):
        if isinstance(row.parent, exp.Distinct | exp.If):
            row.replace(_row_key(row.expressions))
    return node


def _same(node: exp.NullSafeEQ | exp.NullSafeNEQ) -> Node:
    same = fill("coalesce($a = $b, $a is null and $b is null)", a=node.this, b=node.expression)
    return same if isinstance(node, exp.NullSafeEQ) else fill("(not $same)", same=same)


def _groups(select: exp.Select) -> list[Node]:
    """What it groups by, with each position and alias spelt out."""
    aliases = {one.alias: one.this for one in select.selects if isinstance(one, exp.Alias)}
    found = []
    for key in select.args["group"].expressions if select.args.get("group") else ():
        if key.is_int:
            key = select.selects[int(key.name) - 1].unalias()
        elif isinstance(key, exp.Column) and not key.table:
            key = aliases.get(key.name, key)
        found.append(key)
    return found


def _separate_percentiles(select: exp.Select, percentiles: Sequence[Node]) -> None:
    """A SELECT may sort by one value only, and then count no distinct ones.

    So each further value gets a query of its own over the same rows, joined by the group.
    """
    by_value = defaultdict(list)
    for one in percentiles:
        by_value[one.this].append(one)
    counts = (one for one in select.find_all(exp.Distinct) if isinstance(one.parent, exp.AggFunc))
    stays = not any(one.parent_select is select for one in counts)
    if not (moved := list(by_value.values())[stays:]):
        return
    key = _row_key(groups) if (groups := _groups(select)) else None
    whole = select.copy()
    rows = exp.Select(**{part: whole.args.get(part) for part in ("from_", "joins", "where")})
    for number, alike in enumerate(moved):
        alias, own = f"trueup_sorted_{number}", rows.copy()
        for at, one in enumerate(alike):
            own.append("expressions", exp.alias_(one.copy(), name(f"trueup_{number}_{at}")))
            one.replace(exp.Max(this=col(f"trueup_{number}_{at}", alias)))
        if key:
            own.append("expressions", exp.alias_(key.copy(), name("trueup_group")))
            own.group_by(key.copy(), copy=False)
            select.where(key.eq(col("trueup_group", alias)), copy=False)
        select.append("joins", exp.Join(this=own.subquery(name(alias), copy=False), kind="CROSS"))


class Redshift(Dialect):
    rules = {
        exp.Avg: _of_doubles,
        exp.Ln: _of_doubles,
        exp.Div: _of_doubles,
        exp.TryCast: _try_cast,
        exp.TimeToUnix: _seconds,
        exp.UnixToTime: _from_seconds,
        exp.RegexpReplace: _replace,
        exp.ConcatWs: _joined,
        exp.Count: _count,
        exp.NullSafeEQ: _same,
        exp.NullSafeNEQ: _same,
    }
    ignores_case = True
    plain_name = r"[A-Za-z_]\w*"
    counts_cheaply = False
    locks = True
    create_schema = Postgres("redshift").create_schema
    let_read = Postgres("redshift").let_read

    def rewrite(self, tree: Node) -> Node:
        tree = super().rewrite(tree)
        found: dict[int, tuple[exp.Select, list[Node]]] = {}
        for one in tree.find_all(exp.PercentileCont):
            if is_ours(one) and (select := one.parent_select):
                found.setdefault(id(select), (select, []))[1].append(one)
        for select, percentiles in sorted(found.values(), key=lambda each: -each[0].depth):
            _separate_percentiles(select, percentiles)
        return tree

    def value_hash(self, text: Node) -> Node:
        return fill("$bits % 1000003", bits=_bits(text))

    def text_hash(self, text: Node) -> Node:
        return exp.cast(_bits(text), "decimal(38, 0)")

    def groupable(self, value: Node, type_name: str, nested: bool) -> Node:
        return self.steady_text(value, type_name) if nested else value

    def steady_text(self, value: Node, type_name: str) -> Node:
        own = (form for pattern, form in _AS_TEXT if re.match(pattern, type_name.lower()))
        return fill(next(own, "cast($v as text)"), v=value)

    def exact_text(self, column: Column) -> Node:
        value: Node = col(column.name, ROW)
        if re.match("double|float|real", column.type.lower()):  # its text may drop digits
            value = call("FNV_HASH", value)
        return self.steady_text(value, column.type)

    def compared_text(self, column: Column) -> Node:
        """Comparisons ignore spaces at the end of a text."""
        return fill("$v || '.'", v=self.steady_text(col(column.name, ROW), column.type))

    def row_hash(self, columns: Sequence[Column]) -> Node:
        """No text may pass 65,535 bytes. The digests of 1,600 columns, a table's most, do not."""
        digests = [fill("coalesce(md5($v), '-')", v=self.exact_text(one)) for one in columns]
        return self.text_hash(_concatenated(digests))

    def list_tables(self, near: Relation | None, skipped: Sequence[str]) -> Node:
        query = """select table_catalog, table_schema, table_name from svv_tables
                   where lower(table_schema) not in ($skipped) order by 2, 3 limit 1000"""
        return fill(query, skipped=[lit(schema) for schema in skipped])

    def list_columns(self, relation: Relation) -> Node:
        """information_schema leaves out late-binding views and external tables."""
        query = """select column_name, data_type from svv_columns
                   where lower(table_schema) = $schema and lower(table_name) = $name
                   order by ordinal_position"""
        return fill(query, schema=relation.namespace.lower(), name=relation.name.lower())

    def lock(self, relation: Relation) -> list[str]:
        return [f"lock table {table(relation).sql(self.name)}"]

    def find_schema(self, of: Relation) -> Node:
        return fill("select 1 from pg_namespace where nspname = $schema", schema=of.namespace)


def _bits(text: Node) -> Node:
    return call("STRTOL", fill("left(md5($v), 15)", v=text), lit(16))


DIALECT = Redshift("redshift")
