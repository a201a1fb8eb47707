"""Refuses SQL that Redshift's reference rules out, and respells the rest for PostgreSQL."""

import re
from itertools import pairwise

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import TokenType

# Functions that the reference has a page for. On a user's table, any other is refused.
_FUNCTIONS = """
    abs any_value ascii avg bool_and bool_or btrim cast ceil ceiling char_length chr coalesce concat
    convert_timezone cos count current_database date_part date_trunc dateadd datediff decode
    dense_rank exp extract first_value floor fnv_hash from_varbyte getdate greatest initcap
    json_extract_path_text json_parse json_serialize lag last_value lead least left len length
    listagg ln log lower lpad ltrim max md5 median min mod ntile nullif nvl octet_length
    percentile_cont percentile_disc position power random rank regexp_count regexp_instr
    regexp_replace regexp_substr repeat replace reverse right round row_number rpad rtrim sign sin
    split_part sqrt stddev_pop stddev_samp strpos strtol substring sum to_char to_date to_hex
    to_timestamp translate trim trunc upper var_pop var_samp
"""
_SYNTAX = """
    all and any as between by case char character decimal else except exists from group having in
    intersect join not numeric on or over select set then union using values varchar varying when
    where
"""
_KNOWN = frozenset((_FUNCTIONS + _SYNTAX).split())
_ABSENT = {
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
    exp.Filter: "FILTER",
    exp.Lateral: "LATERAL",
    exp.Array: "an array constructor",
    exp.TryCast: "TRY_CAST",
    exp.Lock: "FOR UPDATE",
}
_TYPES = ("json", "jsonb", "uuid", "bit", "array", "interval", "money", "xml", "inet")
_STATEMENTS = re.compile(r"(do|savepoint|create (unique )?index)\b|lock\b.* mode\b", re.DOTALL)
_SETTINGS = ("statement_timeout", "timezone", "query_group", "search_path", "role")
_COMMENTS = re.compile(r"(\s|--[^\n]*|/\*.*?\*/)*", re.DOTALL)
_TEXT = r"'(?:[^'\\]|\\.|'')*'"
# Other suites leave such users on the same server. Redshift has no role that reads everything.
_USERS = "select * from pg_user where not pg_has_role(usename, 'pg_read_all_data', 'member')"
_RESPELT = [
    (re.compile(f"{_TEXT}|{pattern}", re.IGNORECASE | re.DOTALL), new)
    for pattern, new in (
        (r"(\bvarchar\(max\))", "varchar(65535)"),
        (r"((?<=as )|(?<=::))text\b", "varchar(256)"),
        (r"\b(datediff|dateadd)\((\w+),", r"\1('\2',"),
        (r"\b(regexp_replace|avg|ln|version)\(", r"redshift_\1("),
        (r"\b(set query_group)\b", "set redshift.query_group"),
        (r"\b(with no schema binding|diststyle \w+|(compound )?(sort|dist)key ?\(.*?\))", ""),
        (r"(pg_get_late_binding_view_cols\(\))\s+cols\(.*?\)", r"\1"),
        (r"(\bfrom pg_user)(?=,)", f"from ({_USERS}) as pg_user"),
    )
]


class UnsupportedError(Exception):
    pass


def for_postgres(sql):
    _require_supported(sql)
    for pattern, new in _RESPELT:
        sql = pattern.sub(lambda m, new=new: m[0] if m[1] is None else m.expand(new), sql)
    return sql


def _require_supported(sql):
    start = sql[_COMMENTS.match(sql).end() :].lower()
    if _STATEMENTS.match(start):
        raise UnsupportedError(f"the statement {start.split()[0].upper()} in this form")
    if start.startswith("set ") and start.split()[1] not in _SETTINGS:
        raise UnsupportedError(f"the setting {start.split()[1]}")
    if not re.match(r"[(\s]*(select|with|create (\w+ )?(table|view)|insert|delete|update)", start):
        return
    try:
        tokens = sqlglot.tokenize(sql, read="redshift")
        tree = sqlglot.parse_one(sql, dialect="redshift")
    except SqlglotError:
        return  # PostgreSQL will say what is wrong
    tables = [table for table in tree.find_all(exp.Table) if table.name]
    own = {cte.alias for cte in tree.find_all(exp.CTE)}
    stored = [t for t in tables if t.name not in own and not _is_catalog(t)]
    # dbt's look-up of columns mixes the two kinds of table, and Redshift lets it.
    if not stored or "pg_get_late_binding_view_cols" in start:
        return  # it runs on the leader node alone
    names = {table.name.lower() for table in tables} | own
    for word, after in pairwise(tokens):
        is_word = word.token_type not in (TokenType.IDENTIFIER, TokenType.STRING)
        called = is_word and after.token_type is TokenType.L_PAREN and word.text[0].isalpha()
        if called and word.text.split()[-1].lower() not in _KNOWN | names:
            raise UnsupportedError(f"the function {word.text} on a table")
    for node in tree.walk():
        if why := _objection(node):
            raise UnsupportedError(why)


def _is_catalog(table):
    return table.name.startswith("pg_") or table.db == "information_schema"


def _objection(node):
    if type(node) in _ABSENT:
        return _ABSENT[type(node)]
    if isinstance(node, exp.Tuple) and not isinstance(node.parent, exp.Values | exp.In):
        return "a row constructor"
    if isinstance(node, exp.Values) and not isinstance(node.parent, exp.Insert):
        return "VALUES as a table"
    if isinstance(node, exp.Distinct) and (node.args.get("on") or len(node.expressions) > 1):
        return "DISTINCT ON, or of several values"
    if isinstance(node, exp.DataType) and node.is_type(*_TYPES):
        return f"the type {node.sql()}"
    if isinstance(node, exp.Concat) and len(node.expressions) != 2:
        return "CONCAT of other than two values"
    if isinstance(node, exp.RegexpLike | exp.RegexpReplace) and "(?" in node.expression.name:
        return "a pattern that is not POSIX"
    if isinstance(node, exp.Select):
        found = node.find_all(exp.WithinGroup, exp.Count)
        own = [one for one in found if one.parent_select is node]
        orders = {one.expression for one in own if isinstance(one, exp.WithinGroup)}
        if orders and len(orders) + any(isinstance(one.this, exp.Distinct) for one in own) > 1:
            return "sorting by several values, or beside a count of distinct ones"
    return None
