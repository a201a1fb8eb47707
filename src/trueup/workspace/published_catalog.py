"""The catalog as the last scan left it in the store, for a server with no warehouse."""

import threading
import time
from collections.abc import Mapping
from datetime import datetime
from hashlib import sha256

from trueup.connectors.dbt.project import Compiled
from trueup.core.assets import Asset, Column, DataTest, Origin
from trueup.core.base import Frozen, utc_now
from trueup.core.errors import UnavailableError
from trueup.graph.catalog import Catalog
from trueup.graph.graph import Graph
from trueup.graph.hops import joined
from trueup.graph.manifest import read_manifest
from trueup.graph.masked_sql import masked
from trueup.store.external_systems import hops_stamp
from trueup.workspace.artifacts import dialect_of
from trueup.workspace.external_assets import extended
from trueup.workspace.workers import call_worker, workers
from trueup.workspace.workspace import Workspace

_KIND = "catalog"
_loading = threading.Lock()


class Stamp(Frozen):
    """Small, so that each request can ask whether the rest has changed."""

    digest: str
    target: str
    origin: Origin
    at: datetime
    assets: int


class _Contents(Frozen):
    project: str
    dialect: str
    assets: tuple[Asset, ...]
    tests: tuple[DataTest, ...]
    columns: dict[str, tuple[Column, ...]]
    notes: tuple[str, ...]


def stamp_of(workspace: Workspace) -> Stamp | None:
    with workspace.store.reading() as tx:
        stored = tx.recall_one(_KIND, "stamp")
    return Stamp.model_validate(stored) if stored else None


def publish(
    workspace: Workspace, compiled: Compiled, columns: Mapping[str, tuple[Column, ...]]
) -> Stamp | None:
    """None if it was left alone: a laptop's own target must not replace a shared catalog."""
    old, target = stamp_of(workspace), (workspace.recorded or workspace.warehouse).identity
    if old and old.target != target and workspace.store_url and not workspace.in_worker:
        return None
    graph = read_manifest(compiled.manifest, compiled.origin)
    contents = _Contents(
        project=graph.project,
        dialect=dialect_of(compiled),
        assets=tuple(asset.but(origin=None) for asset in graph.assets.values()),
        tests=tuple(test.but(sql=None) for test in graph.tests.values()),
        columns=dict(columns),
        notes=graph.notes,
    )
    stamp = Stamp(
        digest=sha256(contents.model_dump_json().encode()).hexdigest(),
        target=target,
        origin=compiled.origin,
        at=utc_now(),
        assets=len(graph.assets),
    )
    text = None if old and old.digest == stamp.digest else _masked(contents)
    with workspace.store.transaction() as tx:
        if (tx.recall_one(_KIND, "stamp") or {}).get("digest") != stamp.digest:
            tx.remember(_KIND, "contents", text or _masked(contents))
        tx.remember(_KIND, "stamp", stamp.model_dump(mode="json"))
    return stamp


def _masked(contents: _Contents) -> str:
    assets = masked(contents.assets, contents.dialect)
    return contents.but(assets=assets).model_dump_json(exclude_defaults=True)


def outside_stamp(workspace: Workspace) -> object:
    """Equal for as long as the hops around dbt's assets are the same."""
    config = workspace.settings
    with workspace.store.reading() as tx:
        added = [feature.graph_stamp(config, tx) for feature in workspace.features]
        return tx.notes(), hops_stamp(tx), config.connections, added


def has_catalog(workspace: Workspace) -> bool:
    """Or a worker, from which `published` would get one."""
    return bool(stamp_of(workspace) or workers(workspace))


def published(workspace: Workspace) -> Catalog:
    if not (stamp := stamp_of(workspace)) and workers(workspace):
        call_worker(workspace, "refresh_catalog", {})
        stamp = stamp_of(workspace)
    if not stamp:
        raise UnavailableError(
            "No catalog has been published yet. Run `trueup scan`, or start `trueup worker`."
        )
    store, config = workspace.store, workspace.settings
    key = stamp.digest, stamp.target, outside_stamp(workspace)
    with _loading:
        if store.cache.get(_KIND, (None,))[0] != key:
            with store.reading() as tx:
                held = _Contents.model_validate_json(tx.recall_one(_KIND, "contents"))
                graph = extended(
                    Graph(held.project, held.assets, held.tests, held.notes),
                    config,
                    tx,
                    held.dialect,
                )
            about = list(joined(graph).notes)
            catalog = Catalog(
                joined(graph), graph, held.dialect, stamp.origin, stamp.target, about, held.columns
            )
            store.cache[_KIND] = key, catalog
        found: Catalog = store.cache[_KIND][1]
    found.origin = stamp.origin
    store.cache[_KIND, "checked"] = time.monotonic(), found.measurable
    return found


def recent_graph(workspace: Workspace) -> Graph | None:
    """The published graph, if it was found current within the last second."""
    at, graph = workspace.store.cache.get((_KIND, "checked"), (0, None))
    return graph if time.monotonic() - at < 1 else None
