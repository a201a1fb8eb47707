"""The warehouse's columns for a look-up. Opening a large DuckDB file takes longer than the rest."""

import json
from functools import cache
from hashlib import sha256

from trueup.connectors.file_cache import FileCache
from trueup.core.assets import Column
from trueup.core.base import utc_now
from trueup.graph.graph import Graph
from trueup.measure.lab import Lab, Options
from trueup.workspace.workspace import Workspace

Columns = dict[str, tuple[Column, ...]]


def stored_columns(workspace: Workspace, graph: Graph) -> Columns:
    """Kept for as long as the database's file stays as it is. A server is always asked."""
    warehouse, profile = workspace.recorded or workspace.warehouse, workspace.project.profile

    def asked() -> Columns:
        return Lab(graph, warehouse, Options(now=utc_now())).catalog

    if profile.adapter != "duckdb" or any(asset.external_sql for asset in graph.assets.values()):
        return asked()
    from trueup.connectors.warehouses.duckdb.file_state import file_state, reads_other_files

    if not (state := file_state(profile)):
        return asked()
    if "relations" not in graph.memo:
        named = [(a.id, *vars(a.relation).values()) for a in graph.assets.values() if a.relation]
        graph.memo["relations"] = sha256(json.dumps(named).encode()).hexdigest()
    key = sha256(json.dumps([state, graph.memo["relations"]]).encode()).hexdigest()
    files = FileCache(workspace.state / "graph", entries=1, secrets=workspace.secrets)
    if (kept := files.parsed("columns", key, _parse)) is not None:
        return kept
    found = asked()
    if not reads_other_files(warehouse) and file_state(profile) == state:
        flat = {id: [(one.name, one.type) for one in columns] for id, columns in found.items()}
        files.put("columns", key, json.dumps(flat).encode())
    return found


def _parse(content: bytes) -> Columns:
    column = cache(lambda name, type: Column(name=name, type=type))
    return {id: tuple(column(*one) for one in flat) for id, flat in json.loads(content).items()}
