"""The SQL side of the BigQuery double: judged by ZetaSQL, translated by sqlglot, run on DuckDB."""

import re
import threading
from base64 import b64encode
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache

import duckdb
import sqlglot
from services import duck_scans
from services.zetasql_judge import Judge, RejectedError, column, columns, statements
from sqlglot import exp

_TYPES = {
    r"U?(TINY|SMALL|BIG|HUGE)?INT|\"?NULL": "INTEGER",
    "DOUBLE|FLOAT": "FLOAT",
    "DECIMAL": "NUMERIC",
    "VARCHAR": "STRING",
    "BOOLEAN": "BOOLEAN",
    "TIMESTAMP WITH": "TIMESTAMP",
    "TIMESTAMP": "DATETIME",
    "DATE": "DATE",
    "TIME": "TIME",
    "BLOB": "BYTES",
    "JSON": "JSON",
    "INTERVAL": "INTERVAL",
}
INGESTED = "_PARTITIONTIME"
SUFFIX = duck_scans.SUFFIX  # a wildcard is one table with this column, and its shards are made up
HIDDEN = (INGESTED, SUFFIX)
_PARTITIONS = """create table memory.partitions (table_catalog text, table_schema text,
    table_name text, partition_id text, total_rows bigint, total_logical_bytes bigint,
    last_modified_time timestamptz)"""
_NAMED = dict.fromkeys(("table_catalog", "table_schema", "table_name"), "STRING")
_INFORMATION = {
    "TABLES": columns(**_NAMED, table_type="STRING"),
    "COLUMNS": columns(**_NAMED, column_name="STRING", data_type="STRING")
    + columns(ordinal_position="INTEGER", is_nullable="STRING"),
    "PARTITIONS": columns(**_NAMED, partition_id="STRING", last_modified_time="TIMESTAMP")
    + columns(total_rows="INTEGER", total_logical_bytes="INTEGER"),
}
_MACROS = f"create macro farm_fingerprint(v) as (hash(v)::hugeint - {2**63})::bigint"


class Refusal(Exception):  # noqa: N818
    def __init__(self, reason, message):
        self.reason, self.message = reason, message


@dataclass
class Result:
    kind: str
    fields: list = field(default_factory=list)
    rows: list = field(default_factory=list)
    scans: list = field(default_factory=list)
    target: exp.Table | None = None


