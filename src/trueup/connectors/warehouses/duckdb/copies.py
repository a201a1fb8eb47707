"""Copies of DuckDB files, made with no lock, since any reader's lock makes `dbt run` fail."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from trueup.core.errors import UnavailableError

LOCK_PATIENCE = 10.0
_REMOVER = "import shutil, sys; sys.stdin.buffer.read(); shutil.rmtree(sys.argv[1], True)"

# File locks belong to the process, so they do not keep its own threads apart.
turns: dict[Path, threading.RLock] = defaultdict(threading.RLock)


class Copy(NamedTuple):
    path: Path
    state: str  # of the original when it was copied


_in_use: ContextVar[Mapping[Path, Copy] | None] = ContextVar("duckdb copies", default=None)
use, stop_using = _in_use.set, _in_use.reset


def copy_in_use(file: Path) -> Copy | None:
    return (_in_use.get() or {}).get(file)


def with_log(file: Path) -> list[Path]:
    return [one for one in (file, Path(f"{file}.wal")) if one.exists()]


def state_of(file: Path) -> str:
    """Differs once the database does."""
    if copy := copy_in_use(file):
        return copy.state
    try:
        found = [one.stat() for one in with_log(file.resolve())]
    except FileNotFoundError:  # a writer has just folded its log in
        return state_of(file)
    return str([(one.st_ino, one.st_size, one.st_mtime_ns, one.st_ctime_ns) for one in found])


def is_settled(file: Path) -> bool:
    """Whether the next write is sure to change its state. Some file systems keep whole seconds."""
    written = file.stat().st_mtime_ns
    return bool(written % 10**9) or time.time_ns() - written > 2 * 10**9


@contextmanager
def passing_folder(within: Path) -> Iterator[Path]:
    """A new folder, removed after the block even if this process is killed.

    DuckDB opens a file by its name at each attach, so a copy cannot be unlinked early. A process
    of its own removes the folder once the pipe from this one closes.
    """
    folder = tempfile.mkdtemp(dir=within)
    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _REMOVER, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # so that a signal to the whole group spares it
    ) as remover:
        try:
            yield Path(folder)
        finally:
            remover.kill()  # a fork of this process may hold the pipe open
            shutil.rmtree(folder, ignore_errors=True)


def copy_database(file: Path, to: Path) -> Copy:
    """Waits for a writer to finish, and starts again if one came meanwhile."""
    source = (copy.path if (copy := copy_in_use(file)) else file).resolve()
    deadline = time.monotonic() + LOCK_PATIENCE
    while True:
        with turns[file.resolve()]:  # closing a file drops every lock that this process has on it
            before = state_of(file)
            if not _is_held(source):
                Path(f"{to}.wal").unlink(missing_ok=True)
                try:
                    for one in with_log(source):
                        shutil.copyfile(one, f"{to}{one.name.removeprefix(source.name)}")
                except FileNotFoundError:
                    if state_of(file) == before:
                        raise
                if state_of(file) == before:
                    return Copy(to, before)
        if time.monotonic() >= deadline:
            raise locked(f"another program is writing to {file}")
        time.sleep(0.1)


def locked(reason: str) -> UnavailableError:
    return UnavailableError(
        f"The DuckDB database is locked, and stayed so for {LOCK_PATIENCE:g} s: {reason}. "
        "Close that program or let it finish, then try again."
    )


def _is_held(file: Path) -> bool:
    with file.open("rb") as opened:
        try:
            os.lockf(opened.fileno(), os.F_TEST, 0)  # asks, and takes nothing
        except (BlockingIOError, PermissionError):
            return True
    return False
