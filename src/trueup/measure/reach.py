"""Which tables and columns reach what people use."""

from trueup.graph.graph import Graph
from trueup.graph.tracing import Ref
from trueup.measure.lab import Lab


def is_final(graph: Graph, id: str) -> bool:
    """Whether people use it: a model that no model reads or a snapshot keeps, or any table that an
    exposure or a hop reads."""
    readers = [graph[child] for child in graph.children(id)]
    if graph[id].kind == "model":
        return {reader.kind for reader in readers} != {"model"}
    return graph[id].is_table and not all(reader.is_table for reader in readers)


def reaching_exposures(lab: Lab) -> set[str]:
    """The assets that an exposure or a hop is made from."""

    def find() -> set[str]:
        found: set[str] = set()
        for id in reversed(lab.graph.assets):
            if id in found or not lab.graph[id].is_table:
                found.update(lab.graph[id].parents)
        return found

    return lab.once(("reaching exposures",), find)


def final_models(lab: Lab, asset_id: str) -> list[str]:
    """The models at or below an asset that people use."""
    graph = lab.graph
    own = [asset_id] if graph[asset_id].kind == "model" else []
    return [m for m in (*own, *lab.models_below(asset_id)) if graph[m].sql and is_final(graph, m)]


def is_read(lab: Lab, column: Ref) -> bool:
    """Whether it reaches a stored or final model, or decides which rows one has."""
    graph = lab.graph
    if graph[column.asset].kind == "model":
        return True
    finals = lab.once(("finals", column.asset), lambda: set(final_models(lab, column.asset)))
    carried = {found.asset for found in lab.lineage.downstream(column)}
    return (
        any(graph[model].holds_rows or model in finals for model in carried)
        or any(lab.lineage[child].gap for child in graph.children(column.asset))
        or bool(lab.lineage.uses_of(column))
    )
