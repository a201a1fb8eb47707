"""MySQL 8 and MariaDB. Both get the same SQL, so it keeps to what they share."""

import re
from collections.abc import Callable, Sequence

from sqlglot import exp
from sqlglot.errors import UnsupportedError

from trueup.core.assets import Column, Relation
from trueup.sql.build import Node, col, fill, is_ours, lit, name
from trueup.sql.dialects.base import ROW, Dialect
from trueup.sql.dialects.calls import call, replaces_all
from trueup.sql.dialects.replacing import Replacement, staged

_TYPE = exp.DataType.Type
_EPOCH = "1970-01-01 00:00:00"
_OFFSET = "[+-][0-9]{2}(:?[0-9]{2})?$"


def _datetime(value: Node) -> Node:
    return exp.Cast(this=value, to=exp.DataType.build("datetime(6)", dialect="mysql"))


def _converted(value: Node, old: str, new: str) -> Node:
    """Only a name needs the server's tables of zones."""
    zones = ["+00:00" if zone in ("UTC", "Etc/UTC") else zone for zone in (old, new)]
    return value if zones[0] == zones[1] else call("CONVERT_TZ", value, *map(lit, zones))


def _instant(utc: Node) -> Node:
    session = exp.SessionParameter(this=exp.var("time_zone"), kind="session")
    instant = call("CONVERT_TZ", utc, lit("+00:00"), session)
    instant.meta["from_utc"] = True
    return instant


def _after_epoch(seconds: Node) -> Node:
    micros = fill("round($s * 1000000)", s=seconds)
    return call("TIMESTAMPADD", exp.var("MICROSECOND"), micros, _datetime(lit(_EPOCH)))


def at_time_zone(node: exp.AtTimeZone) -> Node:
    """Of two in a row, the inner makes an instant. Neither goes by the session's clock, which
    may show an hour twice."""
    value, zone, outer = node.this.unnest(), node.args["zone"].name, node.parent
    while isinstance(outer, exp.Paren):
        outer = outer.parent
    if isinstance(outer, exp.AtTimeZone):
        return _instant(_converted(value, zone, "UTC"))
    if value.meta.get("from_utc"):
        return _converted(value.expressions[0], "UTC", zone)
    return _converted(_after_epoch(call("UNIX_TIMESTAMP", value)), "UTC", zone)


def seconds(node: exp.TimeToUnix) -> Node:
    micros = call("TIMESTAMPDIFF", exp.var("MICROSECOND"), lit(_EPOCH), node.this)
    return exp.Paren(this=fill("$m / 1e6", m=micros))


def from_seconds(node: exp.UnixToTime) -> Node:
    return _instant(_after_epoch(node.this))


def cast(node: exp.Cast) -> Node:
    if node.to.is_type(_TYPE.TIMESTAMPTZ) and node.this.name.endswith("+00:00"):
        return _instant(_datetime(lit(node.this.name.removesuffix("+00:00"))))
    return parsed(node) if node.to.is_type(_TYPE.TIMESTAMPTZ, _TYPE.TIMESTAMPNTZ) else node


def parsed(node: exp.Cast) -> Node:
    """A bad cast is null in a query but fails a write, so no day past a month's end is cast."""
    if not node.to.is_type(_TYPE.TIMESTAMPTZ, _TYPE.TIMESTAMPNTZ):
        return exp.Cast(this=node.this, to=node.to)
    first = call("CONCAT", call("LEFT", node.this.copy(), lit(8)), lit("01"))
    days = call("DAYOFMONTH", call("LAST_DAY", first))
    value = fill("case when substr($v, 9, 2) <= $days then $v end", v=node.this, days=days)
    if node.to.is_type(_TYPE.TIMESTAMPNTZ):
        return _datetime(value)
    clock = _datetime(call("REGEXP_REPLACE", value.copy(), lit(f" ?(Z$|UTC$|{_OFFSET})"), lit("")))
    offset = fill(
        "cast(rpad(replace(coalesce($found, ''), ':', ''), 5, '0') as bigint)",  # as in -530
        found=call("REGEXP_SUBSTR", node.this, lit(_OFFSET)),
    )
    minutes = fill("-(($n - $n % 100) * 0.6 + $n % 100)", n=offset)
    return _instant(call("TIMESTAMPADD", exp.var("MINUTE"), minutes, clock))


