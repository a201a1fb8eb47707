"""Folds a model's `sql_header` into its SQL, since trueup sends each query on its own."""

import re

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError

# Settings that decide how a query runs, and not what it gives.
_TUNING = re.compile(
    r"(?:alter session |use )?(?:(?:un|re)?set |pragma )?(?:local |session |global )?(?:@ ?@ ?)?"
    r"(?:warehouse|role|\w*(?:_mem|memory|timeout|threads|parallel|cache|progress|_cost)\w*|jit\w*"
    r"|enable_\w+|query_(?:tag|label|group)|application_name|reservation|temp_\w+"
    r"|synchronous_commit|preserve_insertion_order|spark \. sql \. (?:shuffle|adaptive)\b)"
    r"(?: (?:= |to )?[^,=]*)?"
)
_DEFINES = re.compile(
    r"(?:create (?:or replace )?(?:temp\w* )?(?:\w+ )?(?:function|macro|table|view)"
    r" (?:if not exists )?|declare |set variable )(?:[^ (]+ \. )*([^ (]+)(?![^ ]| ,)"
)


def with_header(sql: str, header: str, adapter: str) -> str | None:
    """SQL that gives the same alone as `sql` does after `header`. None if there is none."""
    dialect = adapter if sqlglot.Dialect.get(adapter) else ""
    try:
        # Last first, since a function's body may call an earlier one.
        for text, words in reversed(_statements(header, dialect)):
            defined = _DEFINES.match(words)
            if defined and re.search(rf"\b{re.escape(defined[1])}\b", sql, re.IGNORECASE):
                sql = _inlined(sql, sqlglot.parse_one(text, dialect=dialect), dialect)
            elif not (defined or _TUNING.fullmatch(words)):
                return None
    except (SqlglotError, RecursionError, ValueError):
        return None
    return sql


def _statements(script: str, dialect: str) -> list[tuple[str, str]]:
    """Each one's text, and its words in lower case."""
    found, start, words = [], 0, list[str]()
    for token in sqlglot.tokenize(f"{script}\n;", read=dialect):
        if token.token_type is not TokenType.SEMICOLON:
            words.append(token.text.lower())
            continue
        if words:
            found.append((script[start : token.start], " ".join(words)))
        start, words = token.end + 1, []
    return found


def _inlined(sql: str, create: exp.Expr, dialect: str) -> str:
    """With the body of a function in place of each call. Raises ValueError if it is no formula."""
    function, body = create.this, create.args.get("expression")
    language = create.find(exp.LanguageProperty)
    if not (isinstance(function, exp.UserDefinedFunction) and body):
        raise ValueError("no function")
    if language and language.name.lower() != "sql":
        raise ValueError("not SQL")
    if isinstance(body, exp.Heredoc) or (body.is_string and dialect != "duckdb"):
        body = sqlglot.parse_one(body.name, dialect=dialect)
    while isinstance(body, exp.Return | exp.Paren | exp.Subquery):
        body = body.this
    if isinstance(body, exp.Select) and [k for k, v in body.args.items() if v] == ["expressions"]:
        (body,) = (one.unalias() for one in body.expressions)
    returns = create.find(exp.ReturnsProperty)
    parameters = function.expressions
    known = {one.name.lower() for one in parameters}
    if (
        body.find(exp.Query, exp.Lambda, exp.Parameter, exp.Placeholder)
        or any(one.table or one.name.lower() not in known for one in body.find_all(exp.Column))
        or re.search(r"(?i)\bstrict\b|null\s+input", create.sql(dialect))
        or (returns and returns.args.get("is_table"))
    ):
        raise ValueError("no formula")

    def typed(value: exp.Expr, kind: object) -> exp.Expr:
        is_type = isinstance(kind, exp.DataType) and kind.sql(dialect).upper() != "ANY TYPE"
        return exp.Cast(this=value, to=kind.copy()) if is_type else exp.Paren(this=value)  # type: ignore[attr-defined]

    query = sqlglot.parse_one(sql, dialect=dialect)
    name = function.this.name.lower()
    calls = [one for one in query.find_all(exp.Anonymous) if one.name.lower() == name]
    if not calls:
        raise ValueError("it has the name of a built-in function")
    for call in reversed(calls):  # the innermost first
        if call.find(exp.Kwarg, exp.PropertyEQ):
            raise ValueError("named arguments")
        given = {
            one.name.lower(): typed(value, one.args.get("kind"))
            for one, value in zip(parameters, call.expressions, strict=True)
        }
        value = exp.Paren(this=body.copy())
        for column in list(value.find_all(exp.Column)):
            column.replace(given[column.name.lower()].copy())
        whole = call.parent if isinstance(call.parent, exp.Dot) and call.arg_key != "this" else call
        whole.replace(typed(value.this, returns and returns.this))
    return query.sql(dialect)
