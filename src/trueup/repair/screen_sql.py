"""Somebody else's SQL, once compiled. It may reach nothing outside the graph that it did not."""

import re
from collections.abc import Iterator

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from trueup.domain.assets import Asset, DataTest
from trueup.domain.errors import RefusedError
from trueup.graph.graph import Graph
from trueup.graph.trees import Parser, asset_of
from trueup.lab.lab import Lab
from trueup.sql.build import Node

# sqlglot knows the standard functions. Any other could read a file or a setting.
_ALSO_PURE = frozenset(
    ("age", "btrim", "cardinality", "date_part", "hash", "isfinite", "make_date", "num_nonnulls")
) | frozenset(("num_nulls", "octet_length", "regexp_match", "strip_accents", "timezone"))
_IMPURE = ("read", "current", "session", "local", "rand", "uuid", "nextvalue", "xml")
_OUTSIDE = (
    *(exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock, exp.Placeholder, exp.Parameter),
    *(exp.Summarize, exp.Describe, exp.Show, exp.ObjectIdentifier),
    exp.Pivot,  # it makes names of values, and errors show names
    # PostgreSQL reads `(x).f` as f(x), and `t.f` too where t is a set of scalars.
    *(exp.Dot, exp.Unnest, exp.Lateral),
)


def screened(lab: Lab, graph: Graph, *, incremental: bool = False) -> Lab:
    """A lab for the offered code, whose changed SQL runs only as it was read here."""
    if graph.assets.keys() != {a.id for a in lab.graph.assets.values() if a.kind != "external"}:
        raise RefusedError("The fix adds or removes a model. Edit existing models only.")
    old: dict[str, Asset | DataTest] = {**lab.graph.assets, **lab.graph.tests}
    new: dict[str, Asset | DataTest] = {**graph.assets, **graph.tests}
    changed = [node for id, node in new.items() if id not in old or node.sql != old[id].sql]
    if incremental:  # dbt compiles nothing else in that form
        changed = [node for node in changed if isinstance(node, Asset) and node.is_incremental]
    for node in changed:
        if not node.sql:
            raise RefusedError(f"{node.name} no longer compiles. Check it with `dbt compile`.")
        try:
            had = (
                set(_reach(lab, lab.graph, old[node.id], incremental)) if node.id in old else set()
            )
            gained = [what for what in _reach(lab, graph, node, incremental) if what not in had]
        except (SqlglotError, RecursionError):
            raise RefusedError(
                f"{node.name} cannot be read as a single SELECT. Correct its SQL."
            ) from None
        if gained:
            raise RefusedError(
                f"{node.name} would newly use {gained[0][:80]}, which is not known to be harmless. "
                "Keep to standard SQL on tables that are named with ref() or source()."
            )
    other = lab.for_code(graph)
    other.untrusted = frozenset(node.id for node in changed)
    return other


def _reach(lab: Lab, graph: Graph, node: Asset | DataTest, incremental: bool) -> Iterator[str]:
    """All that the SQL does besides computing from its parents."""
    sql = node.sql or "select 1"
    yield from re.findall(r"\{[{%].{0,40}", sql)  # a later step could render it
    # The parser drops CTEs named as dbt names its ephemeral models, so none may pose as one.
    above = (graph[a] for parent in node.parents for a in (parent, *graph.ancestors(parent)))
    pasted = {asset.name.lower() for asset in above if asset.materialized == "ephemeral"}
    yield from (m[0] for m in re.finditer(r"__dbt__cte__(\w*)", sql.lower()) if m[1] not in pasted)
    parsed = Parser(graph, lab.dialect).parse(sql, node.parents)
    tree = normalize_identifiers(parsed, dialect=lab.dialect)
    for part in tree.walk():
        if asset := asset_of(part):
            if asset not in node.parents and not (incremental and asset == node.id):
                yield f"the table of {asset}"
        elif _is_outside(part):
            # A table's alias and joins may change.
            named = part.parts if isinstance(part, exp.Table) and part.this else [part]
            yield ".".join(piece.sql(lab.dialect, comments=False) for piece in named)


def _is_outside(node: Node) -> bool:
    if isinstance(node, exp.Table):
        plain = isinstance(node.this, exp.Identifier) and not node.db
        return not (plain and node.name in _ctes_before(node))
    if isinstance(node, exp.Anonymous | exp.AnonymousAggFunc):
        return node.name.lower() not in _ALSO_PURE
    if isinstance(node, exp.DataType):
        return node.this is exp.DataType.Type.USERDEFINED  # a cast to it can look names up
    if isinstance(node, exp.In):
        return bool(node.args.get("field"))  # `x in name` can read a table
    return isinstance(node, _OUTSIDE) or (
        isinstance(node, exp.Func) and node.key.startswith(_IMPURE)
    )


def _ctes_before(node: Node) -> Iterator[str]:
    """The names in scope. Elsewhere, a CTE's name means a table or a file."""
    while parent := node.parent:
        if isinstance(parent, exp.With):
            yield from (cte.alias for cte in parent.expressions[: node.index or 0])
        elif (own := parent.args.get("with_")) and own is not node:
            yield from (cte.alias for cte in own.expressions)
        node = parent
