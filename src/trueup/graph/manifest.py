"""Reading dbt's manifest.json. Only the fields in use are looked at, so versions differ little."""

import hashlib
import re
from typing import Any

from trueup.core.assets import Asset, DataTest, Origin
from trueup.core.errors import InputError
from trueup.graph import properties
from trueup.graph.graph import Graph
from trueup.graph.properties import Node, config, listed, setting

OLDEST, NEWEST = 7, 12
COMPILED_BY = "trueup_invocation_id"  # on a node whose SQL was taken from another manifest
_KINDS = ("source", "model", "seed", "snapshot", "exposure")
_BOM = re.compile(r"(?<![^\s(])\ufeff")  # dbt keeps a file's, also where it inlines an ephemeral


def read_manifest(document: dict[str, Any], origin: Origin) -> Graph:
    if not isinstance(document.get("nodes"), dict):
        raise InputError(
            f"{origin.source} is not a dbt manifest: it has no nodes. "
            "Give the manifest.json that `dbt compile` writes."
        )
    reader = _Reader(document, origin)
    assets, tests = [], []
    for id, node in reader.nodes.items():
        try:
            if config(node).get("enabled") is False or id in reader.unused:
                continue
            if node["resource_type"] in _KINDS:
                assets.append(reader.asset(id, node))
            elif node["resource_type"] == "test":
                tests.append(reader.test(id, node))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{origin.source} has an entry for {id} that cannot be read ({error!r}). "
                "Write the manifest again with `dbt compile`."
            ) from error
    known = {asset.id for asset in assets}
    # dbt can leave the tests of a disabled model among the live nodes.
    tests = [test for test in tests if known.issuperset(test.parents)]
    return Graph(reader.project, assets, tests, _notes(document, assets, reader.need_header))


def _notes(document: dict[str, Any], assets: list[Asset], need_header: set[str]) -> tuple[str, ...]:
    notes = []
    schema = str((document.get("metadata") or {}).get("dbt_schema_version"))
    version = re.search(r"/v(\d+)", schema)
    if version and not OLDEST <= int(version[1]) <= NEWEST:
        notes.append(
            f"The manifest is v{version[1]} and trueup knows v{OLDEST} to v{NEWEST}, "
            "so some details may be missing."
        )
    lacking = [asset for asset in assets if asset.kind == "model" and asset.sql is None]
    if names := [asset.label for asset in lacking if asset.id in need_header]:
        notes.append(
            f"The SQL of {', '.join(names)} depends on a sql_header, which trueup does not run. "
            "Such a model has table lineage only, and is measured as it is stored."
        )
    bare = [asset.label for asset in lacking if asset.id not in need_header]
    if bare:
        more = f" and {len(bare) - 5} more" if len(bare) > 5 else ""
        notes.append(f"No compiled SQL for {', '.join(bare[:5])}{more}: table lineage only.")
    return tuple(notes)