class Engine:
    def __init__(self):
        self.duck = duckdb.connect(config={"threads": 1})
        self.duck.execute(f"set global TimeZone = 'UTC'; {duck_scans.SETUP}; {_MACROS}")
        self.duck.execute(_PARTITIONS)
        self.partitions = {}  # a column, by table
        self.need_filter = set()
        self.row_policies = set()
        self.policy_tags = {}  # a column, by table
        self.views = {}  # GoogleSQL, by table
        self.hourly = set()  # the tables whose partitions are hours
        self.lists_partitions = True
        self.judge = Judge()
        self.objections = {}  # ZetaSQL's, by the statement, where DuckDB had none
        self._planned, self._listing = None, threading.Lock()
        self._seen = {}  # by table and partition: its checksum, rows and time of modification

    def sql(self, text, *values):
        """DuckDB's own dialect, and nobody's job."""
        with self.duck.cursor() as cursor:
            return cursor.execute(text, values).fetchall()

    def schema(self, *table):
        """A view keeps the one that it was made with, whatever becomes of its tables."""
        listed = """select column_name, data_type from duckdb_columns()
            where database_name = ? and schema_name = ? and table_name = ? order by column_index"""
        visible = (one for one in self.sql(listed, *table) if one[0] not in HIDDEN)
        names, types = zip(*visible, strict=True)
        with self.duck.cursor() as cursor:
            return fields(
                names, cursor.sql(f"select {', '.join(f'null::{t}' for t in types)}").types
            )

    def stored(self, table, by=None):
        """The rows, bytes and time of modification of each value of `by`, or else of None.

        The reference warns that a deletion may leave a partition's time as it was. Here it does.
        """
        parts = table.split(".")
        quoted = ".".join(f'"{part}"' for part in parts)
        found, width = {}, len(self.schema(*parts)) * duck_scans.VALUE_BYTES
        for id, rows, checksum in self.sql(
            f"select {by or 'null'}, count(*), sum(hash(t)) from {quoted} as t group by all"
        ):
            seen = self._seen.setdefault(table, {})
            then, before, modified = seen.get(id, (None, 0, None))
            if checksum != then and not (by and rows < before):
                modified = datetime.now(UTC)
            seen[id] = checksum, rows, modified
            found[id] = rows, rows * width, modified
        return found

    def _list_partitions(self, text):
        if not self.lists_partitions:
            raise Refusal("accessDenied", "Access Denied: Permission bigquery.tables.list denied")
        listed = []
        for table, cut_by in list(self.partitions.items()):
            *dataset, name = table.split(".")
            if f"'{name.rstrip('*')}" not in text or f"`{dataset[1]}`" not in text:
                continue
            if cut_by == SUFFIX:
                shards = self.stored(table, SUFFIX).items()
                listed += [(*dataset, name[:-1] + id, None, *rest) for id, rest in shards]
            else:
                form = "%Y%m%d" + "%H" * (table in self.hourly)
                by = f"coalesce(strftime(\"{cut_by}\", '{form}'), '__NULL__')"
                listed += [(*dataset, name, id, *r) for id, r in self.stored(table, by).items()]
        values = ", ".join(exp.convert(row).sql("duckdb") for row in listed)
        self.sql("delete from memory.partitions")
        if listed:
            self.sql(f"insert into memory.partitions values {values}")

    def run(self, cursor, text, user, dry=False, may_write=True, in_transaction=False, most=None):
        if "TABLESAMPLE" in text and any(t in text.replace("`", "") for t in self.row_policies):
            raise Refusal("invalidQuery", "A table with row-level security cannot be sampled")
        if "INFORMATION_SCHEMA.PARTITIONS" in text:
            with self._listing:
                self._list_partitions(text)
                return self._run(cursor, text, user, dry, may_write, in_transaction, most)
        return self._run(cursor, text, user, dry, may_write, in_transaction, most)

    def _run(self, cursor, text, user, dry, may_write, in_transaction, most):
        try:
            hidden = frozenset((t, by) for t, by in self.partitions.items() if by in HIDDEN)
            parsed = _statements(text, user, hidden)
            if len(parsed) > 1 and dry:
                return Result("SCRIPT")
            for (tree, sql), own in zip(parsed, statements(text), strict=True):
                result = Result(_kind(tree), target=_target(tree, may_write, in_transaction))
                self._judge(cursor, own, sql)
                if result.kind in ("SELECT", "CREATE_TABLE_AS_SELECT", "INSERT", "DELETE"):
                    result.scans = self._scans(cursor, sql, dry, most, text)
                if result.kind == "SELECT":
                    relation = cursor.sql(sql)
                    result.fields = fields(_titles(relation.columns), relation.types)
                    result.rows = [] if dry else relation.fetchall()
                elif not dry:
                    cursor.execute(sql)
                    if isinstance(tree, exp.Create | exp.Drop):
                        self._note(tree, _id(result.target))
        except sqlglot.errors.SqlglotError as error:
            raise Refusal("invalidQuery", f"Syntax error: {str(error).splitlines()[0]}") from None
        except duckdb.InterruptException:
            raise Refusal("stopped", "Job execution was cancelled") from None
        except duckdb.Error as error:
            raise _refusal(error) from None
        return result if len(parsed) == 1 else replace(result, kind="SCRIPT")

    def _judge(self, cursor, text, translated):
        try:
            self.judge.analyse(text, lambda name: self._columns(cursor, name))
        except RejectedError as error:
            cursor.execute(f"explain {translated}")  # what both refuse, a test has broken
            self.objections[text] = str(error)
            raise Refusal("invalidQuery", str(error)) from None

    def _columns(self, cursor, table):
        """As the session sees them, with its temporary tables."""
        *place, name = table.split(".")
        if place and place[-1].upper() == "INFORMATION_SCHEMA":
            return _INFORMATION.get(name.upper())
        listed = """select column_name, data_type from duckdb_columns() where table_name = ?
            and ends_with(database_name || '.' || schema_name, ?) order by column_index"""
        found = cursor.execute(listed, [name, ".".join(place) or "temp.main"]).fetchall()
        typed = fields([name for name, _ in found], [cursor.sqltype(type) for _, type in found])
        return [column(one, one["name"] in HIDDEN) for one in typed]

    def _scans(self, cursor, sql, dry, most, text):
        planned, self._planned = self._planned, None
        scans = planned[1] if planned and planned[0] == sql else None
        scans = scans or duck_scans.scans(cursor, sql, self.partitions)
        self._planned = (sql, scans) if dry else None  # for the job that follows
        scans = [scan for scan in scans if not scan.table.startswith("memory.")]
        if sample := re.search(r"TABLESAMPLE SYSTEM \(([\d.]+)", text):  # all rows are given
            scans = [s._replace(bytes=round(s.bytes * float(sample[1]) / 100)) for s in scans]
        for scan in scans:
            if scan.table in self.need_filter and not scan.pruned:
                raise Refusal(
                    "invalidQuery",
                    f"Cannot query over table '{scan.table}' without a filter over column(s) "
                    f"'{self.partitions[scan.table]}' that can be used for partition elimination",
                )
        if most and sum(scan.bytes for scan in scans) > int(most):
            message = f"Query exceeded limit for bytes billed: {most}."
            raise Refusal("bytesBilledLimitExceeded", message)
        return scans

    def _note(self, tree, table):
        self.partitions.pop(table, None)
        self.need_filter.discard(table)
        self._seen.pop(table, None)
        if isinstance(tree, exp.Create) and tree.kind == "VIEW":
            self.views[table] = tree.expression.unnest().sql("bigquery")
        if by := tree.find(exp.PartitionedByProperty):
            self.partitions[table] = by.find(exp.Identifier).name
        if any(p.name == "require_partition_filter" for p in tree.find_all(exp.Property)):
            self.need_filter.add(table)


