"""Running dbt on this machine so that it outlives trueup, and finding out what became of it.

dbt's output is its log file, opened under a lock. Every process that could still add to the log,
a wrapper's orphan included, therefore holds that lock, and a free lock means a complete log.
"""

import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from trueup.connectors.dbt.cache import Cache
from trueup.connectors.dbt.compile_target import CompileTarget
from trueup.connectors.dbt.files import read_tree
from trueup.connectors.dbt.log import read_log, readable
from trueup.connectors.dbt.process import (
    against_dotenv,
    cannot_start,
    command_line,
    environment_for,
)
from trueup.connectors.dbt.profile import Profile
from trueup.connectors.dbt.row_fix import link_the_rest, why_stopped, with_fix
from trueup.connectors.warehouses.registry import adapter
from trueup.core.errors import DbtError, InputError, UnavailableError
from trueup.core.interfaces import Output, RunOutcome
from trueup.core.plans import RowFix

if sys.platform != "win32":
    import fcntl

_NO_MATCH = ("NoNodesForSelectionCriteria", "NothingToDo")
_LOG = "log.jsonl"
_POLL = 0.05


@dataclass(frozen=True)
class DbtRunner:
    profile: Profile
    variables: Mapping[str, Any]
    cache: Cache
    runs: Path

    @property
    def place(self) -> str:
        """The host and a mark in the folder: a folder made afresh has lost what was started."""
        mark = _made(self.runs) / "place"
        with mark.open("a") as file:
            if not file.tell():  # if two write at once, the first of them counts for both
                file.write(secrets.token_hex(8))
        return f"{socket.gethostname()}:{mark.read_text()[:16]}"

    def run(
        self,
        key: str,
        selectors: Sequence[str],
        *,
        full_refresh: bool,
        output: Output,
        fix: RowFix | None = None,
        seed: bool = False,
    ) -> None:
        if not selectors or any(not one.strip() or one.startswith("-") for one in selectors):
            # To dbt, no selector means every model.
            raise DbtError(f"Cannot run the selectors {list(selectors)}. Name at least one model.")
        arguments = ["seed" if seed else "run", "--select", *selectors]
        arguments += ["--full-refresh"] * full_refresh
        with self._turn(key, output) as (log, _):
            outcome = self._read(key)
            if outcome.state == "never_started":
                outcome = self._start(arguments, self._folder(key), log, output, fix)
        if outcome.state == "unknown":
            raise UnavailableError(f"Another process has started this dbt run. {outcome.detail}")
        if outcome.state == "failed":
            raise DbtError(outcome.detail)

    def outcome(self, key: str, place: str, output: Output) -> RunOutcome:
        if sys.platform == "win32":
            return RunOutcome(state="unknown", detail="Windows does not show if dbt still runs.")
        if self._folder(key).exists() or place == self.place:
            with self._turn(key, output) as (_, waited):
                outcome = self._read(key).but(just_ended=waited)
            if outcome.state != "never_started" or place == self.place:
                return outcome
        host = place.rpartition(":")[0] or "another machine"
        return RunOutcome(state="unknown", detail=f"It was started on {host}, with its log there.")

    def forget(self, key: str) -> None:
        # The empty file stays, or a worker that lost its lock could start this key once more.
        (_made(self.runs) / f"{key}.ended").touch()
        shutil.rmtree(self._folder(key), ignore_errors=True)  # that worker may be removing it too

    def _folder(self, key: str) -> Path:
        if not re.fullmatch(r"[\w-]+", key):
            raise ValueError(f"A run's key is letters, digits and hyphens, not {key!r}.")
        return self.runs / key

    @contextmanager
    def _turn(self, key: str, output: Output) -> Iterator[tuple[IO[bytes], bool]]:
        """The log, locked, and whether a dbt had to end first."""
        _made(self.runs)
        path = _made(self._folder(key)) / _LOG
        # Written through to the disk, or a power cut could take the record of sent SQL with it.
        flags = getattr(os, "O_SYNC", 0)
        with open(path, "ab", opener=lambda at, mode: os.open(at, mode | flags, 0o600)) as log:
            if waited := not _lock(log):
                output("Waiting for the dbt run that was started earlier")
                with path.open("rb") as lines:
                    while not _lock(log):
                        self._relay(lines, output)
                    self._relay(lines, output)
            yield log, waited

    def _read(self, key: str) -> RunOutcome:
        if (self.runs / f"{key}.ended").exists():
            self.forget(key)
            return RunOutcome(state="unknown", detail="It has ended, and its log is removed.")
        path = self._folder(key) / _LOG
        text = path.read_text("utf-8", "replace")
        said = read_log(text, None, self.profile)
        if said.ok:
            return RunOutcome(state="done")
        if not said.queried:
            return RunOutcome(state="never_started")
        if said.ended:
            return _failed(said.message, text)
        return RunOutcome(state="unknown", detail=f"dbt died part-way. Its log is {path}.")

    def _start(
        self, arguments: list[str], folder: Path, log: IO[bytes], output: Output, fix: RowFix | None
    ) -> RunOutcome:
        profile, project = self.profile, self.profile.folder
        profiles, environment = profile.file.parent, dict[str, str]()
        if fix:
            project, profiles, environment = self._copy(fix, folder / "copy")
        if profile.zone:
            environment["PGTZ" if profile.adapter == "postgres" else "TZ"] = profile.zone
        command = command_line(
            arguments, profile, project, profiles, folder, self.variables, _NO_MATCH
        )
        log.truncate(0)
        # What dbt parses of a copy holds the plan's SQL, and is of no use to the next run.
        parsed = nullcontext() if fix else self.cache.parse_state("run", project, folder)
        with parsed, (folder / _LOG).open("r+b") as lines:
            try:
                process = subprocess.Popen(
                    command,
                    cwd=project,
                    env=environment_for(against_dotenv(profile) | environment, profile),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    # For a child whose output a wrapper has sent elsewhere.
                    pass_fds=() if sys.platform == "win32" else (log.fileno(),),
                )
            except OSError as error:
                raise cannot_start(command, error) from None
            log.close()
            try:
                self._follow(process, lines, output)
            except KeyboardInterrupt:
                if sys.platform != "win32":  # where dbt shares the console, and has had it too
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGINT)
                self._follow(process, lines, output)
                raise
            lines.seek(0)
            text = lines.read().decode(errors="replace")
            said = read_log(text, process.returncode, profile)
        return RunOutcome(state="done") if said.ok else _failed(said.message, text)

    def _copy(self, fix: RowFix, scratch: Path) -> tuple[Path, Path, dict[str, str]]:
        """The folders of the narrowed project and of its profile, and the profile's variables."""
        profile = self.profile
        shutil.rmtree(scratch, ignore_errors=True)  # from a try that sent no SQL
        tree = read_tree(profile.folder, self.variables, target=profile.as_target)
        project = with_fix(tree, fix, profile.adapter).write(scratch)
        link_the_rest(profile.folder, project)
        options = adapter(profile).from_any_folder(profile)
        return project, scratch, CompileTarget(options).write(profile, scratch)

    def _follow(self, process: subprocess.Popen[bytes], lines: IO[bytes], output: Output) -> None:
        while process.poll() is None or not _lock(lines):
            self._relay(lines, output)
        self._relay(lines, output)

    def _relay(self, lines: IO[bytes], output: Output) -> None:
        time.sleep(_POLL)
        while (line := lines.readline()).endswith(b"\n"):
            for text in readable(line.decode(errors="replace"), self.profile):
                output(text)
        lines.seek(-len(line), os.SEEK_CUR)  # dbt is still writing that one


def _failed(message: str, log: str) -> RunOutcome:
    if why := why_stopped(log):
        return RunOutcome(state="failed", detail=why)
    # The path that dbt names is in a folder that is about to be removed.
    said = (line for line in message.splitlines() if "compiled code at" not in line)
    detail = " ".join(
        ("dbt run failed:", *map(str.strip, said), "Scan again once the cause is gone.")
    )
    return RunOutcome(state="failed", detail=detail)


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create {folder}: {error.strerror}. trueup keeps dbt's log there."
        ) from None
    return folder


def _lock(file: IO[bytes]) -> bool:
    if sys.platform != "win32":
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True