class _Reader:
    def __init__(self, document: dict[str, Any], origin: Origin) -> None:
        metadata = document.get("metadata") or {}
        self.origin = origin
        self.invocation: str | None = metadata.get("invocation_id")
        self.adapter = str(metadata.get("adapter_type"))
        self.macros: dict[str, Node] = document.get("macros") or {}
        self.nodes: dict[str, Node] = {
            **(document.get("sources") or {}),
            **document["nodes"],
            **(document.get("exposures") or {}),
        }
        groups = (document.get("groups") or {}).values()
        self.groups = {group.get("name"): group.get("owner") for group in groups}
        self.project: str = metadata.get("project_name") or self._project(metadata)
        self.run_hooks = _run_hooks(self.nodes)
        self.need_header: set[str] = set()
        entries = {id: node for id, node in self.nodes.items() if isinstance(node, dict)}
        # A plugin adds all of another project's models, most of which this one never reads.
        self.unused = {id for id, node in entries.items() if is_from_another_project(node)}
        if self.unused:
            own = [node for id, node in entries.items() if id not in self.unused]
            self.unused -= {parent for node in own for parent in _parents(node)}
        # An ephemeral model runs inside its readers, after their headers.
        self.headers = {
            id: str(header)
            for own, node in entries.items()
            if isinstance(node.get("config"), dict) and (header := node["config"].get("sql_header"))
            if node["config"].get("materialized") != "ephemeral"
            for id in (own, *(cte["id"] for cte in node.get("extra_ctes") or ()))
        }

    def _project(self, metadata: Node) -> str:
        """Before v10 the project's name is there only as its MD5."""
        packages = [id.split(".")[1] for id in self.nodes if "." in id]
        for package in set(packages):
            hashed = hashlib.md5(package.encode(), usedforsecurity=False).hexdigest()
            if hashed == metadata.get("project_id"):
                return package
        return max(sorted(set(packages)), key=packages.count, default="")

    def asset(self, id: str, node: Node) -> Asset:
        if is_from_another_project(node):  # to this project it is a source, read with `ref`
            node = node | {"resource_type": "source", "depends_on": {}}
            node["config"] = config(node) | {"materialized": None}
        kind, options = node["resource_type"], config(node)
        materialized = node.get("type") if kind == "exposure" else options.get("materialized")
        stored = kind != "exposure" and materialized != "ephemeral"
        columns = {properties.unquoted(k): v for k, v in (node.get("columns") or {}).items()}
        hooks = listed(options.get("pre-hook")) + listed(options.get("post-hook"))
        renamed = options.get("snapshot_meta_column_names") or {}
        return Asset(
            id=id,
            kind=kind,
            name=node["name"],
            package=node.get("package_name") or "",
            fqn=node.get("fqn") or (),
            version=None if node.get("version") is None else str(node["version"]),
            source_name=node.get("source_name"),
            description=node.get("description") or "",
            owners=properties.owners(node, self.groups),
            tags=properties.tags(node),
            meta=properties.meta(node),
            parents=_parents(node),
            origin=self.origin,
            relation=properties.relation(node, self.adapter) if stored else None,
            external_sql=properties.external_sql(node),
            materialized=materialized or "",
            url=node.get("url"),
            path=self._path(node),
            yaml_path=self._yaml_path(node),
            macro_paths=self._macro_paths(node),
            raw_sql=node.get("raw_code") or node.get("raw_sql") or "",
            sql=self._standalone(id, _compiled(node)),
            invocation=self._invocation(node),
            hooks=tuple(hook["sql"] if isinstance(hook, dict) else hook for hook in hooks),
            run_hooks=self.run_hooks if kind == "model" else (),
            column_docs={name: column.get("description") or "" for name, column in columns.items()},
            sensitive_columns=tuple(k for k, v in columns.items() if properties.is_sensitive(v)),
            cleared_columns=tuple(k for k, v in columns.items() if properties.is_cleared(v)),
            unique_key=properties.unique_key(node),
            strategy=options.get("incremental_strategy"),
            merge_update_columns=tuple(map(str, listed(options.get("merge_update_columns")))),
            merge_exclude_columns=tuple(map(str, listed(options.get("merge_exclude_columns")))),
            batch_size=options.get("batch_size"),
            begin=options.get("begin") if options.get("batch_size") else None,
            full_refresh=options.get("full_refresh"),
            event_time=options.get("event_time"),
            loaded_at=setting(node, "loaded_at_field"),
            partition_by=properties.partition_by(node),
            contract=properties.contract(node),
            deprecated=properties.is_deprecated(node),
            deprecated_on=properties.deprecation_date(node),
            fresh_within=properties.fresh_within(node) if kind == "source" else None,
            valid_to=(renamed.get("dbt_valid_to") or "dbt_valid_to")
            if kind == "snapshot"
            else None,
            valid_to_current=options.get("dbt_valid_to_current"),
        )

    def _standalone(self, id: str, sql: str | None) -> str | None:
        if not (sql and id in self.headers):
            return sql
        from trueup.graph.sql_header import with_header

        if (alone := with_header(sql, self.headers[id], self.adapter)) is None:
            self.need_header.add(id)
        return alone

    def test(self, id: str, node: Node) -> DataTest:
        generic, options = node.get("test_metadata") or {}, config(node)
        arguments = generic.get("kwargs") or {}
        column = node.get("column_name") or arguments.get("column_name")
        # A function that a test calls is a dependency too, but not an asset.
        parents = tuple(id for id in _parents(node) if id.split(".")[0] in _KINDS)
        return DataTest(
            id=id,
            name=node["name"],
            kind=generic.get("name") or "singular",
            asset=node.get("attached_node") or self._tested(parents, arguments.get("model")),
            column=properties.unquoted(column) if isinstance(column, str) else None,
            parents=parents,
            arguments={k: v for k, v in arguments.items() if k not in ("model", "column_name")},
            sql=_compiled(node),
            invocation=self._invocation(node),
            where=options.get("where"),
            severity="warn" if str(options.get("severity")).lower() == "warn" else "error",
            fail_calc=options.get("fail_calc") or "count(*)",
            error_if=options.get("error_if") or "!= 0",
            path=self._path(node),
        )

    def _invocation(self, node: Node) -> str | None:
        id: str | None = node.get(COMPILED_BY, self.invocation)
        return id if id and id[:8] in (_compiled(node) or "").lower() else None

    def _tested(self, parents: tuple[str, ...], model: object) -> str | None:
        """dbt does not say which asset a test is on for sources, nor at all before v9."""
        if len(parents) == 1:
            return parents[0]
        names = re.findall(r"""['"]([^'"]+)['"]""", str(model))
        for id in parents:
            parent = self.nodes.get(id, {})
            if names == [*listed(parent.get("source_name")), parent.get("name")]:
                return id
        return None

    def _path(self, node: Node) -> str | None:
        path: str | None = node.get("original_file_path")
        own = node.get("package_name") == self.project
        return path.replace("\\", "/") if path and own else None

    def _yaml_path(self, node: Node) -> str | None:
        if patch := node.get("patch_path"):
            package, _, path = str(patch).rpartition("://")
            return path.replace("\\", "/") if package in ("", self.project) else None
        own = self._path(node)
        return own if own and own.endswith((".yml", ".yaml")) else None

    def _macro_paths(self, node: Node) -> tuple[str, ...]:
        paths = (self._path(macro) for macro in macros_used(self.macros, [node]))
        return tuple(sorted({path for path in paths if path}))


