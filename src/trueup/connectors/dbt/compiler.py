"""Compiling a copy of the project against a target that cannot write."""

import json
import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from trueup.connectors.dbt.artifacts import read_artifact
from trueup.connectors.dbt.cache import Cache
from trueup.connectors.dbt.compile_target import CompileTarget
from trueup.connectors.dbt.dbt2 import as_installed, unconnected, without_hooks
from trueup.connectors.dbt.files import Tree
from trueup.connectors.dbt.last_build import last_build
from trueup.connectors.dbt.log import UNCONNECTED
from trueup.connectors.dbt.process import Outcome, executable, invoke
from trueup.connectors.dbt.profile import Profile
from trueup.connectors.dbt.reuse import COMPILED, Earlier, fill, lacking
from trueup.connectors.warehouses.registry import adapter
from trueup.core.assets import Origin
from trueup.core.base import utc_now
from trueup.core.errors import DbtError, InputError
from trueup.graph.manifest import macros_used

TIMEOUT = 1800.0
ASKS = (
    "it queries the warehouse as it compiles, and dbt was given no connection. "
    "Name a role that cannot write as scan.compile_role in trueup.yml, and use dbt 1.x."
)
_FORMAT = 3  # of a cache entry
# Naming the kinds leaves out hooks and analyses, and overrides a default selector.
_EVERYTHING = [f"resource_type:{kind}" for kind in COMPILED]
_MOST_SELECTORS = 300  # dbt tries each on every node

# dbt's own version looks at the warehouse. With this one, the form that is asked for comes out.
# It reads a variable, since dbt would parse every caller again if its text changed.
_OVERRIDES_FILE = "trueup_overrides.sql"
_FORM = "TRUEUP_FORM"
_IS_INCREMENTAL = (
    f"execute and model.config.materialized == 'incremental' and env_var('{_FORM}') != 'full'"
)

_ENV_VAR = re.compile(rb"""env_var\s*\(\s*\\?['"]+(\w+)""")
_UNREPEATABLE = re.compile(
    r"\b(?:run_started_at|invocation_id|modules\s*\.\s*datetime)\b|\|\s*random\b"
    r"""|\benv_var\s*\((?!\s*\\?['"]+\w+\\?['"]+\s*[,)])"""  # a computed name cannot be keyed on
)
_WHOLE_GRAPH = re.compile(r"\bgraph\s*[.\[]|\bselected_resources\b")
_LIKELY_QUERY = re.compile(
    rb"run_query|call statement|adapter\.get_|dbt_utils\.(?:star|get_|union)"
)


@dataclass(frozen=True)
class Compiled:
    manifest: dict[str, Any]
    origin: Origin
    errors: dict[str, str]  # nodes that have no SQL, with dbt's reason
    notes: tuple[str, ...] = ()
    key: str | None = None  # set if the same inputs always compile to this


