"""Caches dbt's compiles. Files appear by rename, so processes can share the folder."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trueup.core.errors import UnavailableError
from trueup.core.secrets import Secrets

KEPT = 24
_PARSE_FILE = "partial_parse.msgpack"


class Cache:
    """Its files have markers in place of secrets. One that cannot be filled counts as absent."""

    def __init__(self, state: Path, secrets: Secrets) -> None:
        self._secrets = secrets
        self._state = state
        self._folder = state / "dbt"

    def folder(self) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        if not (self._state / ".gitignore").exists():
            (self._state / ".gitignore").write_text("*\n")
        return self._folder

    def get(self, key: str) -> dict[str, Any] | None:
        file = self._folder / f"{key}.json"
        try:
            entry: dict[str, Any] = json.loads(self._secrets.reveal(file.read_bytes()))
            os.utime(file)
        except (OSError, ValueError, UnavailableError):
            return None  # absent, pruned meanwhile or damaged: compiling again mends each
        return entry

    def has(self, key: str) -> bool:
        return (self._folder / f"{key}.json").exists()

    def put(self, key: str, entry: dict[str, Any]) -> None:
        self._replace(f"{key}.json", json.dumps(entry).encode())
        with suppress(FileNotFoundError):  # another process is pruning too
            files = sorted(self._folder.glob("*.json"), key=lambda file: file.stat().st_mtime)
            for file in files[:-KEPT]:
                file.unlink()

    @property
    def needs_data(self) -> bool:
        """Whether the last compile queried the warehouse."""
        return (self._folder / "needs-data").exists()

    @needs_data.setter
    def needs_data(self, value: bool) -> None:
        if value:
            (self.folder() / "needs-data").touch()
        else:
            (self._folder / "needs-data").unlink(missing_ok=True)

    @contextmanager
    def parse_state(self, purpose: str, project: Path, output: Path) -> Iterator[None]:
        """Lend dbt what it parsed last time, so that it parses only the files that changed."""
        name, here = f"{purpose}.parsed", os.fsencode(project)
        output.mkdir(exist_ok=True)
        with suppress(FileNotFoundError, UnavailableError):
            kept = self._secrets.reveal((self._folder / name).read_bytes())
            # It holds each seed's folder, which was another copy. Its strings have fixed lengths.
            there, _, parsed = kept.partition(b"\0")
            if len(there) == len(here):
                (output / _PARSE_FILE).write_bytes(parsed.replace(there, here))
        yield
        if (output / _PARSE_FILE).exists():
            self._replace(name, here + b"\0" + (output / _PARSE_FILE).read_bytes())

    def _replace(self, name: str, content: bytes) -> None:
        with tempfile.NamedTemporaryFile(dir=self.folder(), suffix=".tmp", delete=False) as file:
            file.write(self._secrets.hide(content))
        Path(file.name).replace(self._folder / name)