def emulated(select: exp.Select) -> None:
    """Changes one of our own SELECTs in place."""
    if any(join.side == "FULL" for join in select.args.get("joins") or ()):
        _full_join(select)
    found = (q for column in select.selects for q in column.find_all(exp.PercentileCont))
    if quantiles := [q for q in found if q.parent_select is select]:
        _quantiles(select, quantiles)


def name_columns(subquery: exp.Subquery) -> None:
    """MariaDB takes a list of column names after a CTE's name, and not after an alias."""
    named = exp.With(expressions=[exp.CTE(this=subquery.this, alias=subquery.args["alias"].copy())])
    rows = exp.select("*").from_(exp.Table(this=name(subquery.alias)))
    rows.set("with_", named)
    subquery.set("this", rows)
    subquery.args["alias"].set("columns", None)


def _full_join(select: exp.Select) -> None:
    """Both sides are joined to all of their keys. sqlglot's UNION would split an aggregate."""
    [join], left = select.args["joins"], select.args["from_"].this
    on = join.args["on"]
    if not isinstance(on, exp.EQ):
        raise UnsupportedError("a full join on MySQL must be on one equality")
    mine = [side for side in (on.left, on.right) if _reads(side, left.alias)]
    theirs = [side for side in (on.left, on.right) if _reads(side, join.this.alias)]
    sides = ((left, mine[0]), (join.this, theirs[0]))
    first, second = (exp.select(key.as_("trueup_key")).from_(rows.copy()) for rows, key in sides)
    select.set("from_", exp.From(this=first.union(second).subquery("trueup_keys")))
    key = col("trueup_key", "trueup_keys")
    joins = [
        exp.Join(this=rows, side="LEFT", on=exp.NullSafeEQ(this=own, expression=key.copy()))
        for rows, own in sides
    ]
    select.set("joins", joins)


def _reads(node: Node, alias: str) -> bool:
    return any(column.table == alias for column in node.find_all(exp.Column))


def _quantiles(select: exp.Select, quantiles: list[exp.PercentileCont]) -> None:
    """Ranks each value in its group, and weighs the two that lie around the quantile."""
    if select.args.get("joins"):
        raise UnsupportedError("a quantile on MySQL must be of one table")
    group = select.args.get("group")
    keys = [
        select.selects[int(key.name) - 1].unalias() if key.is_int else key
        for key in (group.expressions if group else ())
    ]
    partition = [key for key in keys if key.find(exp.Column)]
    values = list(dict.fromkeys(quantile.this for quantile in quantiles))
    added: list[Node] = []
    for at, value in enumerate(values):
        # Descending puts nulls last.
        order = exp.Order(expressions=[exp.Ordered(this=value.copy(), desc=True)])
        for label, function, by in (
            ("rank", exp.RowNumber(), order),
            ("count", exp.Count(this=value.copy()), None),
        ):
            window = exp.Window(this=function, partition_by=[k.copy() for k in partition], order=by)
            added.append(exp.Alias(this=window, alias=name(f"trueup_{label}_{at}")))
    for quantile in quantiles:
        at = values.index(quantile.this)
        weighed = fill(
            "sum($v * greatest(0, 1 - abs(1e0 * $rank - 1 - (1 - $q) * ($count - 1))))",
            v=quantile.this,
            q=quantile.expression,
            rank=col(f"trueup_rank_{at}"),
            count=col(f"trueup_count_{at}"),
        )
        quantile.replace(weighed)
    source = select.args["from_"].this
    ranked = exp.Select(
        expressions=[exp.Star(), *added], from_=select.args["from_"], where=select.args.get("where")
    )
    alias = exp.TableAlias(this=name(source.alias_or_name or "trueup_ranked"))
    select.set("where", None)
    select.set("from_", exp.From(this=exp.Subquery(this=ranked, alias=alias)))


_SYSTEM_SCHEMAS = ("mysql", "performance_schema", "sys")
# In a shape a trailing space counts. Each server runs only the comment that is meant for it.
_UNPADDED = "utf8mb4_bin /*M! COLLATE utf8mb4_nopad_bin */ /*!80017 COLLATE utf8mb4_0900_bin */"
_BYTES = r"(tiny|medium|long)?blob|(var)?binary|bit|geometry|point|linestring|polygon|multi"


def _exact(value: Node) -> Node:
    """Text in which case counts. A named collation also mixes with that of any column."""
    to = exp.DataType(this=_TYPE.CHARACTER_SET, kind=exp.var("utf8mb4"))
    return exp.Collate(this=exp.Cast(this=value, to=to), expression=exp.var("utf8mb4_bin"))


