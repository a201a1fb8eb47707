"""A cache of results in files, which processes share."""

import os
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TypeVar, cast

from sqlglot._version import __version__ as sqlglot_version

from trueup import core, graph
from trueup.core.base import digest_of_code
from trueup.core.errors import UnavailableError
from trueup.core.secrets import Secrets

T = TypeVar("T")

_MOST_IN_MEMORY = 8
_in_memory: dict[str, tuple[object, object]] = {}  # by file, with what it was read from


class FileCache:
    """One file for each slot, with its last few entries, so that the folder need not be pruned.

    An entry is a line with its key, length and checksum, and then its content. One that is
    damaged, or that other code wrote, is as good as absent.
    """

    def __init__(self, folder: Path, entries: int, secrets: Secrets | None = None) -> None:
        self._secrets = secrets or Secrets()
        self._folder = str(folder)
        self._entries = entries

    def get(self, slot: str, key: str) -> bytes | None:
        try:
            return self._secrets.reveal(self._read(slot).get(f"{_release()}-{key}".encode()))
        except UnavailableError:
            return None  # made with another value of a secret

    def parsed(self, slot: str, key: str, parse: Callable[[bytes], T]) -> T | None:
        """For a large entry, which a long-lived process then reads once. Callers share it."""
        try:
            status = Path(file := self._file(slot)).stat()
        except OSError:
            return None
        stamp = key, status.st_ino, status.st_size, status.st_ctime_ns
        was, value = _in_memory.get(file, (None, None))
        if was != stamp:
            if (content := self.get(slot, key)) is None:
                return None
            if len(_in_memory) >= _MOST_IN_MEMORY:
                _in_memory.clear()
            _in_memory[file] = stamp, (value := parse(content))
        return cast(T, value)

    def put(self, slot: str, key: str, content: bytes) -> None:
        own = f"{_release()}-{key}".encode()
        release, stored = _release().encode(), self._read(slot).items()
        others = [entry for entry in stored if entry[0] != own and entry[0].startswith(release)]
        entries = [(own, self._secrets.hide(content)), *others][: self._entries]
        with suppress(OSError):  # on a full disk the answer is the same, only slower
            Path(self._folder).mkdir(exist_ok=True)
            handle, name = tempfile.mkstemp(dir=self._folder, suffix=".tmp")
            try:
                with os.fdopen(handle, "wb") as file:
                    for at, text in entries:
                        file.write(b"%b %d %d\n%b" % (at, len(text), zlib.crc32(text), text))
                Path(name).replace(self._file(slot))
            finally:
                Path(name).unlink(missing_ok=True)

    def _file(self, slot: str) -> str:
        return f"{self._folder}/{sha256(slot.encode(errors='surrogatepass')).hexdigest()[:32]}"

    def _read(self, slot: str) -> dict[bytes, bytes]:
        found = {}
        with suppress(OSError, ValueError):
            with open(self._file(slot), "rb", buffering=0) as file:  # noqa: PTH123
                rest = file.read()
            while rest:
                head, _, rest = rest.partition(b"\n")
                key, length, checksum = head.split()
                content, rest = rest[: int(length)], rest[int(length) :]
                if zlib.crc32(content) == int(checksum):
                    found[key] = content
        return found


@cache
def _release() -> str:
    tracing = Path(graph.__file__).parent.glob("*.py")
    return sqlglot_version + digest_of_code([*tracing, Path(core.__file__).parent / "assets.py"])
