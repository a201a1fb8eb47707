"""A warehouse of any dialect that keeps the SQL it is sent, and has DuckDB give the answers.

The code under test takes the branches of that dialect. DuckDB runs the tree that each query was
rendered from, so an answer does not depend on the text that is being tested.
"""

import sys
from contextlib import contextmanager, nullcontext
from dataclasses import fields

from sqlglot import exp

from trueup.core.assets import Column, Relation
from trueup.execute.ports import Ports
from trueup.sql.dialects import dialect_named
from trueup.sql.dialects.duckdb import DIALECT as DUCKDB
from trueup.sql.kinds import kind_of

# Methods of a dialect that call the engine's own functions. DuckDB answers with its version.
NATIVE = ("value_hash", "quick_hash", "row_hash", "steady_text", "current_role", "text_forms")
NATIVE += ("compared_text",)
# Where a catalogue's name for a type is not sqlglot's.
_SPARK = {"TIMESTAMP WITH TIME ZONE": "timestamp"}
TYPES = {
    "snowflake": {"TIMESTAMP": "timestamp_ntz", "TIMESTAMP WITH TIME ZONE": "timestamp_tz"},
    "spark": _SPARK,
    "databricks": _SPARK,
}


class Recorder:
    identity = "recorder"

    def __init__(self, dialect, database, monkeypatch):
        self.dialect, self.database = dialect, database
        self.sent = {}  # each statement once, in order, with the module that sent it
        self._trees = {}
        engine = dialect_named(dialect)
        monkeypatch.setattr(engine, "rewrite", self._keeping_trees(engine.rewrite))
        for method in NATIVE if engine is not DUCKDB else ():
            both = _with_twin(getattr(engine, method), getattr(DUCKDB, method))
            monkeypatch.setattr(engine, method, both)

    def spelt(self, name):
        return dialect_named(self.dialect).unquoted(name)

    def relation(self, dotted):
        schema, name = map(self.spelt, dotted.split("."))
        return Relation(namespace=schema, name=name)

    @property
    def ports(self):
        """For `trueup.execute`, with this as reader and as writer."""
        unused = dict.fromkeys(field.name for field in fields(Ports))
        return Ports(**unused | {"reader": lambda: nullcontext(self), "writer": lambda: self})

    @property
    def queries(self):
        return len(self.sent)

    def keep(self, *statements):
        """For SQL that a case builds and does not run."""
        frame = sys._getframe()
        while frame.f_globals["__name__"] in (
            __name__,
            "trueup.measure.world",
            "trueup.measure.kept",
            "trueup.measure.day_marks",
        ):
            frame = frame.f_back
        module = frame.f_globals["__name__"]
        for sql in statements:
            self.sent.setdefault(sql, module if module.startswith("trueup.") else "")

    def rows(self, sql):
        self.keep(sql)
        return self.database.execute(self._for_duckdb(sql)).fetchall()

    def describe(self, sql):
        self.keep(sql)
        return self._columns(self._for_duckdb(sql))

    def catalog(self, relations):
        query = "select table_schema, table_name from information_schema.tables"
        held = {self.relation(".".join(row)) for row in self.database.execute(query).fetchall()}
        return {r: self._columns(f"from {r.namespace}.{r.name}") for r in relations if r in held}

    def loads(self, relation, since):
        return []

    def pseudo_columns(self, relation):
        return ()

    @contextmanager
    def transaction(self, locking=None):
        """Statements are kept and not run, so each gives no rows."""
        yield lambda sql: self.keep(sql) or []

    def text(self):
        def shown(sql, module):
            if sql in self._trees:  # else it was written as text
                tree = self._trees[sql][1]
                sql = tree.sql(self.dialect, pretty=True, max_text_width=100, comments=False)
            return f"-- {module}\n" * bool(module) + f"{sql};\n"

        return "\n".join(shown(*each) for each in self.sent.items())

    def _keeping_trees(self, rewrite):
        def keeping(tree):
            rewritten = rewrite(tree).copy()
            self._trees[rewritten.sql(self.dialect, comments=False)] = tree.copy(), rewritten
            return rewritten.copy()

        return keeping

    def _for_duckdb(self, sql):
        return _twins(self._trees[sql][0]).sql("duckdb") if sql in self._trees else sql

    def _columns(self, query):
        found = self.database.execute(f"describe {query}").fetchall()
        return tuple(Column(name=self.spelt(n), type=self._type(t)) for n, t, *_ in found)

    def _type(self, in_duckdb):
        translated = exp.DataType.build(in_duckdb, dialect="duckdb").sql(self.dialect)
        own = TYPES.get(self.dialect, {}).get(in_duckdb, translated)
        assert kind_of(own, self.dialect) == kind_of(in_duckdb, "duckdb"), f"Add {own} to TYPES."
        return own


def _with_twin(own, duckdb):
    def both(*arguments):
        if node := own(*arguments):
            node.meta["twin"] = duckdb(*arguments)
        return node

    return both


def _twins(tree):
    return tree.transform(lambda node: _twins(twin) if (twin := node.meta_get("twin")) else node)
