"""Edits to a query that depend on how its tables are stored. Its text is otherwise left alone."""

from collections.abc import Callable, Iterator
from math import ceil

import sqlglot
from google.cloud import bigquery
from sqlglot import exp
from sqlglot.errors import SqlglotError

from trueup.core.assets import Relation
from trueup.sql.build import name, render
from trueup.sql.row_wise import is_row_wise, mixes_rows

Lookup = Callable[[Relation], bigquery.Table | None]

NEEDS_FILTER = "that can be used for partition elimination"
BLOCK = 10**9  # bytes; a sample is made of whole blocks, and a smaller table may be only one
_PSEUDO_COLUMNS = {"_PARTITIONTIME", "_PARTITIONDATE", "_TABLE_SUFFIX"}
_LOWEST = {
    "DATE": "DATE '0001-01-01'",
    "DATETIME": "DATETIME '0001-01-01 00:00:00'",
    "TIMESTAMP": "TIMESTAMP '0001-01-01 00:00:00+00'",
    "INTEGER": str(-(2**63)),
}


def sampled(sql: str, lookup: Lookup) -> str:
    """`select a from t limit n` is billed for all of a, and a few blocks answer it as well."""
    for read, table, start, end in _reads(sql, lookup) if "LIMIT" in sql else ():
        select = read.parent and read.parent.parent
        if not isinstance(select, exp.Select) or read.alias:
            continue
        if any(mixes_rows(node) for node in select.walk() if node is not select.args.get("limit")):
            continue
        if {key for key, value in select.args.items() if value} == {
            "expressions",
            "from_",
            "limit",
        }:
            sql = _with_sample(sql, read, table, start, end, lookup) or sql
    return sql


def _with_sample(
    sql: str, read: exp.Table, table: bigquery.Table, start: int, end: int, lookup: Lookup
) -> str | None:
    """A view cannot be sampled, so where it passes on one table's rows, its SQL is used."""
    if table.table_type == "TABLE" and (table.num_bytes or 0) > BLOCK:
        percent = ceil(1e4 * 100 * BLOCK / table.num_bytes) / 1e4
        end = _after_alias(read, end)
        return f"{sql[:end]} TABLESAMPLE SYSTEM ({percent:.4f} PERCENT){sql[end:]}"
    view = "" if table.view_use_legacy_sql else table.view_query or ""
    reads = list(_reads(view, lookup)) if view else []
    if len(reads) != 1 or not _passes_rows_on(*reads[0][:2]):
        return None
    if inner := _with_sample(view, *reads[0], lookup):
        return _in_place_of(sql, read, start, end, inner)
    return None


def _after_alias(read: exp.Table, end: int) -> int:
    return int(read.args["alias"].this.meta.get("end", end - 1)) + 1 if read.alias else end


def _passes_rows_on(read: exp.Table, table: bigquery.Table) -> bool:
    """And from any partition, since a filter on those would leave little of a sample."""
    view, scheme = read.root(), table.time_partitioning or table.range_partitioning
    tested = {
        c.name.upper() for test in view.find_all(exp.Where) for c in test.find_all(exp.Column)
    }
    cutting = {*_PSEUDO_COLUMNS, ((scheme and scheme.field) or "").upper()}
    return is_row_wise(view) and not (view.find(exp.Join) or tested & cutting)


def with_filters(sql: str, lookup: Lookup) -> str:
    """Each table that demands a partition filter gets one which every row passes.

    The query's own bounds still prune. A view cannot be filtered from outside, so its SQL is used.
    """
    sql = _filtered_in_place(sql, lookup)
    for read, table, start, end in _reads(sql, lookup):
        every = _every_partition(table)
        if every and _reads_pseudo_column(read):
            continue
        if isinstance(read.parent, exp.Delete):  # one of our own, which ends on its condition
            own = read.parent.args["where"].this
            if every and not read.parent.args["where"].find(exp.Table):
                sql = f"{sql[:end]} WHERE ({own.sql('bigquery')}) AND ({every})"
            continue
        if not isinstance(read.parent, exp.From | exp.Join):
            continue
        if every:
            sample = ""
            if read.args.get("sample"):  # it follows the alias, and must stay with the table
                first = _after_alias(read, end)
                last = sql.index(")", first) + 1
                sample, sql = sql[first:last], sql[:first] + sql[last:]
            rows = f"SELECT * FROM {sql[start:end]}{sample} WHERE {every}"
        else:
            view = "" if table.view_use_legacy_sql else table.view_query or ""
            if (rows := view and with_filters(view, lookup)) == view:
                continue
        sql = _in_place_of(sql, read, start, end, rows)
    return sql


def _in_place_of(sql: str, read: exp.Table, start: int, end: int, rows: str) -> str:
    alias = "" if read.alias else f" AS {render(name(read.name), 'bigquery')}"
    return f"{sql[:start]}({rows.rstrip().rstrip(';')}\n){alias}{sql[end:]}"


def is_by_ingestion_time(table: bigquery.Table) -> bool:
    return table.time_partitioning is not None and not table.time_partitioning.field


def _filtered_in_place(sql: str, lookup: Lookup) -> str:
    """A pseudo-column does not pass through `select *`, so its table cannot be wrapped in one."""
    tree, is_named = None, any(column in sql.upper() for column in _PSEUDO_COLUMNS)
    for read, table, _, _ in _reads(sql, lookup) if is_named else ():
        select = read.parent_select
        holder = read.alias_or_name if select and select.args.get("joins") else None
        if select and _reads_pseudo_column(read) and (every := _every_partition(table, holder)):
            join = read.parent
            if isinstance(join, exp.Join) and join.side == "LEFT" and join.args.get("on"):
                join.on(every, dialect="bigquery", copy=False)  # a WHERE would come too late
            else:
                select.where(every, dialect="bigquery", copy=False)
            tree = read.root()
    return tree.sql("bigquery") if tree else sql


def _reads_pseudo_column(read: exp.Table) -> bool:
    select = read.parent_select if isinstance(read.parent, exp.From | exp.Join) else None
    columns = select.find_all(exp.Column) if select else ()
    return any(column.name.upper() in _PSEUDO_COLUMNS for column in columns)


def _every_partition(table: bigquery.Table, holder: str | None = None) -> str | None:
    scheme = table.time_partitioning or table.range_partitioning
    if not (scheme and table.require_partition_filter):
        return None
    types = {field.name.lower(): field.field_type for field in table.schema}
    column = scheme.field or "_PARTITIONTIME"
    quoted = ".".join(render(name(part), "bigquery") for part in (holder, column) if part)
    return f"{quoted} >= {_LOWEST[types.get(column.lower(), 'TIMESTAMP')]} OR {quoted} IS NULL"


def _reads(sql: str, lookup: Lookup) -> Iterator[tuple[exp.Table, bigquery.Table, int, int]]:
    """Each stored table with the place of its name, last first so that edits move no other."""
    try:
        tree = sqlglot.parse_one(sql, dialect="bigquery")
    except SqlglotError:
        return  # the query goes as it is, and BigQuery says what is wrong with it
    placed = [
        (read.parts[0].meta["start"], read.parts[-1].meta["end"] + 1, read)
        for read in tree.find_all(exp.Table)
        if read.db and all("start" in part.meta for part in read.parts)
    ]
    for start, end, read in sorted(placed, key=lambda entry: -entry[0]):
        at = Relation(database=read.catalog or None, namespace=read.db, name=read.name)
        if "INFORMATION_SCHEMA" not in str(at).upper() and (table := lookup(at)):
            yield read, table, start, end
