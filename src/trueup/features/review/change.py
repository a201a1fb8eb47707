"""Two versions of a project over one warehouse."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from trueup.core.assets import Asset
from trueup.core.errors import QueryError
from trueup.features.contracts.types import Contract
from trueup.graph.lineage import Lineage
from trueup.graph.run_stamps import without_stamps
from trueup.graph.trees import ref
from trueup.measure.lab import Lab
from trueup.measure.world import World

_SYNTAX = re.compile(r"parser error|syntax|mismatched input", re.IGNORECASE)
_INTROSPECTS = re.compile(r"get_columns_in_relation|get_filtered_columns|\bstar\(|union_relations")
_QUERIES = re.compile(
    r"run_query|call\s+statement|get_column_values|get_single_value|get_query_res|\bunpivot\("
)
_INCREMENTAL_PART = re.compile(r"\{%-?\s*(?:el)?if\b[^%]*is_incremental.*?\bendif\b", re.DOTALL)
_COMMENT = re.compile(r"--.*|\{#.*?#\}")
_TOKEN = re.compile(r"'[^']*'|\w+|\S")
# Settings that decide what a table holds, and that its query does not show.
_SEED_SETTINGS = ("column_types", "delimiter", "quote_columns")
_HOOKS = ("pre-hook", "post-hook", "sql_header")
_RUN_SETTINGS = (
    *("unique_key", "incremental_strategy", "incremental_predicates", "merge_update_columns"),
    *("merge_exclude_columns", "lookback", "batch_size", "begin"),
    *("strategy", "updated_at", "check_cols", "hard_deletes", "invalidate_hard_deletes"),
    "dbt_valid_to_current",
)


@dataclass
class Version:
    lab: Lab
    read: Callable[[str], str | None]  # a file's text, by its path from the project's folder
    errors: Mapping[str, str]  # dbt's reason for each node that does not compile
    incremental: Callable[[], Lineage]  # with those models in their `is_incremental()` form
    nodes: Mapping[str, dict[str, Any]] = field(default_factory=dict)  # dbt's, with unit tests

    def setting(self, asset_id: str, name: str) -> Any:
        return (self.nodes.get(asset_id, {}).get("config") or {}).get(name)

    def columns(self, asset_id: str) -> list[str] | None:
        """None unless all of them are known."""
        if asset_id not in self.lab.graph or self.lab.lineage[asset_id].gap:
            return None
        return self.lab.lineage.columns(asset_id)

    def failure(self, model: str) -> str | None:
        """Why the warehouse would refuse the model's SQL, once all above it is rebuilt."""
        return self._refusal("rebuilt", self.lab.live, model)

    def syntax_error(self, model: str) -> str | None:
        """From dbt's text as it is. Over rebuilt parents it is ours, which mends some slips."""
        why = self._refusal("as written", self.lab.world, model)
        return why if why and _SYNTAX.search(why) else None

    def _refusal(self, how: str, world: World, model: str) -> str | None:
        rows = ref(model, "sql" if self.lab.graph[model].sql else "any")
        try:
            self.lab.once((how, model), lambda: world.describe(rows))
        except QueryError as error:
            return str(error)
        return None


