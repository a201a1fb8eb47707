"""One dbt project and everything trueup needs to work on it, each opened on first use."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from trueup.connectors.dbt.identifiers import project_words
from trueup.connectors.dbt.profile import Profile
from trueup.connectors.dbt.project import Compiled, DbtProject
from trueup.connectors.file_cache import FileCache
from trueup.connectors.git import Git
from trueup.connectors.warehouses.metered import Usage
from trueup.connectors.warehouses.registry import adapter, open_warehouse
from trueup.core.access import TRUEUP, Identity, Scope, require_scope
from trueup.core.errors import DbtError, InputError, NoDriverError, RefusedError, UnavailableError
from trueup.core.interfaces import Warehouse
from trueup.core.secrets import Secrets
from trueup.core.settings import Domain
from trueup.graph.graph import Graph
from trueup.graph.manifest import read_manifest
from trueup.graph.selectors import select
from trueup.measure.side_by_side import Pool
from trueup.workspace.artifacts import Artifacts, without_filtered_sql
from trueup.workspace.config import FILE_NAME, Config, load_config
from trueup.workspace.feature import Feature, features_in_use

if TYPE_CHECKING:
    from trueup.connectors.warehouses.recorded import RecordedWarehouse
    from trueup.graph.catalog import Catalog
    from trueup.store.checkpoints import Checkpoints
    from trueup.store.database import Store
    from trueup.store.keys import Keys
    from trueup.store.locks import Confirm


NOBODY = "unknown"
MOST_CONNECTIONS = 16


class Workspace:
    lock_wait = 60.0  # seconds

    def __init__(
        self,
        project_dir: Path,
        profiles_dir: Path | None = None,
        target: str | None = None,
        who: Identity | None = None,
    ) -> None:
        """Without `who`, it is whoever is at the command line."""
        self.folder = Path(project_dir).expanduser().resolve()
        if not (self.folder / "dbt_project.yml").is_file():
            raise InputError(
                f"{self.folder} is not a dbt project: it has no dbt_project.yml. "
                "Run trueup in the project's folder, or pass --project-dir."
            )
        self._profiles_dir = profiles_dir
        self.target = target  # as asked for; None is the profile's own
        self._opened = ExitStack()
        self.as_of: datetime | None = None  # the clock for scans that name none
        self.detached = False  # a server's: it reads the store alone, never dbt or the warehouse
        self.in_worker = False
        self.usage = Usage()  # of the warehouse
        self.secrets = Secrets()  # goes with the store, which hides what a compile has taught it
        if who:
            self.who = who

    def afresh(self, who: Identity, target: str | None = None) -> "Workspace":
        """The same project and store, with its files and settings as they are now."""
        other = Workspace(self.folder, self._profiles_dir, target or self.target, who)
        other.store, other.store_url = self.store, self.store_url
        other.as_of, other.secrets = self.as_of, self.secrets
        return other

    def in_checkout(self, folder: Path) -> "Workspace":
        """Trusted code elsewhere, with this one's settings, warehouse and store."""
        other = Workspace(folder, self._profiles_dir, self.target, TRUEUP)
        other.store, other.store_url, other.state = self.store, self.store_url, self.state
        other.settings = other.config = self.settings.but(artifacts=None)
        other.secrets = self.secrets
        other.project.profile = self.project.profile
        return other

    def for_server(self, who: Identity) -> "Workspace":
        other = self.afresh(who)
        other.detached = True
        other.keys = self.keys
        return other

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._opened.close()

    @cached_property
    def config(self) -> Config:
        """trueup.yml, which must exist."""
        return load_config(self.folder)

    @cached_property
    def settings(self) -> Config:
        """The same, or the defaults and no domain: looking at a project needs no `init`."""
        if (self.folder / FILE_NAME).exists():
            return self.config
        return self.no_settings()

    @staticmethod
    def no_settings() -> Config:
        return Config.model_construct(domains={})

    @cached_property
    def state(self) -> Path:
        path = self.folder / ".trueup"
        try:
            path.mkdir(mode=0o700, exist_ok=True)
            if not (path / ".gitignore").exists():
                (path / ".gitignore").write_text("*\n")
        except OSError as error:
            raise InputError(
                f"Cannot write to {path}: {error.strerror}. trueup keeps its state in that folder."
            ) from None
        return path

    @cached_property
    def project(self) -> DbtProject:
        return DbtProject(
            self.folder,
            state=self.state,
            secrets=self.secrets,
            profiles_dir=self._profiles_dir,
            target=self.target,
            variables=self.settings.vars,
            compile_role=self.settings.scan.compile_role,
            sandbox=self.settings.sandbox,
            complete=lambda compiled: self.artifacts.completed(compiled),
            production=lambda: self.artifacts.earlier()[1],
        )

    @property
    def features(self) -> list[Feature]:
        """Those that trueup.yml configures."""
        return features_in_use(self.settings)

    def known_words(self) -> frozenset[str]:
        """What another system's errors and logs may repeat."""
        return project_words(self.folder)

    @cached_property
    def git(self) -> Git:
        return Git(self.folder)

    @cached_property
    def who(self) -> Identity:
        from trueup.workspace.tokens import identify

        return identify(self)

    @property
    def actor(self) -> str:
        return self.who.name

    def require(self, scope: Scope) -> None:
        require_scope(self.who, scope)

    @cached_property
    def compiled(self) -> Compiled:
        """The project as dbt compiles it now. If dbt cannot, what `artifacts` holds."""
        try:
            return self.project.compile()
        except (DbtError, UnavailableError) as error:
            if not self.settings.artifacts:
                raise
            return without_filtered_sql(self.artifacts.stand_in(error))

    @cached_property
    def artifacts(self) -> Artifacts:
        from trueup.workspace.connections import artifacts_connection

        if not (given := self.settings.artifacts):
            return Artifacts(self.project, None)
        platform = artifacts_connection(self, given.url)
        return Artifacts(self.project, given.url, given.token_env, platform)

    @cached_property
    def graph(self) -> Graph:
        return self.published.measurable if self.detached else self.graph_of(self.compiled)

    @cached_property
    def published(self) -> "Catalog":
        from trueup.workspace.published_catalog import published

        return published(self)

    def graph_of(self, compiled: Compiled) -> Graph:
        """dbt's assets, and the hops around them."""
        from trueup.workspace.artifacts import dialect_of

        return self.with_hops(
            read_manifest(compiled.manifest, compiled.origin), dialect_of(compiled)
        )

    def with_hops(self, graph: Graph, dialect: str) -> Graph:
        from trueup.workspace.external_assets import extended

        with self.store.reading() as tx:
            return extended(graph, self.settings, tx, dialect)

    @cached_property
    def lineage_cache(self) -> FileCache:
        """Four entries for a model: both its forms, on a branch and on its base."""
        return FileCache(self.state / "lineage", entries=4, secrets=self.secrets)

    @cached_property
    def warehouse(self) -> Warehouse:
        return self.warehouse_in(None)

    @cached_property
    def missing_driver(self) -> NoDriverError | None:
        """None also where the profile cannot be read, which is for its users to report."""
        try:
            adapter(self.project.profile)
        except InputError as error:
            return error if isinstance(error, NoDriverError) else None
        return None

    @cached_property
    def recorded(self) -> "RecordedWarehouse | None":
        """What tells of columns in place of a warehouse that trueup has no driver for."""
        return self.artifacts.recorded(self.missing_driver) if self.missing_driver else None

    @cached_property
    def pool(self) -> Warehouse:
        """As many connections as dbt has threads. DuckDB spreads each query over the cores."""
        profile = self.project.profile
        threads = 1 if profile.adapter == "duckdb" else int(profile.options.get("threads") or 1)
        more = [self.warehouse_in(None) for _ in range(min(threads, MOST_CONNECTIONS) - 1)]
        return Pool(self.warehouse, more) if more else self.warehouse

    def warehouse_in(self, zone: str | None) -> Warehouse:
        """Another connection, within the same budget."""
        return self._opened.enter_context(self.reader(zone, self.usage))

    def reader(
        self, zone: str | None = None, usage: Usage | None = None, profile: Profile | None = None
    ) -> AbstractContextManager[Warehouse]:
        """A connection that closes when the block ends. By default it has a budget of its own."""
        assert not self.detached
        limits = self.settings.scan
        profile = replace(profile or self.project.profile, zone=zone)
        return closing(
            open_warehouse(
                profile,
                timeout=limits.query_timeout,
                budget=limits.budget,
                gigabytes=limits.max_gigabytes,
                usage=usage,
            )
        )

    @cached_property
    def store(self) -> "Store":
        # SQLAlchemy and the signing libraries are slow to import, and not every command needs them.
        from trueup.store.database import Store

        store = Store(
            self.state,
            self.project.name,
            self.store_url,
            lambda e: self.checkpoints.add(e),
            self.secrets,
        )
        return self._opened.enter_context(closing(store))

    @cached_property
    def keys(self) -> "Keys":
        from trueup.workspace.signing import keys_of

        return keys_of(self)

    @cached_property
    def checkpoints(self) -> "Checkpoints":
        from trueup.workspace.signing import checkpoints_of

        return checkpoints_of(self)

    @cached_property
    def store_url(self) -> str | None:
        return os.environ.get("TRUEUP_STORE_URL") or self.settings.store

    def lock(
        self, name: str = "warehouse", wait: float | None = None
    ) -> AbstractContextManager["Confirm"]:
        """Scans and plans both take `warehouse`, so neither sees the other's work half done."""
        return self.store.lock(name, self.lock_wait if wait is None else wait)

    def domains_of(self, asset_ids: Iterable[str]) -> dict[str, Domain]:
        """The domains that hold any of these assets."""
        wanted = set(asset_ids)
        if any(feature.adds_assets for feature in self.features):  # the graph may need a compile
            outside = (id for id in wanted if id.startswith("external.") and id in self.graph)
            wanted -= {id for id in outside if self.graph[id].from_catalog}
        return {
            name: domain
            for name, domain in self.config.domains.items()
            # "*" also holds what dbt does not know, and can be answered without compiling.
            if wanted and ("*" in domain.select or wanted & select(self.graph, domain.select))
        }


@contextmanager
def refusals_audited(workspace: Workspace, action: str, subject: str) -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        with workspace.store.transaction() as tx:
            tx.audit(workspace.actor, f"{action}.refused", subject, {"reason": str(error)})
        raise
