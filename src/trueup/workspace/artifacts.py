"""Reads dbt's artifacts from production (`artifacts` in trueup.yml), or from target/."""

import re
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from trueup.connectors.dbt.artifacts import locate, read_artifact
from trueup.connectors.dbt.compiler import ASKS, failure_notes
from trueup.connectors.dbt.project import Compiled, DbtProject
from trueup.connectors.warehouses.recorded import RecordedWarehouse
from trueup.connectors.warehouses.registry import dialect_for
from trueup.core.assets import Origin, RunResult
from trueup.core.connection_settings import ConnectionSettings
from trueup.core.errors import InputError, NoDriverError, TrueupError, UnavailableError
from trueup.core.files import AbsentError
from trueup.graph.manifest import COMPILED_BY, macros_used
from trueup.graph.results import read_results
from trueup.measure.wording import listed, when

_LOCAL = "target/manifest.json"
_GENERATE = "Run `dbt docs generate`, or set `artifacts` in trueup.yml to where production's are."
_DEPENDS_ON_MODE = re.compile(r"\b(is_incremental|should_full_refresh|FULL_REFRESH|this)\b")


@dataclass
class Artifacts:
    project: DbtProject
    location: str | None = field(repr=False)  # may hold a password
    token_env: str | None = None
    platform: tuple[str, ConnectionSettings] | None = None  # the connection that `location` names
    notes: list[str] = field(default_factory=list)  # what `results` could not read
    standing_in: bool = False

    def results(self) -> list[RunResult]:
        """A laptop's own runs say nothing about production, so the two are never mixed."""
        safe = self.project.profile.safe
        if self.location is None:
            documents = self.project.results()
            self.notes = list(self.project.notes)
            return [result for document in documents for result in read_results(document, safe)]
        if self.platform:
            return self._platform_results(*self.platform)
        found, self.notes = [], []
        for name in ("run_results.json", "sources.json"):
            location, _ = locate(self.location, name, self.project.folder)
            try:
                found += read_results(read_artifact(location, self.token_env), safe)
            except (InputError, UnavailableError) as error:
                if name == "run_results.json" or not isinstance(error, AbsentError):
                    self.notes.append(f"Failures in production's {name} were not seen. {error}")
        return found

    def _platform_results(self, name: str, settings: ConnectionSettings) -> list[RunResult]:
        """Several jobs and steps may have run a node, and its latest result counts."""
        from trueup.connectors.dbt_cloud import artifacts, client  # slow to import

        found, self.notes, profile = [], [], self.project.profile
        if settings.target != profile.target:
            return []  # the scan's notes say that the connection is left out
        try:
            with closing(client.PlatformApi(name, settings)) as api:
                for document in artifacts.results(api, self.notes.append):
                    found += read_results(document, profile.safe)
        except (InputError, UnavailableError) as error:
            self.notes.append(f"Failures in production's runs may not have been seen. {error}")
        return list({one.node: one for one in sorted(found, key=lambda one: one.at)}.values())

    def stand_in(self, cause: TrueupError) -> Compiled:
        """A manifest written earlier, for when `cause` kept dbt from writing one now."""
        try:
            name, manifest = self.earlier()
            origin = Origin(source=name, at=self.written(manifest, name)) if manifest else None
        except TrueupError as error:
            raise type(cause)(f"{cause}\nNo manifest can stand in either: {error}") from None
        lacks_driver = isinstance(cause, NoDriverError)
        if origin is None and lacks_driver:
            raise NoDriverError(f"{cause}\nThere is no {name}. {_GENERATE}")
        if origin is None:
            raise cause
        self.standing_in = True
        notes = [
            f"dbt {'was not run' if lacks_driver else 'could not compile the project'}, "
            f"so this rests on {name} of "
            f"{when(origin.at, 'UTC')}. Code changed since then is not seen, and no commit or "
            f"fix can be tried out. The reason: {' '.join(str(cause).split())}"
        ]
        models = (node for id, node in manifest["nodes"].items() if id.startswith("model."))
        if lacks_driver and not all(node.get("compiled_code") for node in models):
            notes.append(f"Some models have no SQL in it, so no column lineage. {_GENERATE}")
        if names := [manifest["nodes"][id]["name"] for id in _maybe_filtered(manifest)]:
            notes.append(
                f"In that manifest the SQL of {listed(names)} may hold an incremental filter. "
                "Such a model is not reconciled or probed, and at most one form of it is traced."
            )
        return Compiled(manifest, origin, {}, tuple(notes))

    def completed(self, compiled: Compiled) -> Compiled:
        """A model that needs a connection to compile gets its SQL from an earlier manifest."""
        asking = [id for id, why in compiled.errors.items() if why == ASKS]
        if not asking:
            return compiled
        try:
            name, manifest = self.earlier()
            written = self.written(manifest, name)
        except TrueupError:
            return compiled  # each model's note says what to do
        filtered, nodes = _maybe_filtered(manifest), compiled.manifest["nodes"]
        invocation = manifest["metadata"].get("invocation_id")
        taken = {
            id: nodes[id] | {"compiled_code": then["compiled_code"], COMPILED_BY: invocation}
            for id in asking
            if (then := manifest["nodes"].get(id, {})).get("compiled_code") and id not in filtered
            # Another target's SQL would name other tables.
            if all(then.get(key) == nodes[id].get(key) for key in ("checksum", "relation_name"))
        }
        if not taken:
            return compiled
        errors = {id: why for id, why in compiled.errors.items() if id not in taken}
        note = (
            f"The SQL of {listed(node['name'] for node in taken.values())} is that in {name} of "
            f"{when(written, 'UTC')}, since compiling it needs the warehouse. Macros and data "
            "changed since then are not seen, and no fix to it can be tried out. Name a role that "
            "cannot write as scan.compile_role in trueup.yml."
        )
        whole = compiled.manifest | {"nodes": nodes | taken}
        return Compiled(whole, compiled.origin, errors, (note, *failure_notes(errors)))

    def recorded(self, missing: NoDriverError) -> RecordedWarehouse:
        """The warehouse's columns as `dbt docs generate` found them."""
        name, catalog = "target/catalog.json", None
        if self.location and not self.platform:
            location, name = locate(self.location, "catalog.json", self.project.folder)
            with suppress(AbsentError):
                catalog = read_artifact(location, self.token_env)
        else:
            catalog = self.project.built("catalog.json")
        note = f"There is no {name}, so columns come from the code alone. {_GENERATE}"
        if catalog is not None:
            at = when(self.written(catalog, name), "UTC")
            note = f"Columns and their types are those in {name} of {at}."
        return RecordedWarehouse(self.project.profile, catalog or {}, name, note, missing)

    def earlier(self) -> tuple[str, dict[str, Any]]:
        """Where the last manifest is from, and its contents."""
        if self.platform:
            from trueup.connectors.dbt_cloud import artifacts, client

            with closing(client.PlatformApi(*self.platform)) as api:
                return artifacts.manifest(api)
        if not self.location:
            return _LOCAL, self.project.built_manifest() or {}
        location, name = locate(self.location, "manifest.json", self.project.folder)
        return name, read_artifact(location, self.token_env)

    def rebuilt(self, compiled: Compiled) -> list[str]:
        """A note if target/ holds a manifest that could not have been used."""
        if self.standing_in:
            return []
        try:
            theirs = self.project.built_manifest()
            if theirs is None or _versions(theirs) == _versions(compiled.manifest):
                return []
            problem = "does not match the project's code"
        except (InputError, AttributeError, KeyError):
            problem = "is cut short or damaged"
        return [f"{_LOCAL} {problem}, so trueup rebuilt it in its own folder."]

    def written(self, manifest: dict[str, Any], name: str) -> datetime:
        try:
            metadata, _ = manifest["metadata"], manifest["nodes"].keys()
            at = datetime.fromisoformat(metadata["generated_at"])
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"{name} is not a dbt manifest. Check where it comes from.") from None
        if (other := metadata.get("project_name")) not in (None, self.project.name):
            raise InputError(f"{name} belongs to {other}, not to {self.project.name}. Replace it.")
        return at