@lru_cache(maxsize=2048)
def _statements(text, user, hidden):
    trees = sqlglot.parse(text, dialect="bigquery")
    for tree in filter(None, trees):
        _hide_pseudo_columns(tree, dict(hidden))
    return [
        (exp.Select() if isinstance(tree, exp.Query) else tree.copy(), _for_duckdb(tree, user))
        for tree in trees
        if tree and not isinstance(tree, exp.Semicolon)
    ]


def _hide_pseudo_columns(tree, hidden):
    """DuckDB has them as columns. `*` leaves them out, and no result may have their names."""
    result = tree.expression if isinstance(tree, exp.Create) else tree
    if isinstance(result, exp.Select) and (named := {*HIDDEN} & {*result.named_selects}):
        raise Refusal("invalidQuery", f'Invalid field name "{min(named)}"')
    for select in tree.find_all(exp.Select) if hidden else ():
        source = select.args.get("from_")
        if source and isinstance(source.this, exp.Table) and _id(source.this) in hidden:
            for star in (one for one in select.expressions if isinstance(one, exp.Star)):
                star.set("except_", [exp.column(hidden[_id(source.this)])])


def _target(tree, may_write, in_transaction):
    if not isinstance(tree, exp.DML | exp.Create | exp.Drop | exp.Alter):
        return None
    target = tree.find(exp.Table)
    if target.db and not may_write:
        raise Refusal("accessDenied", f"Access Denied: Table {_id(target)}")
    if target.db and in_transaction and not isinstance(tree, exp.DML):
        raise Refusal("invalidQuery", "DDL statements are not supported in a transaction")
    if isinstance(tree, exp.Delete) and not tree.args.get("where"):
        raise Refusal("invalidQuery", "DELETE must have a WHERE clause")
    return target


def _id(table):
    return ".".join(part.name for part in table.parts)


def _kind(tree):
    if isinstance(tree, exp.Query):
        return "SELECT"
    if isinstance(tree, exp.Create | exp.Drop):
        filled = tree.kind == "TABLE" and tree.expression
        return f"{tree.key.upper()}_{tree.kind}{'_AS_SELECT' if filled else ''}"
    return "BEGIN_TRANSACTION" if isinstance(tree, exp.Transaction) else tree.key.upper()


