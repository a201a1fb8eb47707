"""The project's repository as its host has it, and throw-away clones of exact commits."""

import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from posixpath import normpath, relpath

from trueup.core.errors import ConfigError
from trueup.features.pull_requests.git_hosts import open_git_host
from trueup.features.pull_requests.git_hosts.mirror import Mirror
from trueup.features.pull_requests.git_hosts.types import GitHost, Job, Remote
from trueup.features.pull_requests.settings import REPOSITORY, RepositorySettings
from trueup.workspace.config import FILE_NAME, Config, parse_config
from trueup.workspace.workspace import Workspace


@dataclass(frozen=True)
class Checkout:
    root: Path
    project: Path
    commit: str


def repository_of(workspace: Workspace) -> RepositorySettings:
    if not (repository := REPOSITORY.of(workspace.settings)):
        raise ConfigError("trueup.yml names no `repository`. See docs/review.md.")
    return repository


def git_host_for(workspace: Workspace, job: Job) -> closing[GitHost]:
    return closing(open_git_host(repository_of(workspace), job))


class Source:
    """With no git host, the repository that the workspace itself is a checkout of."""

    def __init__(self, workspace: Workspace, git_host: GitHost | None) -> None:
        self._workspace, self._forge = workspace, git_host
        given = git_host and repository_of(workspace).folder
        self.prefix = f"{given.strip('/')}/".removeprefix("./") if given else workspace.git.prefix
        name = repository_of(workspace).name if git_host else ""
        with self._alone():
            self.mirror = Mirror(
                workspace.state / "mirrors" / sha256(name.encode()).hexdigest()[:12]
            )

    @property
    def remote(self) -> Remote:
        if self._forge:
            return self._forge.remote()
        root = self._workspace.folder.joinpath(*[".."] * self.prefix.count("/")).resolve()
        return Remote(url=str(root), config={})

    def fetch(self, ref: str) -> str:
        with self._alone():
            return self.mirror.fetch(self.remote, ref)

    def branch(self, name: str) -> str:
        return self.fetch(f"refs/heads/{name}")

    def text(self, commit: str, path: str) -> str | None:
        return self.mirror.text(commit, normpath(self.prefix + path))

    def config(self, commit: str) -> Config | None:
        text = self.text(commit, FILE_NAME)
        return None if text is None else parse_config(text, commit)

    def changed(self, base: str, head: str) -> list[str]:
        """From the project's folder."""
        return [relpath(f"/{path}", f"/{self.prefix}") for path in self.mirror.changed(base, head)]

    @contextmanager
    def checkout(self, commit: str) -> Iterator[Checkout]:
        """Once untrusted code has run in it, its `.git` is untrusted too: run no git there."""
        root = Path(tempfile.mkdtemp(prefix="trueup-checkout-")).resolve()
        try:
            self.mirror.clone(root, commit)
            project = root / self.prefix
            if project.resolve() != project or not (project / "dbt_project.yml").is_file():
                raise ConfigError(
                    f"{commit[:8]} has no {self.prefix}dbt_project.yml. Set `repository.folder`."
                )
            yield Checkout(root, project, commit)
        finally:
            discard(root)

    def _alone(self) -> AbstractContextManager[object]:
        return self._workspace.lock("mirror", wait=900)


def discard(folder: Path) -> None:
    """Also one whose subfolders were made unreadable."""
    for path in folder.iterdir() if folder.is_dir() else ():
        if path.is_dir() and not path.is_symlink():
            path.chmod(stat.S_IRWXU)
            discard(path)
    shutil.rmtree(folder, ignore_errors=True)