@dataclass
class Change:
    old: Version
    new: Version
    reads_data: bool = True
    runs_code: bool = True  # False: the branch's SQL is read, and never sent anywhere
    # For each model, the properties that it needs and the values that each may have.
    required: Mapping[str, Mapping[str, tuple[str, ...]]] = field(default_factory=dict)
    contracts: Sequence[Contract] = ()  # from outside dbt
    notes: list[str] = field(default_factory=list)
    prefix: str = ""  # the project's folder, from the repository's root
    acknowledged: Collection[str] = ()  # the names in its commits' `Changes-data` lines

    @cached_property
    def edited(self) -> list[str]:
        """The assets that give other rows or columns by their own code, parents first."""
        return [id for id in self.new.lab.graph.assets if self._is_edited(id)]

    @cached_property
    def reached(self) -> list[str]:
        below = self._with_all_below(self.edited)
        return [id for id in self.new.lab.graph.assets if id in below]

    @cached_property
    def models(self) -> list[str]:
        graph = self.new.lab.graph
        return [
            id for id in self.reached if graph[id].kind in ("model", "snapshot") and graph[id].sql
        ]

    @cached_property
    def tables(self) -> list[str]:
        graph = self.new.lab.graph
        return [id for id in self.reached if graph[id].kind in ("model", "seed", "snapshot")]

    @cached_property
    def unsure(self) -> set[str]:
        """What takes its columns, by Jinja, from a table that the change has yet to build."""
        return self._below_jinja(_INTROSPECTS)

    @cached_property
    def unbuilt(self) -> set[str]:
        """What only a build can give the rows of. Its Jinja may also ask a table for values."""
        return self.untried | self._below_jinja(_QUERIES)

    def _below_jinja(self, pattern: re.Pattern[str]) -> set[str]:
        graph = self.new.lab.graph

        def matches(id: str) -> bool:
            code = (graph[id].raw_sql, *map(self.new.read, graph[id].macro_paths))
            return any(pattern.search(text or "") for text in code)

        below = (id for id in self.models if any(p in self.reached for p in graph[id].parents))
        return self._with_all_below(filter(matches, below))

    @cached_property
    def untried(self) -> set[str]:
        """What no query can stand for, since it or something above it must first be built."""
        lab = self.new.lab
        if not self.runs_code:
            return set(lab.graph.assets)
        near = {found for id in self.reached for found in (id, *lab.graph.ancestors(id))}

        def is_opaque(asset: Asset) -> bool:
            if asset.kind == "model" and asset.sql:
                return lab.lineage[asset.id].written is None
            return asset.id in self.edited and asset.kind != "source"

        return self.unsure | self._with_all_below(id for id in near if is_opaque(lab.graph[id]))

    def _with_all_below(self, ids: Iterable[str]) -> set[str]:
        return {found for id in ids for found in (id, *self.new.lab.graph.descendants(id))}

    def runs(self, asset_id: str) -> bool:
        """Whether the new code for it can be queried."""
        return asset_id not in self.untried and not self.new.failure(asset_id)

    def is_acknowledged(self, asset_id: str) -> bool:
        return self.new.lab.graph[asset_id].is_among(self.acknowledged)

    def beyond_its_query(self, asset_id: str) -> str:
        """What the change does to a table that comparing its full query cannot show."""
        new, old = self.new.lab.graph[asset_id], self.old.lab.graph[asset_id]
        keeps_rows = new.is_incremental or new.kind == "snapshot"
        if names := self._reconfigured(asset_id, _HOOKS + _RUN_SETTINGS * keeps_rows):
            return f"its {names[0]} changes, which only later runs would show"
        if new.is_incremental and not old.is_incremental:
            return "it becomes incremental, which only later runs would show"
        if old.is_incremental and not new.is_incremental:
            return "it is no longer incremental, so it loses any rows that only its table holds"
        parts = (" ".join(_INCREMENTAL_PART.findall(one.raw_sql)).lower() for one in (old, new))
        was, now = (_TOKEN.findall(_COMMENT.sub("", part)) for part in parts)
        if new.is_incremental and was != now:
            return "a full build gives the same rows, but its is_incremental() part changes"
        return ""

    def _reconfigured(self, id: str, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.old.setting(id, name) != self.new.setting(id, name)]

    def culprit(self, asset_id: str) -> str:
        """The edited asset nearest above this one, or itself."""
        above = (*self.new.lab.graph.ancestors(asset_id), asset_id)
        return next((id for id in reversed(above) if id in self.edited), asset_id)

    def lost(self, asset_id: str) -> list[str]:
        before = None if asset_id in self.unsure else self.old.columns(asset_id)
        after = self.new.columns(asset_id)
        return [name for name in before or () if after is not None and name not in after]

    def dropper(self, asset_id: str, column: str) -> str:
        """Where a column that this asset has lost was taken out, since `select *` passes it on."""
        parents = self.new.lab.graph[asset_id].parents
        above = next((parent for parent in parents if column in self.lost(parent)), None)
        return self.dropper(above, column) if above else asset_id

    def _is_edited(self, id: str) -> bool:
        new, old = self.new.lab.graph[id], self.old.lab.graph.assets.get(id)
        if not new.is_table:
            return False
        if old is None or self._reconfigured(id, _SEED_SETTINGS) or self.beyond_its_query(id):
            return True
        if new.kind == "seed" and new.path:
            return self.new.read(new.path) != self.old.read(old.path or new.path)
        parts = ("raw_sql", "relation", "parents", "external_sql")
        macros = any(self.new.read(path) != self.old.read(path) for path in new.macro_paths)
        # Compiled SQL also moves with a parent's name or an ephemeral parent's text.
        passed_on = any(
            parent in self.old.lab.graph and self._moved(parent) for parent in new.parents
        )
        own = self._differs(id) and (macros or not passed_on)
        return own or any(getattr(new, part) != getattr(old, part) for part in parts)

    def _differs(self, id: str) -> bool:
        """Whether the compiled SQL does, beyond what every run of dbt fills in anew."""
        new, old = self.new.lab.graph[id], self.old.lab.graph[id]
        if new.sql == old.sql:
            return False
        was, now = (without_stamps(one.sql, one.origin, one.invocation) for one in (old, new))
        return was != now

    def _moved(self, id: str) -> bool:
        new, old = self.new.lab.graph[id], self.old.lab.graph[id]
        return new.relation != old.relation or (
            new.materialized == "ephemeral" and self._differs(id)
        )
