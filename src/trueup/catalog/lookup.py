"""Opens the catalog for a look-up, even when dbt or the warehouse is out of reach."""

from functools import cache, partial

from trueup.catalog.manifest_cache import outline_of
from trueup.catalog.stored_columns import stored_columns
from trueup.connectors.dbt.project import Compiled
from trueup.core.assets import Asset
from trueup.core.base import utc_now
from trueup.core.errors import DbtError, TrueupError, UnavailableError
from trueup.graph.catalog import Catalog
from trueup.graph.graph import Graph
from trueup.graph.hops import joined
from trueup.graph.named_relations import with_named_relations
from trueup.measure.lab import Lab, Options
from trueup.workspace.artifacts import without_filtered_sql
from trueup.workspace.published_catalog import Stamp, outside_stamp, publish, stamp_of
from trueup.workspace.workspace import Workspace


def known_code(workspace: Workspace) -> Compiled:
    """The project compiled now, or else as a manifest last recorded it."""
    project = workspace.project
    if workspace.target:
        _ = project.profile  # a misspelt --target is bad usage, and no reason to look elsewhere
    try:
        return project.compile()
    except TrueupError as error:
        return workspace.artifacts.stand_in(error)


def known_graph(workspace: Workspace) -> Graph:
    return workspace.graph if workspace.detached else graph_with_notes(workspace)[0]


def graph_with_notes(workspace: Workspace) -> tuple[Graph, tuple[str, ...]]:
    """The notes are those of its compile."""
    outline = outline_of(workspace, lambda: known_code(workspace))
    return workspace.with_hops(outline.graph, outline.dialect), outline.notes


def open_catalog(
    workspace: Workspace, name: str, both_forms: bool = True, only_looks: bool = False
) -> tuple[Catalog, Asset]:
    """A caller that `only_looks` runs none of the SQL, so a recent compile is good enough."""
    if workspace.detached:
        return workspace.published, workspace.graph.resolve(name)
    code = cache(lambda: known_code(workspace))
    outline = outline_of(workspace, code, only_looks=only_looks)
    graph = workspace.with_hops(outline.graph, outline.dialect)
    asset = graph.resolve(name)
    notes = [*outline.notes, *joined(graph).notes]
    stored, target = None, None
    try:
        target = (workspace.recorded or workspace.warehouse).identity
        stored = stored_columns(workspace, graph)
        notes += [workspace.recorded.note] if workspace.recorded else []
    except TrueupError as error:
        notes.append(
            "The warehouse was not read, so columns come from the code alone: their types, their "
            f"spelling and what a source's `*` stands for are not known. The reason: {error}"
        )
    whole, result_cache = joined(graph), workspace.lineage_cache
    linked = with_named_relations(whole, outline.dialect, {}, result_cache)
    near = (*linked.ancestors(asset.id), asset.id, *linked.descendants(asset.id))
    incremental: dict[str, str] = {}
    wanted = both_forms and any(graph[id].is_incremental for id in near)
    if wanted and not workspace.artifacts.standing_in:
        try:
            compile = partial(workspace.project.compile, incremental=True)
            other = outline_of(workspace, compile, incremental=True, only_looks=only_looks)
            incremental = {model.id: model.sql for model in other.assets if model.sql}
            notes += [note for note in other.notes if note not in notes]
        except (DbtError, UnavailableError) as error:
            notes.append(f"Incremental models are traced in their full-refresh form only. {error}")
    safe = graph
    if workspace.artifacts.standing_in:
        safe = workspace.graph_of(without_filtered_sql(code()))
    catalog = Catalog(
        whole,
        safe,
        outline.dialect,
        outline.origin,
        target,
        notes,
        stored,
        incremental,
        result_cache,
    )
    # The outline outlives a call for as long as the code is the same, and so can what was traced.
    inputs = outside_stamp(workspace), stored, incremental
    slot = "lineage", bool(incremental)
    if (kept := outline.graph.memo.get(slot)) and kept[0] == inputs:
        catalog.lineage = kept[1]
    outline.graph.memo[slot] = inputs, catalog.lineage
    return catalog, asset


def refresh(workspace: Workspace) -> Stamp:
    """Publishes the code and the columns, and measures nothing."""
    compiled = known_code(workspace)
    warehouse = workspace.recorded or workspace.warehouse
    lab = Lab(workspace.graph_of(compiled), warehouse, Options(now=utc_now()))
    stamp = publish(workspace, compiled, lab.catalog) or stamp_of(workspace)
    assert stamp
    return stamp