def without_filtered_sql(compiled: Compiled) -> Compiled:
    """Run as if it were the full form, filtered SQL would make every older row look wrong."""
    nodes = dict(compiled.manifest["nodes"])
    for id in _maybe_filtered(compiled.manifest):
        nodes[id] = nodes[id] | {"compiled_code": None, "compiled_sql": None}
    return replace(compiled, manifest=compiled.manifest | {"nodes": nodes})


def _maybe_filtered(manifest: dict[str, Any]) -> list[str]:
    found = []
    for id, node in manifest["nodes"].items():
        config = node.get("config") or {}
        if config.get("materialized") == "incremental":
            code = [node.get("raw_code") or node.get("raw_sql") or "this"]
            code += [m["macro_sql"] for m in macros_used(manifest.get("macros") or {}, [node])]
            batched = config.get("incremental_strategy") == "microbatch"  # dbt filters its refs
            if batched or any(map(_DEPENDS_ON_MODE.search, code)):
                found.append(id)
    return found


def _versions(manifest: dict[str, Any]) -> dict[str, object]:
    nodes = manifest["nodes"] | (manifest.get("sources") or {}) | (manifest.get("exposures") or {})
    return {id: node.get("checksum") for id, node in nodes.items()}


def dialect_of(compiled: Compiled) -> str:
    return dialect_for(str(compiled.manifest["metadata"].get("adapter_type")))
