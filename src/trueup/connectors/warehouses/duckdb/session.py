"""A DuckDB session set up as the profile says, which holds the files only while it is used."""

import re
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
from sqlglot import exp

from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.duckdb import copies
from trueup.core.errors import InputError, UnavailableError
from trueup.sql.build import lit, name

Connection = duckdb.DuckDBPyConnection

LINGER = 0.5  # seconds for which a session that `lingers` waits for another query
LONGEST_HOLD = 500  # queries, after which detaching frees the blocks that were read
_LOCKED = re.compile(r"Could not set lock|file handle conflict|used by another process")
_NOT_A_FILE = re.compile(r":memory:|\w{2,}:")
_NEEDS_CATALOG = ("search_path", "schema")

_lingering: dict[Path, "Session"] = {}


def database_file(profile: Profile) -> Path:
    path = str(profile.options.get("path") or ":memory:")
    if _NOT_A_FILE.match(path):
        raise InputError(
            f"Target '{profile.target}' in {profile.file} is not a local DuckDB file, which is "
            "the only kind trueup reads. Set `path` to a file, or choose another --target."
        )
    return (profile.folder / Path(path).expanduser()).absolute()


def read_only_attachments(profile: Profile) -> list[dict[str, Any]]:
    """The profile's `attach` entries, unable to write and usable from any folder."""
    return [_attachment(profile, entry, True) for entry in profile.options.get("attach") or ()]


def from_any_folder(profile: Profile) -> dict[str, Any]:
    """The target's options, with the whole path of each database file."""
    attach = [_attachment(profile, entry, False) for entry in profile.options.get("attach") or ()]
    return profile.options | {"path": str(database_file(profile)), "attach": attach}


def _attachment(profile: Profile, entry: dict[str, Any], read_only: bool) -> dict[str, Any]:
    if not isinstance(entry, dict) or not entry.get("path"):
        raise InputError(f"An `attach` entry in {profile.file} has no `path`. Add one.")
    options = {key.lower(): value for key, value in (entry.get("options") or {}).items()}
    options |= {key: entry[key] for key in ("type", "secret", "read_only") if entry.get(key)}
    path = str(entry["path"])
    if read_only and path != ":memory:":
        options["read_only"] = True
    if not _NOT_A_FILE.match(path) and str(options.get("type")).lower() not in (
        "postgres",
        "mysql",
    ):
        path = str(profile.folder / Path(path).expanduser())
    return {"path": path, "alias": entry.get("alias") or Path(path).stem, "options": options}


@contextmanager
def read_from_copies(profile: Profile, folder: Path) -> Iterator[tuple[str, ...]]:
    """Within the block this thread reads copies, so dbt can write. Gives a note if it cannot."""
    attached = (Path(entry["path"]) for entry in read_only_attachments(profile))
    files = [at for at in (database_file(profile), *attached) if at.is_absolute() and at.is_file()]
    shutil.rmtree(folder, ignore_errors=True)  # what a crash of the machine has left
    folder.mkdir(mode=0o700)
    try:
        if 2 * sum(file.stat().st_size for file in files) > shutil.disk_usage(folder).free:
            yield (
                f"The disk of {folder.parent} has no room for a copy of the DuckDB file, so it was "
                "read in place. A dbt run that starts during a scan may then fail on its lock.",
            )
            return
        with copies.passing_folder(folder) as own:
            made = {at: copies.copy_database(at, own / f"{n}.duckdb") for n, at in enumerate(files)}
            token = copies.use(made)
            try:
                yield ()
            finally:
                copies.stop_using(token)
                with copies.turns[key := database_file(profile).resolve()]:
                    if holder := _lingering.get(key):
                        holder.release()
    finally:
        shutil.rmtree(folder, ignore_errors=True)


