"""Where fakesnow's reading of SQL departs from Snowflake's reference, for its shim."""

import json

import sqlglot
from snowflake.connector.errors import ProgrammingError
from sqlglot import exp


def _stored(name):
    return name.name if name.quoted else name.name.upper()


def require_known_names(tree, duck):
    """DuckDB ignores case. Here a name must be spelt as the catalogue or an alias spells it."""
    tables = [table for table in tree.find_all(exp.Table) if table.db]
    if any(table.db.upper() == "INFORMATION_SCHEMA" for table in tables):
        return
    listed = "select schema_name, table_name, column_name from duckdb_columns() where not internal"
    catalogue = duck.execute(listed).fetchall() if tables else []
    read = {(_stored(table.args["db"]), _stored(table.this)) for table in tables}
    for schema, name in read - {row[:2] for row in catalogue}:
        message = f"SQL compilation error:\nObject '{schema}.{name}' does not exist"
        raise ProgrammingError(message, 2003, "42S02")
    columns = {column for *table, column in catalogue if tuple(table) in read}
    owners = {name for _, name in read}
    for alias in tree.find_all(exp.Alias, exp.TableAlias):
        if isinstance(alias, exp.Alias):
            columns.add(_stored(alias.args["alias"]))
        elif alias.this:
            owners.add(_stored(alias.this))
            columns.update(map(_stored, alias.columns))
    for column in tree.find_all(exp.Column):
        named = column.is_star or _stored(column.this) in columns
        if not named or (column.table and _stored(column.args["table"]) not in owners):
            message = f"SQL compilation error:\ninvalid identifier '{column.sql('snowflake')}'"
            raise ProgrammingError(message, 904, "42000")


def translated(tree, login):
    context = {
        "CURRENT_ROLE": login["role"],
        "CURRENT_WAREHOUSE": login["warehouse"],
        "CURRENT_SECONDARY_ROLES": json.dumps({"roles": login["secondary"], "value": "ALL"}),
    }
    for node in reversed(list(tree.find_all(exp.Func))):
        name = node.name.upper() if isinstance(node, exp.Anonymous) else node.sql_name()
        if name in context:
            node.replace(exp.cast(exp.convert(context[name]), "text"))
        elif name == "HASH":  # DuckDB's has no sign, and one value for a null and a zero
            row = exp.Anonymous(this="row", expressions=node.expressions)
            signed = sqlglot.parse_one("cast(hash(cast(:row as text)) / 2 as bigint)")
            signed.find(exp.Placeholder).replace(row)
            node.replace(signed)
        elif isinstance(node, exp.ToNumber) and set(node.text("format")) == {"X"}:
            digits = exp.DPipe(this=exp.convert("0x"), expression=node.this)
            node.replace(exp.cast(digits, "bigint"))
        elif isinstance(node, exp.UnixToTime) and node.args.get("scale") == exp.UnixToTime.MICROS:
            node.replace(exp.Anonymous(this="to_timestamp", expressions=[node.this / 1e6]))
    return tree