def is_from_another_project(node: Node) -> bool:
    """dbt-loom and the dbt platform add such a model, and it has no file."""
    return node.get("resource_type") == "model" and node.get("original_file_path") == ""


def macros_used(macros: dict[str, Node], nodes: list[Node]) -> list[Node]:
    """The macros that these nodes call, however deeply."""
    found: dict[str, Node] = {}
    pending = list(nodes)
    while pending:
        for id in (pending.pop().get("depends_on") or {}).get("macros") or ():
            if id in macros and id not in found:
                found[id] = macros[id]
                pending.append(macros[id])
    return list(found.values())


def _run_hooks(nodes: dict[str, Node]) -> tuple[str, ...]:
    """A package's hooks run with every dbt run too. Their ids end like `shop-on-run-end-0`."""
    found = (re.fullmatch(r"operation\.([^.]+)\..*(on-run-(?:start|end))-\d+", id) for id in nodes)
    return tuple(sorted({f"the {hook[2]} hook of {hook[1]}" for hook in found if hook}))


def _parents(node: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys((node.get("depends_on") or {}).get("nodes") or ()))


def _compiled(node: Node) -> str | None:
    if (node.get("language") or "sql") != "sql":
        return None
    return _BOM.sub("", node.get("compiled_code") or node.get("compiled_sql") or "") or None
