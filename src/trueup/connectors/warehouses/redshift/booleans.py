"""Redshift cannot cast a boolean to text, and trueup's templates do not know a value's type.

So a query that is refused for that has its types worked out, and those casts spelt as CASE.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.optimizer.qualify import qualify
from sqlglot.schema import MappingSchema
from sqlglot.tokenizer_core import TokenType

from trueup.core.assets import Column, Relation

Catalog = Callable[[Iterable[Relation]], Mapping[Relation, tuple[Column, ...]]]
_AS_TEXT = TokenType.ALIAS, TokenType.VARCHAR
_MARK = "trueup_operand_"


def with_booleans_as_text(sql: str, catalog: Catalog) -> str:
    """Unchanged where the types cannot be told."""
    try:
        spans = list(_operands(sql))
        marked = _around(sql, [(*span, f"{_MARK}{n}(", ")") for n, span in enumerate(spans)])
        tree = _typed(sqlglot.parse_one(marked, dialect="redshift"), catalog)
    except SqlglotError:
        return sql
    booleans = {
        spans[int(call.name.lower().removeprefix(_MARK))]
        for call in tree.find_all(exp.Anonymous)
        if call.name.lower().startswith(_MARK) and call.expressions[0].is_type("boolean")
    }
    case = "CASE (", ") WHEN TRUE THEN 'true' WHEN FALSE THEN 'false' END"
    return _around(sql, [(*span, *case) for span in booleans])


def _operands(sql: str) -> Iterator[tuple[int, int]]:
    """Where the value of each `CAST(value AS VARCHAR ...)` starts and ends."""
    tokens = sqlglot.tokenize(sql, read="redshift")
    opened: list[int | None] = []  # for each open bracket of a CAST, where its value starts
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token.token_type is TokenType.L_PAREN:
            opened.append(after.start if before.text.upper() == "CAST" else None)
        elif token.token_type is TokenType.R_PAREN and opened:
            opened.pop()
        elif opened and opened[-1] and (token.token_type, after.token_type) == _AS_TEXT:
            yield opened[-1], before.end + 1


def _around(sql: str, wraps: Iterable[tuple[int, int, str, str]]) -> str:
    inserts = [one for start, end, left, right in wraps for one in ((start, left), (end, right))]
    for at, text in sorted(inserts, reverse=True):
        sql = sql[:at] + text + sql[at:]
    return sql


def _typed(tree: exp.Expr, catalog: Catalog) -> exp.Expr:
    tables = (table for table in tree.find_all(exp.Table) if table.db)
    relations = {Relation(database=t.catalog or None, namespace=t.db, name=t.name) for t in tables}
    schema = MappingSchema(dialect="redshift")
    for at, columns in catalog(relations).items():
        table = exp.table_(at.name, at.namespace, at.database or "own", quoted=True)
        schema.add_table(table, {column.name: column.type for column in columns})
    qualified = qualify(
        tree, dialect="redshift", schema=schema, catalog="own", validate_qualify_columns=False
    )
    return annotate_types(qualified, schema, dialect="redshift")
