"""Which assets a page draws, and what it says in each box."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from trueup.catalog.blast_radius import as_affected
from trueup.core.errors import UnavailableError
from trueup.core.incidents import Affected, Incident
from trueup.graph.graph import Graph
from trueup.web import wording
from trueup.web.drawing import Drawing, layered
from trueup.workspace.workspace import Workspace

MOST = 24


@dataclass(frozen=True)
class Sandbox:
    label: str
    detail: str
    role: str  # cause, symptom, focus or none


@dataclass(frozen=True)
class Picture:
    drawing: Drawing
    boxes: dict[str, Sandbox]
    left_out: int


def blast_radius(workspace: Workspace, incident: Incident) -> Picture | None:
    """None with no catalog, or one that no longer has the cause. The page's list still stands."""
    try:
        graph = workspace.graph
    except UnavailableError:
        return None
    cause = incident.cause.asset
    if cause not in graph:
        return None
    roles = {symptom.asset: "symptom" for symptom in incident.symptoms} | {cause: "cause"}
    reached = [id for id in dict.fromkeys((cause, *incident.blast_radius)) if id in graph]
    return _picture(graph, reached, roles)


def neighbours(graph: Graph, id: str) -> Picture:
    """Two steps each way, the nearest first."""
    above, below = list(graph[id].parents), graph.children(id)
    further = [
        *(grand for parent in above for grand in graph[parent].parents),
        *(grand for child in below for grand in graph.children(child)),
    ]
    near = dict.fromkeys((id, *above[: MOST // 2], *below, *above, *further))
    return _picture(graph, near, {id: "focus"})


@dataclass(frozen=True)
class Reach:
    tables: list[str]
    readers: list[tuple[Affected, list[str]]]  # each with those of the reached assets that it reads


def reach(graph: Graph, id: str, below: Sequence[str]) -> Reach:
    """Readers are all that is no table: dashboards, syncs and the like. Deadlines come first."""
    reached, assets = {id, *below}, [graph[one] for one in below]
    readers = [
        (as_affected(asset), [parent for parent in asset.parents if parent in reached])
        for asset in assets
        if not asset.is_table
    ]
    return Reach(
        tables=[asset.id for asset in assets if asset.is_table],
        readers=sorted(readers, key=lambda reader: not reader[0].deadline),
    )


def _picture(graph: Graph, wanted: Iterable[str], roles: dict[str, str]) -> Picture:
    ids = list(wanted)
    shown = list(islice(ids, MOST))
    boxes = {}
    for asset in (graph[id] for id in shown):
        who = ", ".join(asset.owners) or asset.materialized or asset.kind
        boxes[asset.id] = Sandbox(wording.short(asset.id), who, roles.get(asset.id, "none"))
    drawing = layered({id: graph[id].parents for id in shown})
    return Picture(drawing, boxes, len(ids) - len(shown))
