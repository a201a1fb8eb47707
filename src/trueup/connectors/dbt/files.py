"""The files that dbt reads, as they are now, with edits, or at a git revision."""

import hashlib
import json
import os
import posixpath
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trueup.connectors.dbt.other_projects import LOOM_FILE, loom_files
from trueup.connectors.dbt.settings import parse_yaml, read_dotenv, render
from trueup.connectors.git import Git
from trueup.core.errors import InputError
from trueup.core.plans import Edit

Files = dict[str, bytes]  # by path from the project's folder
Target = Callable[[], Mapping[str, Any]]  # gives Jinja's `target`

PROJECT_FILE = "dbt_project.yml"
# Relative to the project's copy, because dbt parses everything again when a profile differs.
GUARD_FOLDER = ".guard"
_TOP_FILES = (
    *(PROJECT_FILE, "packages.yml", "dependencies.yml", "package-lock.yml"),
    *("selectors.yml", "catalogs.yml", "vars.yml", ".dbtignore", LOOM_FILE),
)
_FOLDERS = {
    "model": ["models"],
    "macro": ["macros"],
    "test": ["tests"],
    "seed": ["seeds"],
    "snapshot": ["snapshots"],
    "analysis": ["analyses"],
    "function": ["functions"],
    "docs": [],
}
_SUFFIXES = (".sql", ".py", ".yml", ".yaml", ".md", ".csv", ".js", ".jinja", ".jinja2", ".j2")
_BLOCK = re.compile(rb"\{%[-+]?\s*(?:macro|test|data_test|snapshot|materialization)\s")


class Layout:
    """Where a dbt_project.yml says things are."""

    def __init__(
        self,
        content: bytes,
        file: Path,
        variables: Mapping[str, Any],
        dotenv: Mapping[str, str],
        target: Target | None = None,
    ) -> None:
        self._more = {"target": target} if target else {}
        self._dotenv = dotenv
        self._document = parse_yaml(content, file)
        self._file = file
        self._variables = variables

    def get(self, key: str, default: Any = None) -> Any:
        value = self._document.get(key)
        if value is None:
            return default
        variables, file = self._variables, self._file.with_name("vars.yml")
        if re.search(r"\bvar\b", str(value)) and file.is_file():
            variables = {**(parse_yaml(file.read_bytes(), file).get("vars") or {}), **variables}
        return render(value, self._file, variables, self._dotenv, key, **self._more)

    def unrendered(self, key: str) -> str:
        return str(self._document.get(key))

    def paths(self, kind: str) -> tuple[str, ...]:
        paths = self.get(f"{kind}-paths", _FOLDERS[kind])
        if not isinstance(paths, list):
            raise InputError(f"{kind}-paths in {self._file} is not a list. Write it as [folder].")
        return tuple(posixpath.normpath(str(path)) for path in paths)

    @property
    def packages(self) -> str:
        return posixpath.normpath(str(self.get("packages-install-path", "dbt_packages")))


@dataclass(frozen=True)
class Tree:
    files: Files
    layout: Layout
    outside: Mapping[str, Path] = field(default_factory=dict)  # dbt-loom's files; in no digest
    upstream: Sequence[Mapping[str, Any]] = ()  # other projects' models, for the guard to add

    def digest(self) -> str:
        whole = hashlib.sha256()
        for path, content in sorted(self.files.items()):
            whole.update(b"%b\0%d\0" % (os.fsencode(path), len(content)))
            whole.update(content)
        return whole.hexdigest()

    def changed_queries(self, other: "Tree") -> list[str] | None:
        """The SQL and YAML of models and tests that differ from `other`'s; None if more does."""
        roots = (*self.layout.paths("model"), *self.layout.paths("test"))
        changed = sorted({path for path, _ in self.files.items() ^ other.files.items()})
        for path in changed:
            query = path.endswith((".sql", ".yml", ".yaml")) and path not in _TOP_FILES
            query = query and any(_within(path, root) for root in roots)
            if not query or any(_BLOCK.search(at.files.get(path, b"")) for at in (self, other)):
                return None
        return [path for path in changed if path in self.files]

    def write(self, scratch: Path) -> Path:
        """Copy into `scratch`, deep enough for paths like ../macros, and return the folder."""
        depth = max(path.split("/").count("..") for path in (*self.files, *self.outside))
        folder = scratch.joinpath(*["project"] * (depth + 1))
        folder.mkdir(parents=True)
        for path, content in self.files.items():
            if not Path(path).is_absolute():  # dbt reads those where they are
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content)
        for path, file in self.outside.items():
            if file.exists() and not (folder / path).exists():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, folder / path)
        if self.upstream:
            (folder / GUARD_FOLDER).mkdir()
            (folder / GUARD_FOLDER / "upstream.json").write_text(json.dumps(self.upstream))
        return folder

    def add_macros(self, folder: Path, name: str, text: str) -> None:
        """Add a file of macros to the copy in `folder`."""
        paths = [at for at in self.layout.paths("macro") if not at.startswith(("/", ".."))]
        if not paths:
            paths = ["trueup_macros"]
            every = json.dumps([*self.layout.paths("macro"), *paths])
            with (folder / PROJECT_FILE).open("a") as file:
                file.write(f"\nmacro-paths: {every}\n")  # of two equal keys, the last counts
        (folder / paths[0]).mkdir(parents=True, exist_ok=True)
        (folder / paths[0] / name).write_text(text)


