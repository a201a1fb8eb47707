"""Tells from metadata whether an asset's rows can have changed since they were measured.

A version is a text that differs once they have. None means that nothing tells.
"""

import re
from hashlib import sha256

from sqlglot import Dialect, exp

from trueup.core.assets import Relation, TableState
from trueup.core.errors import QueryError
from trueup.graph.trees import Binding, asset_of
from trueup.measure.lab import Lab
from trueup.measure.load_history import loads_of
from trueup.measure.shelf import recall, shelve
from trueup.sql.build import Node

_CLOCK = (
    r"(?:current_(?:date|time)\w*|localtime\w*|sysdate|utc_(?:date|time)\w*)(?:\s*\(\s*\))?"
    r"|(?:now|today|getdate|curdate|unix_timestamp|get_current_time\w*|[a-z]+_timestamp)\s*\(\s*\)"
)
_UNSTEADY = re.compile(
    rf"\b(?:{_CLOCK}|(?:age|rand\w*|\w*uuid\w*|read_\w+|\w+_scan)\s*\(|tablesample|using sample)"
    r"|\.(?:csv|json|parquet)(?:\.gz)?['\"]"
)
_CALL = re.compile(r"([\w.\"`]+)\s*\(")
# A column that only says when the rows were built moves no figure.
_STAMP = re.compile(rf",\s*(?:{_CLOCK})(?:::\w+)?\s+as\s+(\w+)\b(?!.*\b\1\b)", re.DOTALL)


def joined(*parts: object) -> str | None:
    """One version of several, which is unknown if any of them is."""
    return None if None in parts else sha256(repr(parts).encode()).hexdigest()[:24]


def version_of(lab: Lab, asset_id: str, binding: Binding = "any") -> str | None:
    if lab.options.cache is None or lab.world.overrides:
        return None
    is_live = asset_id in lab.world.live or lab.graph[asset_id].materialized == "ephemeral"
    find = _of_its_sql if binding == "sql" or (binding == "any" and is_live) else _of_its_table
    return lab.once(("version", asset_id, find), lambda: find(lab, asset_id))


def version_read_by(lab: Lab, query: Node, but: str | None = None) -> str | None:
    if lab.options.cache is None:
        return None
    read: set[tuple[str, Binding]] = set()
    for node in query.find_all(exp.Table, exp.Column):
        if asset_id := asset_of(node):
            read.add((asset_id, node.meta["binding"]))
        elif time := node.meta_get("borrowed"):
            read.add((time.parent, "stored"))
        elif isinstance(node, exp.Table) and node.db:
            return None  # one that dbt does not know
    return joined(*(version_of(lab, *one) for one in sorted(read) if one[0] != but))


def is_steady(sql: str) -> bool:
    """Whether it gives the same on the same tables, as far as its words show."""
    return not _UNSTEADY.search(_STAMP.sub("", sql.lower()))


def definition_of(lab: Lab, view: str) -> str | None:
    """A version of all but a view's inputs. None for a table, or if more than those decide it."""
    asset, state = lab.graph[view], state_of(lab, view)
    if view in lab.world.live or asset.materialized == "ephemeral":
        return code_of(lab, view)
    if not (state.is_view if state else asset.materialized == "view"):
        return None
    return joined(state.mark if state else "", code_of(lab, view), _columns_of(lab, view))


def state_of(lab: Lab, asset_id: str) -> TableState | None:
    relation = lab.graph[asset_id].relation
    return lab.once(("states",), lambda: _states(lab)).get(relation) if relation else None


def _of_its_table(lab: Lab, asset_id: str) -> str | None:
    asset, state = lab.graph[asset_id], state_of(lab, asset_id)
    if asset.external_sql or asset_id not in lab.catalog:
        return None
    if state.is_view if state else asset.materialized == "view":
        if asset_id in lab.world.live:
            return None  # its deployed SQL is known to be another
        return joined(definition_of(lab, asset_id), _of_its_sql(lab, asset_id))
    if state:
        return joined(state.mark, _columns_of(lab, asset_id))
    try:
        loads = loads_of(lab, asset_id)
    except QueryError:
        return None
    return joined(loads[-1].snapshot, loads[-1].at, _columns_of(lab, asset_id)) if loads else None


def _of_its_sql(lab: Lab, model: str) -> str | None:
    inputs = (version_of(lab, parent) for parent in lab.graph[model].parents)
    return joined(code_of(lab, model), *inputs)


def code_of(lab: Lab, model: str) -> str | None:
    """None if more than its inputs may decide its rows."""

    def find() -> str | None:
        sql, analysis = lab.graph[model].sql, lab.lineage[model]
        if not (sql and analysis.parse and not analysis.outside and is_steady(sql)):
            return None
        # A function that sqlglot does not know may be the user's own, and read anything.
        tree = analysis.written if _may_call_its_own(sql, lab.dialect) else None
        return None if tree and tree.find(exp.Anonymous, exp.AnonymousAggFunc) else joined(sql)

    return lab.once(("code", model), find)


def _may_call_its_own(sql: str, dialect: str) -> bool:
    """By its words, which spares most models the parsing."""
    engine = Dialect.get_or_raise(dialect)
    parser = engine.parser_class
    known = (parser.FUNCTIONS, parser.FUNCTION_PARSERS, engine.tokenizer_class.KEYWORDS)
    return not all(any(name in some for some in known) for name in _CALL.findall(sql.upper()))


def _columns_of(lab: Lab, asset_id: str) -> str:
    return str([(column.name, column.type) for column in lab.catalog.get(asset_id, ())])


def _states(lab: Lab) -> dict[Relation, TableState]:
    """With marks that are never late: one that may be is made new, unless nothing was written."""
    relations = (lab.graph[asset_id].relation for asset_id in lab.catalog)
    try:
        states = lab.warehouse.states(filter(None, relations))
    except QueryError:  # reading metadata can be a privilege of its own, and only saves work
        return {}
    then: dict[str, tuple[str, str]] = recall(lab, "states", "") or {}
    now = dict(then)
    for at, state in states.items():
        if state.everything and state.mark:
            mark, everything = then.get(str(at), ("", ""))
            if state.everything != everything and (state.lags or state.mark != mark):
                mark, everything = now[str(at)] = state.mark, state.everything
            states[at] = state._replace(mark=f"{mark} {everything}")
    if now != then:
        shelve(lab, "states", "", now)
    return states