class Session:
    """Starting DuckDB takes 20 ms and attaching a file 1 ms, so one in-memory instance is kept."""

    def __init__(self, profile: Profile, *, read_only: bool) -> None:
        self.file = database_file(profile)
        self._profile = profile
        entries = [{"path": str(self.file)}, *(profile.options.get("attach") or ())]
        self._attachments = [_attachment(profile, entry, read_only) for entry in entries]
        self._settings: dict[str, Any] = profile.options.get("settings") or {}
        self._connection: Connection | None = None
        self._key = self.file.resolve()
        self._read_only = read_only
        self._copy: copies.Copy | None = None  # what is attached in place of the file
        self.lingers, self._uses = False, 0
        self._timer: threading.Timer | None = None

    @contextmanager
    def attached(self) -> Iterator[Connection]:
        with copies.turns[self._key]:
            holder = _lingering.get(self._key)
            copy = copies.copy_in_use(self.file) if self._read_only else None
            if holder is self and self._connection and copy == self._copy:
                connection = self._connection
                self._stop_lingering()
            else:
                if holder:
                    holder.release()
                self._copy = copy
                connection = self._attach_patiently()
            try:
                yield connection
            finally:
                self._uses += 1
                if (self.lingers or copy) and self._uses % LONGEST_HOLD:
                    self._linger()
                else:
                    self._detach(connection)

    def close(self) -> None:
        with copies.turns[self._key]:
            self._stop_lingering()
            if self._connection:
                self._connection.close()
            self._connection = None

    def _linger(self) -> None:
        _lingering[self._key] = self
        if not self._copy:  # which keeps nobody out
            self._timer = threading.Timer(LINGER, self._release_if_idle)
            self._timer.daemon = True
            self._timer.start()

    def _release_if_idle(self) -> None:
        with copies.turns[self._key]:
            if self._timer is threading.current_thread():
                self.release()

    def release(self) -> None:
        self._stop_lingering()
        if self._connection:
            self._detach(self._connection)

    def _stop_lingering(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if _lingering.get(self._key) is self:
            del _lingering[self._key]

    def _attach_patiently(self) -> Connection:
        deadline = time.monotonic() + copies.LOCK_PATIENCE
        while True:
            for file in (Path(entry["path"]) for entry in self._attachments):
                if file.is_absolute() and not file.is_file():
                    raise UnavailableError(
                        f"The DuckDB file {file} does not exist. Build it with `dbt build`, "
                        f"or correct its path in {self._profile.file}."
                    )
            try:
                return self._attach()
            except duckdb.Error as error:
                self.close()
                reason = self._profile.safe(error).split(" See also")[0].rstrip(".")
            if not _LOCKED.search(reason):
                raise UnavailableError(
                    f"Cannot open {self.file}: {reason}. Check the target with `dbt debug`."
                )
            if time.monotonic() >= deadline:
                raise copies.locked(reason.split(". However")[0])
            time.sleep(0.2)

    def _attach(self) -> Connection:
        connection = self._connection or self._start()
        for entry in self._attachments:
            options = f" ({_options(entry['options'])})" if entry["options"] else ""
            copy = self._copy and copies.copy_in_use(Path(entry["path"]))
            path = str(copy.path) if copy else entry["path"]
            connection.execute(f"attach {_value(path)} as {_name(entry['alias'])}{options}")
        connection.execute(f"use {_name(self.file.stem)}.main")
        for key in _NEEDS_CATALOG:
            if key in self._settings:
                _set(connection, key, self._settings[key])
        return connection

    def _detach(self, connection: Connection) -> None:
        try:
            connection.execute("use memory.main")
            for entry in self._attachments:
                connection.execute(f"detach {_name(entry['alias'])}")
        except duckdb.Error:
            self.close()  # frees the files too; the next query starts a new instance

    def _start(self) -> Connection:
        options = self._profile.options
        config = {
            # By default an in-memory instance spills into the current folder.
            "temp_directory": str(Path(tempfile.gettempdir(), f"trueup-{uuid.uuid4().hex}")),
            **(options.get("config_options") or {}),
        }
        config.pop("access_mode", None)
        self._connection = connection = duckdb.connect(config=config)
        for extension in options.get("extensions") or ():
            wanted = extension if isinstance(extension, dict) else {"name": extension}
            connection.install_extension(wanted["name"], repository=wanted.get("repo"))
            connection.load_extension(wanted["name"])
        for number, secret in enumerate(options.get("secrets") or ()):
            fields = {k: v for k, v in secret.items() if k not in ("name", "persistent")}
            label = _name(secret.get("name") or f"secret_{number}")
            connection.execute(f"create or replace secret {label} ({_options(fields)})")
        ours: dict[str, object] = {
            "python_enable_replacements": False,
            "enable_progress_bar": False,
        }
        search = [self._profile.folder, self._settings.get("file_search_path")]
        ours["file_search_path"] = ",".join(str(self._profile.folder / at) for at in search if at)
        zone = {"TimeZone": self._profile.zone} if self._profile.zone else {}
        for key, value in [*zone.items(), *self._settings.items(), *ours.items()]:
            if key not in _NEEDS_CATALOG:
                _set(connection, key, value)
        return connection


# These statements take no parameters, so their names and values are quoted by sqlglot.
def _set(connection: Connection, key: str, value: Any) -> None:
    connection.execute(f"set {_name(key)} = {_value(str(value))}")


def _options(options: dict[str, Any]) -> str:
    return ", ".join(f"{_name(k)} {_value(v)}" for k, v in options.items() if v is not None)


def _name(text: str) -> str:
    return name(text).sql("duckdb")


def _value(value: Any) -> str:
    return (exp.convert(value) if isinstance(value, dict | list) else lit(value)).sql("duckdb")
