"""DuckDB, in whose dialect the templates are written."""

from collections.abc import Sequence

from sqlglot import exp

from trueup.core.assets import Column, Relation
from trueup.sql.build import Node, fill, lit
from trueup.sql.dialects.base import Dialect


class DuckDB(Dialect):
    ignores_case = True
    plain_name = r"[A-Za-z_]\w*"
    star_replace = True
    first_copy = "qualify"
    hashes_whole_rows = True
    counts_cheaply = False
    groups_by_sets = True
    distinct_apart = True
    locks = True

    def value_hash(self, text: Node) -> Node:
        return fill("hash($v) % 1000003", v=text)

    def quick_hash(self, values: Sequence[Node]) -> Node:
        return exp.Anonymous(this="hash", expressions=list(values))

    def is_among(self, text: Node, words: Sequence[str]) -> Node:
        """An IN would become a join and run on every row. The first character rules most out."""
        firsts = " " + "".join(dict.fromkeys(word[:1] + word[:1].upper() for word in words))
        return fill(
            """case when strpos($firsts, substr($t, 1, 1)) = 0 and ascii($t) < 128 then false
               else list_contains([$words], lower(trim($t))) end""",
            firsts=firsts,
            t=text,
            words=list(map(lit, words)),
        )

    def row_hash(self, columns: Sequence[Column]) -> Node:
        return fill("cast('0x' || substr(md5(cast(trueup_row as text)), 1, 15) as bigint)")

    def text_forms(self) -> Node:
        return text_forms()

    def session_zone(self) -> Node:
        return fill("select current_setting('TimeZone')")

    def find_schema(self, of: Relation) -> Node:
        return find_schema(of)


def text_forms() -> Node:
    return fill(
        """select cast(timestamptz '2026-01-15 12:00:00+00' as text),
        cast(timestamptz '2026-07-15 12:00:00+00' as text), cast(interval '1' day as text),
        cast(cast(1 as double) / 3 as text), cast(cast('a' as blob) as text)"""
    )


def find_schema(of: Relation) -> Node:
    template = """select 1 from information_schema.schemata
        where schema_name = $schema and catalog_name = coalesce($database, current_database())"""
    return fill(template, schema=of.namespace, database=of.database)


DIALECT = DuckDB("duckdb")