def read_tree(
    folder: Path,
    variables: Mapping[str, Any],
    edits: Sequence[Edit] = (),
    revision: str | None = None,
    target: Target | None = None,
) -> Tree:
    dotenv = read_dotenv(folder)
    try:
        own, layout = _Reader(folder, revision, edits).project(variables, dotenv, target)
        installed = folder / layout.packages
        for package in sorted(installed.iterdir()) if installed.is_dir() else ():
            if not (package / PROJECT_FILE).is_file():
                continue
            # A local package is a link into the repository, so it has a history of its own.
            tracked = revision and Git(folder).holds(str(package.resolve() / PROJECT_FILE))
            reader = _Reader(package.resolve(), revision if tracked else None)
            files, _ = reader.project(variables, dotenv, target)
            own |= {f"{layout.packages}/{package.name}/{at}": text for at, text in files.items()}
        outside = loom_files(folder, own.get(LOOM_FILE), dotenv)
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Check its permissions."
        ) from None
    return Tree(own, layout, outside)


class _Reader:
    def __init__(self, folder: Path, revision: str | None, edits: Sequence[Edit] = ()) -> None:
        self.folder = folder
        self.revision = revision
        self.git = Git(folder)
        self.edits = {posixpath.normpath(edit.path): edit.after.encode() for edit in edits}
        self.skipped: tuple[str, ...] = ()

    def project(
        self, variables: Mapping[str, Any], dotenv: Mapping[str, str], target: Target | None
    ) -> tuple[Files, Layout]:
        files = {path: text for name in _TOP_FILES for path, text in self._read(name).items()}
        if PROJECT_FILE not in files:
            when = f" at {self.revision}" if self.revision else ""
            raise InputError(f"There is no {PROJECT_FILE} in {self.folder}{when}. Check the path.")
        layout = Layout(files[PROJECT_FILE], self.folder / PROJECT_FILE, variables, dotenv, target)
        # These matter where a path is ".", the whole project.
        written = (layout.get("target-path", "target"), layout.get("log-path", "logs"))
        self.skipped = (*written, layout.packages, "trueup.yml", "profiles.yml")
        for path in {path for kind in _FOLDERS for path in layout.paths(kind)}:
            files |= self._read(path)
        return files, layout

    def _read(self, root: str) -> Files:
        def wanted(path: str) -> bool:
            if not _within(path, root) or self._ignored(path, root):
                return False
            return path == root or path.lower().endswith(_SUFFIXES)

        found: Mapping[str, bytes | None] = {root: None}
        if self.revision and not Path(root).is_absolute():
            found = self.git.files(self.revision, root, wanted)
        files = {path: content for path, content in found.items() if content is not None}
        # What git holds only as a pointer is read from disk.
        for start in found.keys() - files.keys():
            files |= {at: self._bytes(at) for at in self._walk(start) if wanted(at)}
        return files | {path: content for path, content in self.edits.items() if wanted(path)}

    def _bytes(self, path: str) -> bytes:
        # Strings, since on thousands of files making each a Path costs more than reading it.
        with open(posixpath.join(self.folder, path), "rb", buffering=0) as file:  # noqa: PTH123
            return file.read()

    def _walk(self, root: str) -> list[str]:
        if not (self.folder / root).is_dir():
            return [root] if (self.folder / root).is_file() else []
        paths, folders = [], [root]
        for folder in folders:
            # Like dbt, this follows links to files but not to folders, and skips a closed folder.
            with suppress(PermissionError), os.scandir(self.folder / folder) as entries:
                for entry in entries:
                    path = entry.name if folder == "." else f"{folder}/{entry.name}"
                    if entry.is_file():
                        paths.append(path)
                    elif entry.is_dir(follow_symlinks=False) and not self._ignored(path, root):
                        folders.append(path)
        return paths

    def _ignored(self, path: str, root: str) -> bool:
        below = path if root == "." else path.removeprefix(root)
        hidden = "/." in f"/{below}"
        return hidden or (root == "." and any(_within(path, other) for other in self.skipped))


def _within(path: str, root: str) -> bool:
    return root in (".", path) or path.startswith(f"{root}/")