def _cast(node: exp.Cast) -> Node:
    if node.to.is_type(_TYPE.TEXT):
        return _exact(node.this)
    return cast(node)


def _in_floats(node: Node) -> Node:
    """An exact quotient has only four more digits than its dividend."""
    if isinstance(node, exp.Div) and node.expression.name in ("10", "100", "1000", "10000"):
        return node
    node.set("this", exp.Cast(this=node.this, to=exp.DataType.build("double")))
    return node


def _sensitive(pattern: Node) -> Node:
    """Otherwise the collation decides whether case counts."""
    return lit(f"(?-i){pattern.name}")


def _matches(node: exp.RegexpLike) -> Node:
    node.set("expression", _sensitive(node.expression))
    return node


def _substitute(node: exp.RegexpReplace) -> Node:
    value, pattern, form = node.this, node.expression, node.args["replacement"]
    if form.is_string and re.search(r"\\\d", form.name):
        return _regrouped(value, pattern, form)
    if replaces_all(node):
        return call("REGEXP_REPLACE", value, _sensitive(pattern), form)
    start = call("REGEXP_INSTR", value.copy(), _sensitive(pattern))
    found = call("REGEXP_SUBSTR", value.copy(), _sensitive(pattern))
    return call("INSERT", value, start, fill("coalesce(length($f), 0)", f=found), form)


def _regrouped(value: Node, pattern: Node, form: Node) -> Node:
    # The two write a group's number differently, so groups are cut out by their positions.
    if not re.fullmatch(r"\^(\(\.\{\d+\}\))+\$", pattern.name):
        raise UnsupportedError("MySQL and MariaDB share no way to refer to a pattern's groups")
    widths = [int(width) for width in re.findall(r"\d+", pattern.name)]
    groups = [
        fill("substr($v, $start, $width)", v=value, start=sum(widths[:at]) + 1, width=width)
        for at, width in enumerate(widths)
    ]
    pieces = enumerate(re.split(r"\\(\d)", form.name))
    parts = [groups[int(piece) - 1] if at % 2 else lit(piece) for at, piece in pieces if piece]
    joined = call("CONCAT", *parts)
    template = "case when length($v) = $all then $joined else $v end"
    return fill(template, v=value, all=sum(widths), joined=joined)


def _translate(node: exp.Translate) -> Node:
    """A pass for each mask. That is safe because a mask stands for itself."""
    pairs = list(zip(node.args["from_"].name, node.args["to"].name, strict=True))
    value: Node = node.this
    for mask in dict.fromkeys(to for _, to in pairs):
        letters = re.escape("".join(letter for letter, to in pairs if to == mask))
        arguments = [value, lit(f"(?-i)[{letters}]"), lit(mask)]
        value = call("REGEXP_REPLACE", *arguments)
    return exp.Collate(this=value, expression=exp.Var(this=_UNPADDED))


def _character(node: exp.Chr) -> Node:
    node.set("charset", exp.var("utf8mb4"))
    return node


def _count(node: exp.Count) -> Node:
    """COUNT(DISTINCT a, b) passes over a row in which either is null."""
    counted = node.this.expressions[0] if isinstance(node.this, exp.Distinct) else None
    if counted and (row := counted.find(exp.Tuple)):
        parts = [fill(t, v=v) for v in row.expressions for t in ("$v is null", "coalesce($v, '')")]
        node.this.set("expressions", [counted.transform(_as(p)) for p in parts])
    return node


def _as(part: Node) -> Callable[[Node], Node]:
    return lambda node: part if isinstance(node, exp.Tuple) else node


def _ordered(node: exp.Ordered) -> Node:
    """Nulls cannot be moved in a column that is given by its position."""
    if node.this.is_int:
        node.set("nulls_first", not node.args.get("desc"))
    return node


def _castable(to: exp.DataType) -> exp.DataType:
    """CAST knows only a few of the types that a column can have."""
    if to.is_type(*exp.DataType.UNSIGNED_INTEGER_TYPES):
        return exp.DataType(this=_TYPE.UBIGINT)
    if to.is_type(*exp.DataType.INTEGER_TYPES):
        return exp.DataType(this=_TYPE.BIGINT)
    if to.is_type(_TYPE.TIMESTAMPTZ):
        return exp.DataType(this=_TYPE.DATETIME, expressions=to.expressions)
    if to.is_type(_TYPE.TINYTEXT, _TYPE.MEDIUMTEXT, _TYPE.LONGTEXT, _TYPE.ENUM, _TYPE.SET):
        return exp.DataType(this=_TYPE.TEXT)
    if to.is_type(_TYPE.BLOB, _TYPE.TINYBLOB, _TYPE.MEDIUMBLOB, _TYPE.LONGBLOB, _TYPE.VARBINARY):
        return exp.DataType(this=_TYPE.BINARY)
    return to


