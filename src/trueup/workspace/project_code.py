"""Gives the stages the project's code and commits, from dbt and git."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from functools import cached_property
from itertools import takewhile
from typing import Any

from trueup.connectors.dbt.project import Compiled
from trueup.connectors.dbt.row_fix import printing_hooks, read_hooks
from trueup.core.assets import Asset, Commit, Hook
from trueup.core.plans import Edit
from trueup.diagnose.own_fixes import holds_fix
from trueup.graph.graph import Graph
from trueup.graph.manifest import read_manifest
from trueup.measure.findings import UnitTest
from trueup.workspace.workspace import Workspace

_RECENT = timedelta(days=45)
_FIRST_LOOK = timedelta(days=7)  # how far back a first scan asks what commits did
_MAX_COMMITS = 200


class ProjectCode:
    def __init__(
        self,
        workspace: Workspace,
        now: datetime,
        judged: Mapping[str, str] | None = None,
        fixes: Callable[[], Sequence[Sequence[Edit]]] = tuple,
    ) -> None:
        """`judged` marks commits: `cleared` by a scan, `accepted` by an owner, a `fix`, or the
        cause of an `open` incident. `fixes` gives the code changes proposed so far, newest first.
        """
        self._workspace = workspace
        self.now = now
        self._judged = judged or {}
        self._fixes = fixes
        self._graphs: dict[object, Graph] = {}
        self._nodes: dict[tuple[Edit, ...], dict[str, dict[str, Any]]] = {}

    @property
    def nests_test_arguments(self) -> bool:
        version = self._workspace.compiled.manifest["metadata"].get("dbt_version", "0.0")
        return tuple(int(part) for part in version.split(".")[:2]) >= (1, 11)

    def read(self, path: str, revision: str | None = None) -> str | None:
        if revision:
            return self._workspace.git.read(revision, path)
        file = self._workspace.folder / path
        try:
            return file.read_bytes().decode()
        except (FileNotFoundError, UnicodeDecodeError):
            return None

    def head(self) -> str | None:
        return self._workspace.git.head()

    def fingerprint(self) -> str:
        return self._workspace.project.fingerprint()

    def uncommitted(self) -> list[str]:
        return self._workspace.git.uncommitted()

    def at(self, revision: str, edits: Sequence[Edit] = ()) -> Graph:
        key = (revision, tuple(edits))
        if key not in self._graphs:
            compiled = self._workspace.project.compile(revision=revision, edits=edits)
            self._graphs[key] = _graph(compiled)
        return self._graphs[key]

    def edited(self, edits: Sequence[Edit] = (), *, incremental: bool = False) -> Graph:
        key = (tuple(edits), incremental)
        if key not in self._graphs:
            compiled = self._workspace.project.compile(edits=edits, incremental=incremental)
            if not incremental:
                self._nodes[key[0]] = _buildable(compiled)
            self._graphs[key] = _graph(compiled)
        return self._graphs[key]

    def hooks(self, models: Sequence[Asset]) -> dict[str, list[Hook]]:
        if not (hooked := [model for model in models if model.hooks]):
            return {}
        edits = printing_hooks(self._workspace.project.tree(), hooked)
        graph = self.edited(edits, incremental=True)
        return {model.id: read_hooks(sql) for model in hooked if (sql := graph[model.id].sql)}

    def prepare(self, edits: Sequence[Edit]) -> None:
        with ThreadPoolExecutor(1) as beside:
            # If this fails, so does the call that asks for it, which can say what that means.
            beside.submit(self.edited, edits, incremental=True)
            self.edited(edits)

    def unit_tests(self, edits: Sequence[Edit] = ()) -> list[UnitTest]:
        own = self._workspace.project.name
        return [
            UnitTest(
                id,
                node["name"],
                node["depends_on"]["nodes"][0],
                node["original_file_path"] if node["package_name"] == own else None,
            )
            for id, node in self._nodes_with(edits).items()
            if node["resource_type"] == "unit_test" and node["depends_on"]["nodes"]
        ]

    def build(self, edits: Sequence[Edit], nodes: Collection[str]) -> Mapping[str, str]:
        known = self._nodes_with(edits)
        return self._workspace.project.build(edits, [known[id] for id in nodes if id in known])

    def _nodes_with(self, edits: Sequence[Edit]) -> dict[str, dict[str, Any]]:
        if edits:
            self.edited(edits)
        elif () not in self._nodes:
            self._nodes[()] = _buildable(self._workspace.compiled)
        return self._nodes[tuple(edits)]

    @cached_property
    def commits(self) -> list[Commit]:
        return self._workspace.git.commits(self.now - _RECENT, _MAX_COMMITS)

    def unjudged(self) -> list[Commit]:
        marks = [self._judged.get(commit.sha) for commit in self.commits]
        stop = next((n for n, mark in enumerate(marks) if mark in ("cleared", "accepted")), None)
        if stop is None:
            stop = len(marks)
            # With none in the history, this is a first scan or commits were rewritten.
            cleared = (sha for sha, how in self._judged.items() if how in ("cleared", "accepted"))
            if not any(self._workspace.git.is_ancestor(sha) for sha in cleared):
                stop = sum(commit.at >= self.now - _FIRST_LOOK for commit in self.commits)
        reopened = (n + 1 for n, mark in enumerate(marks) if mark == "open")
        return self.commits[: max([stop, *reopened])]

    def acknowledged(self, commit: Commit) -> Collection[str]:
        return self._workspace.git.acknowledged(commit.parent, commit.sha) if commit.parent else ()

    def is_meant(self, commit: Commit) -> bool:
        return self._judged.get(commit.sha) in ("fix", "accepted")

    def fixes_in(self, commit: Commit) -> tuple[Edit, ...]:
        """Known by their text, since a squash, an amend or a rebase changes a commit's id."""

        def arrives(edit: Edit) -> bool:
            if not (commit.parent and edit.path in commit.paths):
                return False
            was, now = (self.read(edit.path, at) for at in (commit.parent, commit.sha))
            return holds_fix(edit, now) and not holds_fix(edit, was)

        found: dict[str, Edit] = {}
        for edits in (edits for edits in self._fixes() if any(map(arrives, edits))):
            for edit in (edit for edit in edits if edit.path in commit.paths):
                found.setdefault(edit.path, edit)
        return tuple(found.values())

    def recent(self) -> list[Commit]:
        return self._back_to({sha for sha, how in self._judged.items() if how == "accepted"})

    def _back_to(self, stops: Collection[str]) -> list[Commit]:
        return list(takewhile(lambda commit: commit.sha not in stops, self.commits))


def _buildable(compiled: Compiled) -> dict[str, dict[str, Any]]:
    """Only what selects a node is kept, since a whole manifest is large."""
    nodes = compiled.manifest["nodes"] | (compiled.manifest.get("unit_tests") or {})
    fields = ("name", "resource_type", "package_name", "original_file_path", "depends_on")
    return {id: {field: node.get(field) for field in fields} for id, node in nodes.items()}


def _graph(compiled: Compiled) -> Graph:
    return read_manifest(compiled.manifest, compiled.origin)
