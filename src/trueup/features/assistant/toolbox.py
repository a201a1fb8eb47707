"""A chat's tools: the operations that agents have, held to the project's scope at each call."""

import json
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, Literal

from pydantic import Field

from trueup.catalog.lineage_document import MAX_EDGES, MAX_NODES, column_edges, neighbourhood
from trueup.catalog.lookup import known_graph, open_catalog
from trueup.core.access import Identity
from trueup.core.chats import Skill
from trueup.core.errors import ForbiddenError, InputError, NotFoundError
from trueup.core.notes_and_facts import Fact
from trueup.core.plans import Proposal
from trueup.features.assistant.settings import ASSISTANT
from trueup.features.assistant.tools import Result, Tool, tool
from trueup.features.datahub.settings import DATAHUB
from trueup.features.metrics.questions import Answer
from trueup.graph import mermaid
from trueup.operations import all_operations
from trueup.operations.declare import Arguments, AssetName, Served
from trueup.workspace.published_catalog import stamp_of
from trueup.workspace.workspace import Workspace

MAX_TABLES = 12


def diagram(workspace: Workspace, kind: str, names: Sequence[str]) -> str:
    catalog, first = open_catalog(workspace, names[0], both_forms=False)
    graph = catalog.graph
    assets = list({one.id: one for one in map(graph.resolve, names)}.values())
    if kind == "lineage":
        near = {one.id: one for asset in assets for one in neighbourhood(graph, asset)}
        return mermaid.tables(assets if len(near) > MAX_NODES else list(near.values()))
    if kind == "columns":
        edges = column_edges(catalog, first)
        if not 0 < len(edges) <= MAX_EDGES:
            raise InputError(
                f"{first.label} has {len(edges)} traced inputs, and 1 to {MAX_EDGES} can be drawn."
            )
        return mermaid.columns(edges, graph)
    stored = catalog.stored or {}
    if unbuilt := [one.label for one in assets if one.id not in stored]:
        raise InputError(f"The warehouse has no {unbuilt[0]}, so its schema is not verified.")
    return mermaid.schema({one.id: stored[one.id] for one in assets}, graph)


MAX_DISCOVERED = 2_000
# A URN in a description is somebody's text, and discovers nothing.
_NAMES_ENTITIES = ("urn", "urns", "upstream", "downstream", "siblings", "replacement")
_WITHHELD = "The person sees the result. This project does not let you: do not guess at it."


class Drawing(Arguments):
    kind: Literal["lineage", "columns", "schema"]
    assets: list[AssetName] = Field(min_length=1, max_length=MAX_TABLES)


class OfSkill(Arguments):
    name: str
    file: str | None = Field(None, description="One that the skill names. Default: its SKILL.md.")


class Toolbox:
    def __init__(
        self, home: Workspace, who: Identity, skills: Sequence[Skill], discovered: Iterable[str]
    ) -> None:
        self._home, self._who = home, who.as_agent()
        self._skills = {skill.name: skill for skill in skills}
        self.discovered = dict.fromkeys(discovered)

    def tools(self) -> list[Tool]:
        offered = [
            Tool(one.name, one.about, one.takes.model_json_schema(), partial(self._invoke, one))
            for one in all_operations().values()
            if self._offers(one)
        ]
        return [*offered, tool(self.draw), *[tool(self.read_skill)] * bool(self._skills)]

    def draw(self, given: Drawing) -> Result:
        """Shows the person a Mermaid diagram, made from the project's verified schemas."""
        with self._opened(needs_warehouse=False) as workspace:
            source = diagram(workspace, given.kind, given.assets)
        return Result(source, shown={"mermaid": source})

    def read_skill(self, given: OfSkill) -> Result:
        """Gives the instructions of a skill that is attached to this chat."""
        if not (skill := self._skills.get(given.name)):
            raise NotFoundError(f"The skills of this chat are {', '.join(self._skills)}.")
        if given.file and given.file not in skill.files:
            raise NotFoundError(f"It has these files: {', '.join(skill.files) or 'none'}.")
        return Result(skill.files[given.file] if given.file else skill.body)

    def _offers(self, operation: Served) -> bool:
        """Of those that change anything, only the ones whose result waits for an owner."""
        gives = operation.gives
        waits = issubclass(gives, Proposal | Fact) or "proposal" in gives.model_fields
        return (
            operation.tool
            and operation.is_of_use(self._home.config)
            and (operation.effect == "reads" or waits)
        )

    def _opened(self, needs_warehouse: bool) -> Workspace:
        """Afresh for each call, so that no connection or budget is held while the model thinks."""
        workspace = self._home.afresh(self._who)
        workspace.in_worker = self._home.in_worker
        # A command looks at its own checkout. A worker has no reason to wait for dbt.
        workspace.detached = bool(
            workspace.in_worker and not needs_warehouse and stamp_of(workspace)
        )
        return workspace

    def _invoke(self, operation: Served, arguments: dict[str, Any]) -> Result:
        with self._opened(operation.needs_warehouse) as workspace:
            if isinstance(name := arguments.get("entity"), str) and name.startswith("urn:"):
                self._require_known(workspace, name)
            answer = operation.invoke(workspace, arguments)
        told = json.loads(answer.model_dump_json(exclude_defaults=operation.effect == "reads"))
        self.discovered = dict.fromkeys([*self.discovered, *_urns(told)][-MAX_DISCOVERED:])
        if isinstance(answer, Answer):
            shown = json.loads(answer.model_dump_json())
            allowed = ASSISTANT.of(self._home.config).rows
            return Result(told if allowed else told | {"rows": _WITHHELD}, shown=shown)
        proposal = answer if isinstance(answer, Proposal) else getattr(answer, "proposal", None)
        if isinstance(proposal, Proposal) and proposal.id:
            waiting = {
                "proposal": proposal.id,
                "status": "No owner has decided. Nothing is written.",
            }
            return Result(dict(waiting), waits_for=proposal.id)
        return Result(told)

    def _require_known(self, workspace: Workspace, urn: str) -> None:
        """On top of `datahub.scope`, which the operation holds every entity to."""
        hub = DATAHUB.of(workspace.config)
        if urn in self.discovered or (hub and any(fnmatchcase(urn, p) for p in hub.scope.urns)):
            return
        if not any(urn in asset.urns for asset in known_graph(workspace).assets.values()):
            raise ForbiddenError(
                "That entity is not the project's, and no search in this chat has found it. Use "
                "datahub_search, which stays within the project's scope."
            )


def _urns(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _urns(inner, name) if name not in ("definition", "properties") else ()
    elif isinstance(value, list):
        for inner in value:
            yield from _urns(inner, key)
    elif key in _NAMES_ENTITIES and isinstance(value, str) and value.startswith("urn:"):
        yield value
