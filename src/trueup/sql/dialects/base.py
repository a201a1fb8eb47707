"""What an engine can differ in, with the answers that most engines give."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import sqlglot
from sqlglot import exp

from trueup.core.assets import Column, Relation
from trueup.core.errors import InputError
from trueup.sql.build import Node, col, fill, is_ours, lit, name, table
from trueup.sql.dialects.replacing import Replacement, staged
from trueup.sql.kinds import Kind

ROW = "trueup_row"  # the alias of the rows that are hashed
Rules = Mapping[type[Node], Callable[[Any], Node]]

# A model's own SQL stands in our trees as text. Writing for Snowflake would print it each time.
logging.getLogger("sqlglot").addFilter(lambda log: "Cannot traverse scope" not in str(log.msg))


class Dialect:
    # Each takes a node of one of our templates, and gives what means the same on this engine.
    rules: Rules = {}
    # Patterns for lower-cased type names, tried before the common ones.
    kinds: tuple[tuple[str, Kind], ...] = ()
    ignores_case = False  # of a column's name, even within quotes
    plain_name = r"[a-z_][a-z0-9_]*"  # what means the same without quotes
    reads_text_as_time = True  # a quoted date can be compared with a time
    star_replace = False  # it has `select * replace (...)`
    first_copy: Literal["qualify", "distinct on", "subquery"] = "subquery"  # to deduplicate
    hashes_whole_rows = False  # `row_hash` needs no columns
    counts_cheaply = True  # counting all of a table's rows costs far less than reading them
    bills_bytes = False  # so a checksum of a table costs as much as measuring it
    shares_reads = False  # it reads a CTE once, however many selects use it, and that is quicker
    groups_by_sets = False  # GROUPING SETS take one pass, and work out a row's figures once
    distinct_apart = False  # distinct values are counted faster in a pass of their own
    locks = False  # `Writer.transaction` keeps other writers out of a table

    def __init__(self, name: str) -> None:
        self.name = name

    @classmethod
    def like_sqlglots(cls, name: str) -> "Dialect":
        """For an engine whose SQL is only read. Lineage must spell names as sqlglot does."""
        found = cls(name)
        if engine := sqlglot.Dialect.get(name):
            found.ignores_case = engine.NORMALIZATION_STRATEGY.name == "CASE_INSENSITIVE"
        return found

    def rewrite(self, tree: Node) -> Node:
        """Called by `render`, and must leave `tree` as it is.

        Nodes that are `is_ours` mean what they do in DuckDB. The others were parsed from users'
        SQL in this dialect, or built one by one with sqlglot.
        """
        return rewritten(tree, self.rules)

    def fold(self, name: str) -> str:
        """A catalogue's name for a column as lineage spells it."""
        return name.lower() if self.ignores_case else name

    def unquoted(self, name: str) -> str:
        """The name that a word without quotes stands for, where that is not the word itself."""
        return name

    def value_hash(self, text: Node) -> Node:
        """An integer under 1,000,003 in size, so that sums of many stay exact. Null for null."""
        raise self._lacks("compare tables")

    def quick_hash(self, values: Sequence[Node]) -> Node | None:
        """64 bits of any values, which may differ between the engine's versions."""
        return None

    def is_among(self, text: Node, words: Sequence[str]) -> Node:
        """Whether it is one of the lower-case `words`, whatever its case and padding."""
        return fill("lower(trim($t)) in ($words)", t=text, words=list(map(lit, words)))

    def groupable(self, value: Node, type_name: str, nested: bool) -> Node:
        """The value in a form that rows can be partitioned by. JSON and arrays are `nested`."""
        return fill("cast($v as text)", v=value) if nested else value

    def steady_text(self, value: Node, type_name: str) -> Node:
        """Text that is the same for a model's value and for what its table keeps of it."""
        return fill("cast($v as text)", v=value)

    def text_hash(self, text: Node) -> Node:
        """A whole number of about 60 bits, in a type whose sum cannot overflow."""
        raise self._lacks("save or replace rows")

    def exact_text(self, column: Column) -> Node:
        """Text that differs whenever the column's values do."""
        return fill("cast($c as text)", c=col(column.name, ROW))

    def compared_text(self, column: Column) -> Node:
        """Text that is equal just when two queries' values are, and that rows can be grouped by."""
        return self.exact_text(column)

    def row_hash(self, columns: Sequence[Column]) -> Node:
        """Depends on every value of a row of `ROW`. Lengths keep neighbouring values apart."""
        template = "coalesce(cast(length($v) as text) || ':' || $v, '-')"
        parts = [fill(template, v=self.exact_text(column)) for column in columns]
        while len(parts) > 1:  # in groups, as engines limit a function's arguments
            groups = (parts[at : at + 100] for at in range(0, len(parts), 100))
            parts = [exp.Anonymous(this="concat", expressions=[*g, lit("")]) for g in groups]
        return self.text_hash(parts[0])

    def text_forms(self) -> Node:
        """A query whose result differs between sessions in which equal rows hash unequally."""
        return fill("select cast(timestamptz '2026-01-15 12:00:00+00:00' as text)")

    def list_tables(self, near: Relation | None, skipped: Sequence[str]) -> Node | None:
        """Database, schema and name of up to 1,000 tables, outside the lower-case `skipped`."""
        query = """select table_catalog, table_schema, table_name from information_schema.tables
                   where lower(table_schema) not in ($skipped) order by 2, 3 limit 1000"""
        return fill(query, skipped=[lit(schema) for schema in skipped])

    def list_columns(self, relation: Relation) -> Node | None:
        """Each column's name and type. None where no query gives them."""
        query = """select column_name, data_type from information_schema.columns
                   where lower(table_schema) = $schema and lower(table_name) = $name
                   order by ordinal_position"""
        return fill(query, schema=relation.namespace.lower(), name=relation.name.lower())

    def current_role(self) -> Node:
        return exp.select(exp.CurrentUser())

    def session_zone(self) -> Node | None:
        """A query for its name, where the machine that connects can decide it."""
        return None

    def lock(self, relation: Relation) -> list[str]:
        """Statements that keep other writers out of a table until the transaction ends."""
        return []

    def find_schema(self, of: Relation) -> Node | None:
        """A query with rows if it exists, for engines where `create_schema` needs a privilege."""
        return None

    def create_schema(self, of: Relation) -> Node:
        schema = exp.Table(db=name(of.namespace), catalog=of.database and name(of.database))
        return exp.Create(kind="SCHEMA", this=schema, exists=True)

    def save(self, backup: Relation, rows: Node) -> Node:
        """One statement, which fails if the table exists."""
        return exp.Create(kind="TABLE", this=table(backup), expression=rows)

    def restrict(self, copy: Relation, original: Relation, reader: str | None = None) -> list[Node]:
        """In the transaction that makes `copy`: shuts out all but its owner, and spares `reader`.

        With none, `Writer.backup_exposure` must have found nobody to shut out.
        """
        return []

    def drop(self, relation: Relation) -> Node:
        return exp.Command(this="DROP TABLE IF EXISTS", expression=table(relation).sql(self.name))

    def at_snapshot(self, relation: Relation, snapshot: str) -> exp.Table | None:
        """The table as one of its loads left it."""
        return None

    def let_read(self, relation: Relation, role: str) -> list[Node]:
        """Grants on a backup. With none, the reader needs a standing grant on the schema."""
        return []

    def replace(self, change: Replacement) -> list[Node]:
        """Run in one `Writer.transaction`, these must take effect together or not at all."""
        return staged(change)

    def _lacks(self, ability: str) -> InputError:
        return InputError(f"trueup cannot {ability} on {self.name}. Use another target.")


def rewritten(tree: Node, rules: Rules) -> Node:
    """A copy with the rules applied to our nodes, children first, and not again to the results."""
    if not rules:
        return tree
    root = exp.Paren(this=tree.copy())
    for node in reversed([n for n in root.walk() if type(n) in rules and is_ours(n)]):
        stand_in = node.replace(exp.Null())  # so that a rule may put the node inside a new one
        node.parent = stand_in.parent
        stand_in.replace(rules[type(node)](node))
    result: Node = root.this
    return result.pop()