def _titles(names):
    """An expression without an alias is called f0_, f1_ and so on."""
    unnamed = iter(range(len(names)))
    return [n if re.fullmatch(r"[\w ]+", n) else f"f{next(unnamed)}_" for n in names]


def _for_duckdb(tree, user):
    if isinstance(tree, exp.Create) and (properties := tree.args.get("properties")):
        kept = [p for p in properties.expressions if isinstance(p, exp.TemporaryProperty)]
        tree.set("properties", exp.Properties(expressions=kept) if kept else None)
    for node in reversed(list(tree.walk())):
        if (other := _translated(node, user)) is not node:
            node.replace(other)
    return tree.sql("duckdb", comments=False, copy=False)


def _translated(node, user):
    """What sqlglot leaves out or changes the meaning of."""
    if isinstance(node, exp.SessionUser):
        return exp.Literal.string(user)
    if isinstance(node, exp.JSONFormat) and node.args.get("to_json"):
        return exp.Anonymous(this="to_json", expressions=[node.this])
    if isinstance(node, exp.Bracket) and isinstance(node.this, exp.ApproxQuantiles):
        share = int(node.expressions[0].name) / int(node.this.expression.name)
        return exp.Anonymous(this="quantile_disc", expressions=[node.this.this, exp.convert(share)])
    if isinstance(node, exp.IgnoreNulls) and (limit := node.find(exp.Limit)):
        return exp.Anonymous(this="min", expressions=[limit.this.this, limit.expression])
    if isinstance(node, exp.Table) and node.args.get("sample"):
        node.set("sample", None)
    if isinstance(node, exp.Table) and node.name.upper().startswith("INFORMATION_SCHEMA."):
        is_ours = node.name.upper().endswith(".PARTITIONS")
        view = exp.select("*").from_("memory.partitions" if is_ours else node.name)
        return view.where(exp.column("table_schema").eq(node.db)).subquery("view")
    if isinstance(node, exp.DataType) and node.is_type("decimal", "bigdecimal"):
        digits = "38, 0" if node.is_type("bigdecimal") else "38, 9"
        return node if node.expressions else exp.DataType.build(f"decimal({digits})")
    return node


def _refusal(error):
    text = str(error).splitlines()[0]
    if isinstance(error, duckdb.CatalogException) and "does not exist" in text:
        kind = "notFound" if re.search("Table|Schema", text) else "invalidQuery"
        return Refusal(kind, f"Not found: {text}")
    if isinstance(error, duckdb.TransactionException) and "onflict" in text:
        return Refusal("invalidQuery", "Transaction is aborted due to concurrent update")
    if value := re.search(r"""(?:convert string|field format:) ['"](.*)['"](?: to |,)""", text):
        return Refusal("invalidQuery", f"Bad int64 value: {value[1]}")
    return Refusal("invalidQuery", text)


def fields(names, types):
    def one(name, type):
        if type.id == "list":
            return one(name, type.children[0][1]) | {"mode": "REPEATED"}
        if type.id == "struct":
            return {"name": name, "type": "RECORD", "fields": [one(*c) for c in type.children]}
        found = next(v for pattern, v in _TYPES.items() if re.match(pattern, str(type)))
        return {"name": name, "type": found, "mode": "NULLABLE"}

    return [one(name, type) for name, type in zip(names, types, strict=True)]


def cell(value):
    """As the REST API writes it, with `useInt64Timestamp`."""
    if isinstance(value, list):
        return {"v": [cell(item) for item in value]}
    if isinstance(value, dict):
        return {"v": {"f": [cell(item) for item in value.values()]}}
    if isinstance(value, datetime) and value.tzinfo:
        value = (value - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    elif isinstance(value, datetime):
        value = value.isoformat()
    elif isinstance(value, bytes):
        value = b64encode(value).decode()
    elif isinstance(value, Decimal):
        value = re.sub(r"(\.\d*?)0*$", r"\1", f"{value:f}").rstrip(".")
    elif isinstance(value, bool):
        value = str(value).lower()
    return {"v": None if value is None else str(value)}
