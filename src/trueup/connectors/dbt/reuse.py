"""Taking compiled SQL from an earlier manifest, for the nodes that would compile the same."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from trueup.graph.manifest import is_from_another_project

Node = dict[str, Any]

COMPILED = ("model", "snapshot", "test")
_FROM_COMPILING = (
    *("compiled", "compiled_code", "compiled_path", "extra_ctes", "extra_ctes_injected"),
    "depends_on",  # it gains the macros that only running the Jinja shows
)
_FROM_THE_RUN = (*_FROM_COMPILING, "build_path", "created_at", "primary_key", "batch")
_SEEN_BY_CHILDREN = ("relation_name", "config", "meta", "source_meta", "external")


@dataclass(frozen=True)
class Earlier:
    manifest: dict[str, Any]  # compiled with today's macros and vars; SQL in doubt is left out
    is_current: bool = False  # whether parsing the project would give the same nodes
    asked: bool = False  # whether a test's SQL holds what the warehouse answered then


def lacking(manifest: dict[str, Any]) -> dict[str, Node]:
    return {
        id: node
        for id, node in manifest["nodes"].items()
        if node["resource_type"] in COMPILED and not node.get("compiled")
        if node["config"].get("enabled") is not False and not is_from_another_project(node)
    }


def uncompiled(node: Node) -> Node:
    return {k: v for k, v in node.items() if k not in _FROM_COMPILING or k == "depends_on"}


def fill(manifest: dict[str, Any], earlier: dict[str, Any], failed: Container[str]) -> None:
    """Gives its SQL to each node that was parsed the same, as were those that it reads."""
    now, then = (
        one["nodes"] | one["sources"] | one.get("functions", {}) for one in (manifest, earlier)
    )

    def is_same(id: str) -> bool:
        node, old = now[id], then.get(id, {})
        own = (key for key in node.keys() | old.keys() if key not in _FROM_THE_RUN)
        if any(node.get(key) != old.get(key) for key in own):
            return False
        parents = node["depends_on"]["nodes"]
        return set(parents) == set(old["depends_on"]["nodes"]) and all(map(reads_same, parents))

    def reads_same(id: str) -> bool:
        if id not in now or id not in then:
            return False
        if now[id]["config"].get("materialized") == "ephemeral":
            return is_same(id)
        return all(now[id].get(key) == then[id].get(key) for key in _SEEN_BY_CHILDREN)

    for id, node in lacking(manifest).items():
        if id not in failed and then.get(id, {}).get("compiled") and is_same(id):
            node.update({key: then[id][key] for key in _FROM_COMPILING if key in then[id]})