class MySQL(Dialect):
    rules = {
        exp.AtTimeZone: at_time_zone,
        exp.Avg: _in_floats,
        exp.Cast: _cast,
        exp.Chr: _character,
        exp.Count: _count,
        exp.Div: _in_floats,
        exp.Ordered: _ordered,
        exp.RegexpLike: _matches,
        exp.RegexpReplace: _substitute,
        exp.TimeToUnix: seconds,
        exp.Translate: _translate,
        exp.TryCast: parsed,
        exp.UnixToTime: from_seconds,
    }
    kinds = (
        (r"timestamp", "timestamptz"),
        (r"(tiny|small|medium|big)?int\b", "integer"),
        (r"(tiny|medium|long)text|set\b", "text"),
    )
    ignores_case = True
    plain_name = r"[A-Za-z_]\w*"
    locks = True

    def rewrite(self, tree: Node) -> Node:
        root = exp.Paren(this=super().rewrite(tree))
        # These also mend what sqlglot would make of a user's own SQL.
        for node in reversed(list(root.find_all(exp.Cast, exp.RegexpLike, exp.Query))):
            if isinstance(node, exp.Cast):
                node.set("to", _castable(node.to))
            elif isinstance(node, exp.Select) and is_ours(node):
                emulated(node)
            elif isinstance(node, exp.Subquery) and node.alias_column_names:
                name_columns(node)
            elif isinstance(node, exp.RegexpLike) and not node.args.get("flag"):
                # MariaDB has no REGEXP_LIKE.
                found = call("REGEXP_INSTR", node.this, node.expression)
                node.replace(exp.Paren(this=exp.GT(this=found, expression=lit(0))))
        result: Node = root.this
        return result.pop()

    def value_hash(self, text: Node) -> Node:
        return fill("$n % 1000003", n=self.text_hash(text))

    def text_hash(self, text: Node) -> Node:
        bits = fill("conv(substr(md5($v), 1, 15), 16, 10)", v=text)
        return exp.Cast(this=bits, to=exp.DataType.build("bigint"))

    def exact_text(self, column: Column) -> Node:
        value: Node = col(column.name, ROW)
        if column.type.startswith("timestamp"):  # its text is the same twice when clocks go back
            value = call("UNIX_TIMESTAMP", value)
        elif column.type.startswith("float"):  # its text has six digits
            value = exp.cast(value, "double")
        elif re.match(_BYTES, column.type):
            value = call("HEX", value)
        return _exact(value)

    def steady_text(self, value: Node, type_name: str) -> Node:
        """A time's text has as many decimals as its type."""
        timed = type_name.startswith(("datetime", "timestamp"))
        return _exact(fill("cast($v as timestamp)", v=value) if timed else value)

    def compared_text(self, column: Column) -> Node:
        """Hashed, as `=` ignores trailing spaces and a sort reads only the start of long text."""
        if column.type.startswith(("datetime", "timestamp")):
            return self.steady_text(col(column.name, ROW), column.type)
        return _exact(call("MD5", self.exact_text(column)))

    def list_tables(self, near: Relation | None, skipped: Sequence[str]) -> Node:
        query = """select null, table_schema, table_name from information_schema.tables
                   where lower(table_schema) not in ($skipped) order by 2, 3 limit 1000"""
        return fill(query, skipped=[lit(schema) for schema in (*skipped, *_SYSTEM_SCHEMAS)])

    def replace(self, change: Replacement) -> list[Node]:
        """Any other DROP would commit."""
        *statements, _ = staged(change)
        stages = (t for one in statements for t in one.find_all(exp.Table) if not t.db)
        for stage in [table for table in stages if table.name == "trueup_staged"]:
            stage.set("db", name(change.relation.namespace))
        return [
            *statements,
            exp.Command(this="DROP TEMPORARY TABLE", expression=stage.sql(self.name)),
        ]


DIALECT = MySQL("mysql")
