"""A dbt project on disk. dbt is run as a program and never imported."""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

from trueup.connectors.dbt.artifacts import read_artifact
from trueup.connectors.dbt.cache import Cache
from trueup.connectors.dbt.compiler import Compiled, Compiler, selector
from trueup.connectors.dbt.files import PROJECT_FILE, Layout, Tree, read_tree
from trueup.connectors.dbt.isolated import IsolatedTarget, isolated_target
from trueup.connectors.dbt.other_projects import depends_on_projects, upstream_models
from trueup.connectors.dbt.process import DbtTimeoutError
from trueup.connectors.dbt.profile import Profile, load_profile
from trueup.connectors.dbt.runner import DbtRunner
from trueup.connectors.dbt.settings import dbt_variable, read_dotenv
from trueup.connectors.warehouses.registry import adapter
from trueup.core.base import utc_now
from trueup.core.errors import InputError, NotIsolatedError, UnavailableError
from trueup.core.plans import Edit
from trueup.core.sandbox_settings import SandboxSettings
from trueup.core.secrets import Secrets

__all__ = ["Compiled", "DbtProject", "read_artifact"]

T = TypeVar("T")


class DbtProject:
    def __init__(
        self,
        folder: Path,
        *,
        state: Path,
        secrets: Secrets | None = None,
        profiles_dir: Path | None = None,
        target: str | None = None,
        variables: dict[str, Any] | None = None,
        compile_role: str | None = None,
        sandbox: SandboxSettings | None = None,
        complete: Callable[[Compiled], Compiled] = lambda compiled: compiled,
        production: Callable[[], dict[str, Any]] = dict,
    ) -> None:
        """`complete` may supply the SQL of models that dbt could not compile.

        `production` gives a manifest that has the models of the projects in dependencies.yml.
        """
        self._role, self._complete, self._production = compile_role, complete, production
        self.folder = folder.resolve()
        self._sandbox = sandbox or SandboxSettings()
        self.notes: list[str] = []  # what the last `results()` could not read
        self._secrets = secrets or Secrets()
        self._cache = Cache(state.absolute(), self._secrets)
        self._runs = state.absolute() / "runs"
        self._profiles_dir = profiles_dir.absolute() if profiles_dir else None
        self._target = target
        self._variables = variables or {}
        self._dotenv = read_dotenv(self.folder)
        file = self.folder / PROJECT_FILE
        try:
            content = file.read_bytes()
            self._layout = Layout(content, file, self._variables, self._dotenv, self._as_target)
        except OSError as error:
            raise InputError(
                f"No dbt project in {self.folder} ({PROJECT_FILE}: {error.strerror}). "
                "Run trueup in a dbt project's folder, or name one with --project-dir."
            ) from None
        self.name = str(self._layout.get("name", ""))
        if not self.name:
            raise InputError(f"{file} has no `name`. Add one.")
        self.model_paths = self._layout.paths("model")
        self.test_paths = self._layout.paths("test")
        others = (
            path for kind in ("macro", "seed", "snapshot") for path in self._layout.paths(kind)
        )
        self.code_paths = (*self.model_paths, *self.test_paths, *others)
        self.packages_path = self._layout.packages

    @cached_property
    def profile(self) -> Profile:
        return load_profile(
            self.folder,
            self._layout.get("profile"),
            profiles_dir=self._profiles_dir,
            target=self._target,
            variables=self._variables,
        )

    def _as_target(self) -> dict[str, Any]:
        return self.profile.as_target()

    @cached_property
    def _upstream(self) -> list[dict[str, Any]]:
        try:
            return upstream_models(self._production())
        except (InputError, UnavailableError):
            return []  # dbt will name the `ref` that it cannot resolve

    def _with_upstream(self, tree: Tree) -> Tree:
        if tree.outside or not depends_on_projects(tree.files.get("dependencies.yml")):
            return tree
        return replace(tree, upstream=self._upstream)

    def fingerprint(self) -> str:
        return self.tree().digest()

    def compile(
        self, *, edits: Sequence[Edit] = (), revision: str | None = None, incremental: bool = False
    ) -> Compiled:
        """The full-refresh SQL of every model, snapshot and test.

        With `incremental`, the `is_incremental()` form of the incremental models instead.
        """
        tree = self.tree(edits, revision)
        near = self.tree() if edits or revision else None
        compiled = self._compiler(tree).compile(incremental, near)
        return compiled if incremental else self._complete(compiled)

    def compile_with(self, revision: str) -> tuple[Callable[[], Compiled], Callable[[], Compiled]]:
        """The working tree and a commit, side by side. Each call gives one, or raises its error."""
        tree = self.tree()
        ours, theirs = self._compiler(tree), self._compiler(self.tree(revision=revision))
        with ThreadPoolExecutor() as pool:
            now, then = pool.submit(ours.compile, False), pool.submit(theirs.compile, False, tree)
        return lambda: self._complete(now.result()), lambda: self._complete(then.result())

    def compile_key(self, incremental: bool = False) -> tuple[str, bool]:
        """A digest of what dbt would be given now, and whether its compile is in the cache."""
        return (key := self._compiler(self.tree()).key(incremental)), self._cache.has(key)

    def _compiler(self, tree: Tree) -> Compiler:
        adapter(self.profile)  # refuses a warehouse that trueup cannot keep dbt from writing to
        tree = self._with_upstream(tree)
        return Compiler(tree, self.profile, self._variables, self._cache, self._role, self._output)

    def with_secrets(self, stored: T, strict: bool = True) -> T:
        """Something from the store, with the values of the project's `env_var`s back in it."""
        self.tree()
        return self._secrets.reveal(stored, strict)

    def tree(self, edits: Sequence[Edit] = (), revision: str | None = None) -> Tree:
        tree = read_tree(self.folder, self._variables, edits, revision, self._as_target)
        code = (text for at, text in tree.files.items() if not at.endswith(".csv"))
        self._secrets.learn(code, self._dotenv | os.environ)
        return tree

    def isolated(
        self, edits: Sequence[Edit] = (), revision: str | None = None
    ) -> AbstractContextManager[IsolatedTarget]:
        """The project with these edits, on a target that cannot write to production.

        Raises NotIsolatedError, with the reason, where there is no such target.
        """
        read, role = self.profile, None
        if (given := self._sandbox.profiles_dir) and read.adapter != "duckdb":
            try:
                role = load_profile(
                    self.folder,
                    read.name,
                    profiles_dir=self.folder / Path(given).expanduser(),
                    target=read.target,
                    variables=self._variables,
                )
            except InputError:
                raise NotIsolatedError("the scratch role's profile cannot be read here") from None
        return isolated_target(
            self._with_upstream(self.tree(edits, revision)),
            read,
            self._variables,
            self._cache,
            role,
            lambda: self.compile(edits=edits, revision=revision).manifest,
            self._sandbox.timeout,
        )

    def build(self, edits: Sequence[Edit], nodes: Sequence[dict[str, Any]]) -> dict[str, str]:
        """The status of each of these manifest nodes after `dbt build` on an isolated target.

        Every scan rehearses an open incident's fix again, so a clean build stands for the day.
        """
        selectors = sorted(map(selector, nodes))
        tree = self.tree(edits)
        code = Compiler(tree, self.profile, self._variables, self._cache).key(False)
        inputs = [code, selectors, self._sandbox.profiles_dir, utc_now().date()]
        key = sha256(json.dumps(inputs, default=str).encode()).hexdigest()
        if statuses := self._cache.get(key):
            return statuses
        try:
            with self.isolated(edits) as target:
                statuses = {id: one.status for id, one in target.dbt("build", selectors).items()}
        except DbtTimeoutError:
            raise NotIsolatedError("it takes longer than `sandbox.timeout`") from None
        if set(statuses.values()) <= {"success", "pass", "warn"}:
            self._cache.put(key, statuses)
        return statuses

    def runner(self, profile: Profile) -> DbtRunner:
        self.tree()  # what dbt parses has the secrets in it
        return DbtRunner(profile, self._variables, self._cache, self._runs)

    def results(self) -> list[dict[str, Any]]:
        """What the user's last dbt commands reported. A damaged file is left out, in `notes`."""
        documents, self.notes = [], []
        for name in ("run_results.json", "sources.json"):
            try:
                if (document := self.built(name)) is not None:
                    documents.append(document)
            except InputError as error:
                self.notes.append(str(error))
        return documents

    def built_manifest(self) -> dict[str, Any] | None:
        return self.built("manifest.json")

    @property
    def _output(self) -> Path:
        named = dbt_variable("TARGET_PATH", self._dotenv)
        return self.folder / str(named or self._layout.get("target-path", "target"))

    def built(self, name: str) -> dict[str, Any] | None:
        file = self._output / name
        return read_artifact(str(file)) if file.exists() else None