@dataclass(frozen=True)
class Compiler:
    tree: Tree
    profile: Profile
    variables: Mapping[str, Any]
    cache: Cache
    role: str | None = None  # one that the user says cannot write
    target: Path | None = None  # where the user's own dbt commands leave their artifacts

    def compile(self, incremental: bool, near: Tree | None = None) -> Compiled:
        """`near` is a similar tree, whose SQL is reused where the differences cannot reach."""
        key = self.key(incremental)
        entry = self.cache.get(key)
        if entry is None and incremental:
            full = self.cache.get(self.key(False))
            entry = full if full and not _has_incremental(full["manifest"]) else None
        if entry is None:
            entry = self._fresh(incremental, near)
        at = datetime.fromisoformat(entry["at"])
        origin = Origin(source=f"dbt compile (target {self.profile.target})", at=at)
        errors = {id: ASKS if why == UNCONNECTED else why for id, why in entry["errors"].items()}
        lasting = key if self.cache.has(key) and ASKS not in errors.values() else None
        return Compiled(entry["manifest"], origin, errors, failure_notes(errors), lasting)

    def key(self, incremental: bool) -> str:
        """A digest of all that dbt is given."""
        code = (text for text in self._code() if b"env_var" in text)
        names = {name.decode() for text in code for name in _ENV_VAR.findall(text)}
        environment = self.profile.environment
        program = Path(executable(self.profile))
        inputs = [
            *(_FORMAT, incremental, self.tree.digest(), self.variables, self.role),
            self.tree.upstream,
            *(self.profile.name, self.profile.target, str(program), program.stat().st_mtime_ns),
            {k: v for k, v in self.profile.options.items() if k not in ("password", "pass")},
            {name: environment.get(name) for name in sorted(names)},
        ]
        return sha256(json.dumps(inputs, default=str).encode()).hexdigest()

    def _code(self, *, packages: bool = True) -> list[bytes]:
        skipped = () if packages else (f"{self.tree.layout.packages}/",)
        files = self.tree.files.items()
        return [text for at, text in files if not (at.endswith(".csv") or at.startswith(skipped))]

    def _earlier(self, near: Tree | None) -> tuple[Earlier | None, list[str]]:
        """SQL that need not be compiled again, and the files that have changed since."""
        changed = self.tree.changed_queries(near) if near else []
        if changed is None:
            return None, []
        near = near and replace(near, upstream=self.tree.upstream)
        entry = self.cache.get(replace(self, tree=near).key(False)) if near else None
        if entry and not entry["errors"] and not self._uses(_WHOLE_GRAPH, entry["manifest"]):
            return Earlier(entry["manifest"]), changed
        if not self.target:
            return None, []
        return last_build(self.target, near or self.tree, self.profile, self.variables), changed

    def _fresh(self, incremental: bool, near: Tree | None) -> dict[str, Any]:
        earlier, changed = (None, []) if incremental else self._earlier(near)
        select = ["config.materialized:incremental"] if incremental else _EVERYTHING
        if earlier:
            nodes = lacking(earlier.manifest).values()
            if earlier.is_current and not nodes and not near:
                return self._kept(earlier.manifest, Outcome(ok=True), incremental, earlier.asked)
            files = {
                f"{_file(node['original_file_path'])},resource_type:{node['resource_type']}"
                for node in nodes
            }
            files |= {_file(path) + "+" * path.endswith(".sql") for path in changed}
            if len(files) <= _MOST_SELECTORS:
                select = sorted(files) or ["config.materialized:incremental"]
        manifest, outcome = self._run(select, incremental)
        if earlier and select != _EVERYTHING:
            fill(manifest, earlier.manifest, outcome.errors)
            if lacking(manifest).keys() != outcome.errors.keys():  # the changes reach further
                manifest, outcome = self._run(_EVERYTHING, incremental)
        return self._kept(manifest, outcome, incremental, bool(earlier and earlier.asked))

    def _run(self, select: list[str], incremental: bool) -> tuple[dict[str, Any], Outcome]:
        chosen = ["--indirect-selection", "empty", "--select", *select]
        done = self._on_dbt_1(["compile", "--no-populate-cache", *chosen], incremental)
        return done or self._on_dbt_2(["compile", *chosen], incremental)

    def _on_dbt_1(
        self, arguments: list[str], incremental: bool
    ) -> tuple[dict[str, Any], Outcome] | None:
        """None from dbt 2, which stops at the profile."""
        # Not under trueup's own folder, which never holds table rows.
        with tempfile.TemporaryDirectory(prefix="trueup-") as temporary:
            scratch = Path(temporary)
            folder, output = self.tree.write(scratch), scratch / "target"
            self._write_overrides(folder)
            with self.cache.parse_state("compile", folder, output):
                # Most projects compile without data, and a DuckDB file can be slow to copy.
                likely = any(map(_LIKELY_QUERY.search, self._code(packages=False)))
                runner = partial(self._runner, scratch, folder, incremental)
                run, has_data = runner(likely or self.cache.needs_data)
                outcome = run(arguments)
                if outcome.by_dbt_2:
                    return None
                if outcome.queried and not has_data:
                    run, _ = runner(True)
                    outcome = run(arguments)
                outcome = self._without_failures(outcome, run, output, arguments)
            return read_artifact(str(output / "manifest.json")), outcome

    def _on_dbt_2(self, arguments: list[str], incremental: bool) -> tuple[dict[str, Any], Outcome]:
        """With no connection `--full-refresh` can do no harm. A node that fails stops no other."""
        bare = without_hooks(self.tree)
        flags = ["--no-introspect", *["--full-refresh"] * (not incremental)]
        manifest, outcome = self._unconnected(bare, [*arguments, *flags], incremental)
        if bare.files != self.tree.files:  # a plan has to know of the hooks
            parsed = self._unconnected(self.tree, ["parse"], incremental)[0]["nodes"]
            manifest["nodes"] |= {id: parsed[id] for id in parsed if id.startswith("operation.")}
        return manifest, Outcome(ok=True, errors=outcome.errors)

    def _unconnected(
        self, tree: Tree, arguments: list[str], incremental: bool
    ) -> tuple[dict[str, Any], Outcome]:
        with tempfile.TemporaryDirectory(prefix="trueup-") as temporary:
            scratch = Path(temporary)
            folder, output = as_installed(tree).write(scratch), scratch / "target"
            self._write_overrides(folder)
            target = unconnected(self.profile).write(self.profile, scratch)
            outcome = invoke(
                arguments,
                profile=self.profile,
                folder=folder,
                profiles_dir=scratch,
                output=output,
                variables=self.variables,
                environment=target | {_FORM: "incremental" if incremental else "full"},
                timeout=TIMEOUT,
            )
            if not (outcome.ok or outcome.errors):
                raise _cannot_compile(outcome)
            return read_artifact(str(output / "manifest.json")), outcome

    def _kept(
        self, manifest: dict[str, Any], outcome: Outcome, incremental: bool, asked: bool
    ) -> dict[str, Any]:
        manifest["macros"] = {
            id: macro
            for id, macro in manifest["macros"].items()
            if not macro["original_file_path"].endswith(_OVERRIDES_FILE)
        }
        entry = {"manifest": manifest, "errors": outcome.errors, "at": utc_now().isoformat()}
        if outcome.queried or not incremental:
            self.cache.needs_data = outcome.queried
        # dbt-loom reads other projects' manifests, which may be anywhere.
        settled = not (outcome.queried or asked or self.tree.outside)
        if settled and not self._uses(_UNREPEATABLE, manifest):
            self.cache.put(self.key(incremental), entry)
        return entry

    def _runner(
        self, scratch: Path, folder: Path, incremental: bool, with_data: bool
    ) -> tuple[Callable[[list[str]], Outcome], bool]:
        sandbox = self._sandbox(folder, with_data)
        run = partial(
            invoke,
            profile=self.profile,
            folder=folder,
            profiles_dir=scratch,
            output=scratch / "target",
            variables=self.variables,
            environment={
                **sandbox.write(self.profile, scratch, only_dbt_1=True),
                **sandbox.guarded(self.profile.adapter, scratch, folder, not incremental),
                _FORM: "incremental" if incremental else "full",
            },
            timeout=TIMEOUT,
        )
        flags = [] if sandbox.connects else ["--no-introspect"]
        return lambda arguments: run([*arguments, *flags]), sandbox.has_data

    def _sandbox(self, folder: Path, with_data: bool) -> CompileTarget:
        engine, profile = adapter(self.profile), self.profile
        if self.role and engine.as_role:
            profile = replace(profile, options=engine.as_role(profile, self.role))
        if engine.sandbox:
            return engine.sandbox(profile, folder, with_data)
        if self.role and not engine.as_role:
            raise InputError(
                f"trueup cannot make dbt take another role on {profile.adapter}. "
                "Remove scan.compile_role from trueup.yml."
            )
        tokens = Path.home() / ".cache" / profile.adapter
        return CompileTarget(profile.options, connects=bool(self.role), caches=(tokens,))

    def _without_failures(
        self,
        outcome: Outcome,
        run: Callable[[list[str]], Outcome],
        output: Path,
        arguments: list[str],
    ) -> Outcome:
        """dbt stops at a node that fails and keeps no SQL, so run it again without those."""
        errors: dict[str, str] = {}
        queried = outcome.queried
        while not outcome.ok:
            if errors.keys() >= outcome.errors.keys():
                raise _cannot_compile(outcome)
            errors |= outcome.errors
            nodes = read_artifact(str(output / "manifest.json"))["nodes"]
            excluded = [selector(nodes[id]) for id in errors]
            outcome = run([*arguments, "--exclude", *excluded])
            queried |= outcome.queried
        return Outcome(ok=True, errors=errors, queried=queried)

    def _write_overrides(self, folder: Path) -> None:
        code = b"\n".join(self._code(packages=False))
        if not re.search(rb"\{%-?\s*macro\s+is_incremental\s*\(", code):
            macro = f"{{% macro is_incremental() %}}{{{{ return({_IS_INCREMENTAL}) }}}}"
            self.tree.add_macros(folder, _OVERRIDES_FILE, macro + "{% endmacro %}\n")

    def _uses(self, pattern: re.Pattern[str], manifest: dict[str, Any]) -> bool:
        """Whether any Jinja that goes into the compiled SQL matches."""
        nodes = [node for node in manifest["nodes"].values() if node["resource_type"] in COMPILED]
        code = [macro["macro_sql"] for macro in macros_used(manifest["macros"], nodes)]
        for node in nodes:
            code += [node.get("raw_code") or "", json.dumps(node.get("test_metadata"))]
        code += [json.dumps(self.variables, default=str), self.tree.layout.unrendered("vars")]
        return any(map(pattern.search, code))


def _cannot_compile(outcome: Outcome) -> DbtError:
    return DbtError(
        f"dbt cannot compile the project: {outcome.message}\n"
        "Fix that, check with `dbt compile`, and try again."
    )


def failure_notes(errors: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(f"{id} does not compile: {why}" for id, why in errors.items())


def selector(node: dict[str, Any]) -> str:
    """For this node of a manifest alone."""
    file, kind = _file(node["original_file_path"]), node["resource_type"]
    exact = f"{file},package:{node['package_name']},resource_type:{kind}"
    return exact if kind == "model" else f"{exact},fqn:{_pattern(node['name'])}"


def _file(path: str) -> str:
    return f"file:{_pattern(Path(path).name)}"


def _pattern(name: str) -> str:
    """A wildcard stands in for each character that has a meaning in a selector."""
    return re.sub(r"[\s,+@:\[\]]", "?", name)


def _has_incremental(manifest: dict[str, Any]) -> bool:
    nodes = manifest["nodes"].values()
    return any(node["config"].get("materialized") == "incremental" for node in nodes)
