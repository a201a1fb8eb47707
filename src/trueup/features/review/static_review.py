"""A review that runs none of the branch's Jinja, SQL or hooks. Only the base is compiled."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import cache
from typing import NoReturn

from trueup.connectors.dbt.project import Compiled
from trueup.core.base import utc_now
from trueup.core.errors import QueryError
from trueup.features.contracts.reading import binding
from trueup.features.review.change import Change, Version
from trueup.features.review.code_fixes import respellings
from trueup.features.review.data.comparison import not_compared
from trueup.features.review.policy import applicable
from trueup.features.review.review import (
    Read,
    Review,
    data_of,
    effects_of,
    reported,
    required_properties,
)
from trueup.features.review.rules.data_changes import beyond_limits
from trueup.features.review.rules.incremental import lost_columns
from trueup.features.review.rules.registry import remarks
from trueup.features.review.static_render import StaticRender
from trueup.features.review.types import Remark
from trueup.graph.graph import Graph
from trueup.graph.lineage import Lineage
from trueup.measure.wording import listed
from trueup.workspace.artifacts import dialect_of
from trueup.workspace.scan_history import ScanHistory, open_lab
from trueup.workspace.workspace import Workspace

_CODE = (".sql", ".py", ".csv", ".jinja", ".j2")


def review_static(
    workspace: Workspace,
    fork: str,
    changed: Sequence[str],
    read: Read,
    why: str = "",
    manifest: Compiled | None = None,
) -> Review:
    """`changed` and `read` are the branch's, by paths from the project's folder.

    Given a `manifest`, not even the base is compiled.
    """
    ours = [path for path in changed if not path.startswith("../")]
    earlier = cache(lambda path: workspace.git.read(fork, path))
    if manifest:
        base, unrendered = _as_in_base(workspace, manifest, fork, ours, earlier)
    else:
        base, unrendered = workspace.graph_of(workspace.project.compile(revision=fork)), {}
    described = [path for path in ours if path.endswith((".yml", ".yaml"))]
    base = _less_what_is_in(base, described)
    workspace.settings, _ = applicable(workspace.settings, base)
    old = open_lab(workspace, ScanHistory(), utc_now(), base)
    unrun = StaticRender(base, old.dialect, workspace.project.model_paths, cache(read))
    new = old.for_code(unrun.graph(ours))
    # What is built of a file that was not read says nothing about the columns that it has now.
    unknown = {a.id for a in new.graph.assets.values() if a.path in ours and not a.sql}
    new.catalog = {id: columns for id, columns in old.catalog.items() if id not in unknown}
    new.warehouse = copy(old.warehouse)
    new.warehouse.rows = new.warehouse.describe = _refuse  # type: ignore[method-assign]

    def incremental() -> Lineage:
        assets = (a.but(sql=unrun.incremental.get(id, a.sql)) for id, a in new.graph.assets.items())
        return Lineage(Graph(base.project, assets, ()), new.dialect, new.lineage.stored_columns)

    bound = binding(workspace, base, fork, read)
    change = Change(
        Version(old, earlier, {}, lambda: old.lineage),
        Version(new, unrun.read, {}, cache(incremental)),
        reads_data=False,
        runs_code=False,
        required=required_properties(workspace, new.graph),
        contracts=bound.contracts,
        prefix=workspace.git.prefix,
    )
    found, unfinished = remarks(change)
    found = [*unrun.remarks, *_for_unread_yaml(found, described, base)]
    models = {
        asset.path
        for graph in (base, new.graph)
        for asset in graph.assets.values()
        if asset.kind == "model" and asset.sql
    }
    roots = tuple(f"{folder}/" for folder in workspace.project.code_paths)
    others = (p for p in ours if p.endswith(_CODE) and p.startswith(roots) and p not in models)
    unread = dict.fromkeys(others, "only running it would tell what it does") | unrun.unread
    unread |= {path: f"in the base, {reason}" for path, reason in unrendered.items()}
    unread = _untraced_readers(change) | unread
    notes = [f"This was a static review: none of the branch's code was run. {why}".strip()]
    notes += [f"Changes to {listed(described)} were not read."] * bool(described)
    edits = respellings(change, found)
    notes += lost_columns(change, found)
    comparisons = not_compared(change, "a static review runs none of the branch's code")
    return reported(
        workspace,
        fork,
        [*found, *beyond_limits(workspace.settings, change, comparisons, (), set())],
        **data_of(comparisons, [*described, *unread]),
        **effects_of(change),
        mode="static",
        fix=workspace.git.diff(edits) or None,
        edits=edits,
        unfinished=unfinished | {path: f"Not read: {reason}." for path, reason in unread.items()},
        notes=(*notes, *bound.notes, *change.notes),
    )


def _as_in_base(
    workspace: Workspace, manifest: Compiled, fork: str, changed: Sequence[str], read: Read
) -> tuple[Graph, dict[str, str]]:
    """A manifest may be of any commit, the branch's too. So a model whose code is not the base's
    is rendered from the base's file. Also gives why some could not be.
    """
    graph = workspace.graph_of(manifest)
    own = (a for a in graph.assets.values() if a.kind == "model" and a.package == graph.project)
    known = {asset.path for asset in graph.assets.values()} | {
        node.get("original_file_path")
        for each in (manifest.manifest.get("disabled") or {}).values()
        for node in each
    }
    folders = workspace.project.model_paths
    files = (
        f for at in folders for f in workspace.git.files(fork, at, lambda f: f.endswith(".sql"))
    )
    code = {model.path: model.raw_sql.strip() for model in own if model.path and model.sql}
    others = [
        path
        for path in dict.fromkeys([*code, *changed, *(f for f in files if f not in known)])
        if code.get(path) != ((text := read(path)) and text.removeprefix("\ufeff").strip())
    ]
    unrun = StaticRender(graph, dialect_of(manifest), workspace.project.model_paths, read)
    return unrun.graph(others), unrun.unread


def _untraced_readers(change: Change) -> dict[str, str]:
    """Nothing asks the warehouse here, so only lineage could show that they still run."""
    lab = change.new.lab
    return {
        asset.path or asset.label: f"its input loses {listed(lost)}, and {gap}"
        for asset in (lab.graph[id] for id in change.reached)
        if (gap := lab.lineage[asset.id].gap)
        if (lost := [name for parent in asset.parents for name in change.lost(parent)])
    }


def _refuse(sql: str) -> NoReturn:
    raise QueryError("A static review sends none of the branch's SQL to the warehouse.")


def _less_what_is_in(graph: Graph, files: Sequence[str]) -> Graph:
    """The branch may have brought these tests and contracts into line, so they prove nothing."""
    assets = (a.but(contract={}) if a.yaml_path in files else a for a in graph.assets.values())
    tests = (test for test in graph.tests.values() if test.path not in files)
    return Graph(graph.project, assets, tests, graph.notes, graph.writers)


def _for_unread_yaml(found: Iterable[Remark], files: Sequence[str], base: Graph) -> list[Remark]:
    """A new model's owner and properties, or a new mark, may be in YAML that was not read."""
    return [
        one.but(severity="warning") if files and one.rule == "sensitive_column" else one
        for one in found
        if one.rule not in ("missing_owner", "missing_property")
        or (one.asset in base and not files)
    ]
