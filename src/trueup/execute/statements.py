"""The SQL that saves, replaces and fingerprints rows."""

from collections.abc import Sequence

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from trueup.domain.assets import Column, Relation
from trueup.domain.errors import InputError, StaleError
from trueup.domain.plans import ReplaceRows, SaveRows
from trueup.sql.build import Node, col, fill, name, render, table

# Sixty bits of a row's MD5. Their sum depends on every value and not on the order of the rows.
_ROW_HASH = {
    "duckdb": "cast('0x' || substr(md5(cast(trueup_row as text)), 1, 15) as bigint)",
    "postgres": "('x' || substr(md5(trueup_row::text), 1, 15))::bit(60)::bigint",
}


def _parse(text: str, dialect: str, kind: type[Node]) -> Node:
    try:
        trees = sqlglot.parse(text, dialect=dialect)
    except SqlglotError:
        trees = []
    if len(trees) != 1 or not isinstance(trees[0], kind):
        raise StaleError(f"A step holds SQL that is not a single {kind.__name__.lower()}.")
    return trees[0]


def _condition(where: str | None, dialect: str) -> Node:
    return exp.true() if where is None else _parse(where, dialect, exp.Condition)


def scope(relation: Relation, where: str | None, dialect: str, columns: Sequence[str] = ()) -> Node:
    wanted: list[Node] = [col(column) for column in columns] or [exp.Star()]
    return exp.select(*wanted).from_(table(relation)).where(_condition(where, dialect))


def replacement(step: ReplaceRows, types: Sequence[Column], dialect: str) -> Node:
    """The rows that a step inserts, as the table would hold them."""
    type_of = {column.name.lower(): column.type for column in types}
    casts = [
        exp.cast(col(c), exp.DataType.build(type_of[c.lower()], dialect=dialect, udt=True)).as_(
            name(c)
        )
        for c in step.columns
    ]
    alias = exp.TableAlias(this=name("trueup_new"), columns=[name(c) for c in step.columns])
    rows = exp.Subquery(this=_parse(step.select, dialect, exp.Query), alias=alias)
    return exp.select(*casts).from_(rows)


def fingerprint(rows: Node, dialect: str) -> Node:
    if dialect not in _ROW_HASH:
        raise InputError(f"trueup cannot yet save or replace rows on {dialect}. Rerun it by hand.")
    row_hash = sqlglot.parse_one(_ROW_HASH[dialect], dialect=dialect)
    template = "select count(*) as n, sum($hash) as h from $rows as trueup_row"
    return fill(template, hash=row_hash, rows=rows)


def fingerprint_of(relation: Relation, where: str | None, dialect: str) -> str:
    return render(fingerprint(scope(relation, where, dialect), dialect), dialect)


def text_forms(dialect: str) -> str:
    """A query whose result differs between sessions in which equal rows have unequal hashes."""
    template = """select cast(timestamptz '2026-01-15 12:00+00' as text),
        cast(timestamptz '2026-07-15 12:00+00' as text), cast(interval '1' day as text),
        cast(cast(1 as double) / 3 as text), cast(cast('a' as blob) as text)"""
    return render(fill(template), dialect)


def inputs(step: ReplaceRows, dialect: str) -> list[Relation]:
    tables = _parse(step.select, dialect, exp.Query).find_all(exp.Table)
    return [Relation(database=t.catalog or None, namespace=t.db, name=t.name) for t in tables]


def differs(left: Node, right: Node, dialect: str) -> str:
    """A query giving 0 when both hold the same rows, and otherwise 1."""
    template = (
        "select case when a.n = b.n and a.h is not distinct from b.h then 0 else 1 end "
        "from $left as a cross join $right as b"
    )
    query = fill(template, left=fingerprint(left, dialect), right=fingerprint(right, dialect))
    return render(query, dialect)


def current_role(dialect: str) -> str:
    return render(exp.select(exp.CurrentUser()), dialect)


def find_schema(of: Relation, dialect: str) -> str:
    template = """select 1 from information_schema.schemata
        where schema_name = $schema and catalog_name = coalesce($database, current_database())"""
    return render(fill(template, schema=of.namespace, database=of.database), dialect)


def create_schema(of: Relation, dialect: str) -> str:
    # PostgreSQL takes no database in CREATE SCHEMA; DuckDB needs it for an attached one.
    database = of.database if dialect == "duckdb" else None
    schema = exp.Table(db=name(of.namespace), catalog=name(database) if database else None)
    return render(exp.Create(kind="SCHEMA", this=schema, exists=True), dialect)


def save(step: SaveRows, dialect: str) -> str:
    rows = scope(step.relation, step.where, dialect)
    return render(exp.Create(kind="TABLE", this=table(step.backup), expression=rows), dialect)


def let_read(relation: Relation, role: str, dialect: str) -> list[str]:
    schema = exp.Table(this=name(relation.namespace))
    grants = [
        exp.Grant(
            privileges=[exp.GrantPrivilege(this=exp.var(privilege))],
            kind=kind,
            securable=on,
            principals=[exp.GrantPrincipal(this=name(role))],
        )
        for privilege, kind, on in (
            ("USAGE", "SCHEMA", schema),
            ("SELECT", "TABLE", table(relation)),
        )
    ]
    return [render(grant, dialect) for grant in grants]


def replace(step: ReplaceRows, dialect: str) -> list[str]:
    # Staged first, because the query may read the very rows that are about to be deleted.
    staged = exp.Table(this=name("trueup_staged"))
    temporary = exp.Properties(expressions=[exp.TemporaryProperty()])
    rows = _parse(step.select, dialect, exp.Query)
    into = exp.Schema(this=table(step.relation), expressions=[name(c) for c in step.columns])
    where = exp.Where(this=_condition(step.where, dialect))
    statements = [
        exp.Create(kind="TABLE", this=staged, expression=rows, properties=temporary),
        exp.Delete(this=table(step.relation), where=where),
        exp.Insert(this=into, expression=exp.select("*").from_(staged.copy())),
        fill("drop table trueup_staged"),
    ]
    return [render(statement, dialect) for statement in statements]
