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
from trueup.connectors.warehouses.duckdb import copies, paths
from trueup.core.errors import UnavailableError
from trueup.sql.build import lit, name

Connection = duckdb.DuckDBPyConnection

LINGER = 0.5  # seconds for which a session that `lingers` waits for another query
LONGEST_HOLD = 500  # queries, after which detaching frees the blocks that were read
_LOCKED = re.compile(r"Could not set lock|file handle conflict|used by another process")
_NEEDS_CATALOG = ("search_path", "schema")

_lingering: dict[Path, "Session"] = {}


@contextmanager
def read_from_copies(profile: Profile, folder: Path) -> Iterator[tuple[str, ...]]:
    """Within the block this thread reads copies, so dbt can write. Gives a note if it cannot."""
    databases = paths.databases(profile, read_only=True)
    files = [at for one in databases if (at := Path(one["path"])).is_absolute() and at.is_file()]
    held = [one["alias"] for one in databases if re.match("ducklake:(duckdb:)?/", one["path"])]
    notes = tuple(
        f"The DuckLake {alias} keeps its metadata in a DuckDB file, which was read in place. "
        "A dbt run that starts during a scan may then fail on its lock."
        for alias in held
    )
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
                yield notes
            finally:
                copies.stop_using(token)
                with copies.turns[key := _key(profile)]:
                    if holder := _lingering.get(key):
                        holder.release()
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _key(profile: Profile) -> Path:
    """Sessions with the same one take turns."""
    file = paths.local_file(profile)
    return file.resolve() if file else Path(paths.address(paths.home(profile)))


class Session:
    """Starting DuckDB takes 20 ms and attaching a file 1 ms, so one in-memory instance is kept."""

    def __init__(self, profile: Profile, *, read_only: bool) -> None:
        self.file, self.home = paths.local_file(profile), paths.home(profile)
        self._profile = profile
        self.databases = main, *others = paths.databases(profile, read_only)
        self.default: str = main["alias"]  # the database of a name that has none
        self._attachments = [main] * (main["path"] != paths.MEMORY) + others
        self._is_remote = paths.uses_motherduck(profile)
        self._settings = _own(profile.options.get("settings") or {})
        self._connection: Connection | None = None
        self._key = _key(profile)
        self._read_only = read_only
        self._copy: copies.Copy | None = None  # what is attached in place of the file
        self.lingers, self._uses = self._is_remote or not self.file, 0  # slow to attach
        self._timer: threading.Timer | None = None

    @contextmanager
    def attached(self) -> Iterator[Connection]:
        with copies.turns[self._key]:
            holder = _lingering.get(self._key)
            copy = copies.copy_in_use(self.file) if self._read_only and self.file else None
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
                    f"Cannot open {paths.address(self.home)}: {reason}. "
                    "Check the target with `dbt debug`."
                )
            if time.monotonic() >= deadline:
                raise copies.locked(reason.split(". However")[0])
            time.sleep(0.2)

    def _attach(self) -> Connection:
        connection = self._connection or self._start()
        for entry in self._attachments:
            copy = self._read_only and copies.copy_in_use(Path(entry["path"]))
            connection.execute(attach_statement(entry | ({"path": str(copy.path)} if copy else {})))
            if paths.is_lake(entry) and "override_data_path" not in entry["options"]:
                self._anchor_data(connection, entry)
        connection.execute(f"use {_name(self.default)}.main")
        for key in _NEEDS_CATALOG:
            if key in self._settings:
                _set(connection, key, self._settings[key])
        return connection

    def _anchor_data(self, connection: Connection, lake: paths.Attachment) -> None:
        """DuckLake looks for a relative folder of data wherever the process was started."""
        options = f"ducklake_options({_value(lake['alias'])})"
        query = f"select value from {options} where option_name = 'data_path'"
        [(folder,)] = connection.execute(query).fetchall()
        if "://" not in folder and not Path(folder).is_absolute():
            whole = {"data_path": f"{self._profile.folder / folder}/", "override_data_path": True}
            connection.execute(f"detach {_name(lake['alias'])}")
            lake["options"] |= whole
            connection.execute(attach_statement(lake))

    def _detach(self, connection: Connection) -> None:
        if self._is_remote:  # MotherDuck would remember a DETACH for the user's other sessions
            self.close()
            return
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
            **_own(options.get("config_options") or {}),
        }
        config.pop("access_mode", None)
        self._connection = connection = duckdb.connect(config=config)
        for extension in options.get("extensions") or ():
            wanted = extension if isinstance(extension, dict) else {"name": extension}
            connection.install_extension(wanted["name"], repository=wanted.get("repo"))
            connection.load_extension(wanted["name"])
        if self._is_remote:
            connection.install_extension("motherduck")
            connection.load_extension("motherduck")
        by_chain = options.get("use_credential_provider") == "aws"
        aws = [{"type": "s3", "provider": "credential_chain"}]
        secrets = [*(options.get("secrets") or ()), *aws * by_chain]
        for number, secret in enumerate(secrets):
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
        if self._is_remote:
            for key, value in paths.motherduck_settings(self._profile).items():
                _set(connection, key, value)
        return connection


def _own(settings: dict[str, Any]) -> dict[str, Any]:
    """MotherDuck's exist only once its extension is loaded."""
    return {key: value for key, value in settings.items() if not paths.is_motherduck_setting(key)}


def attach_statement(entry: paths.Attachment) -> str:
    options = f" ({_options(entry['options'])})" if entry["options"] else ""
    path, alias = entry["path"], f" as {_name(entry['alias'])}"
    if not paths.is_motherduck(entry):
        return f"attach {_value(path)}{alias}{options}"
    # Signing in may attach all of the user's databases, each under its own name.
    path = re.sub(r":$", ":my_db", paths.address(entry))
    alias *= path.partition(":")[2] != entry["alias"]
    return f"attach if not exists {_value(path)}{alias}{options}"


# These statements take no parameters, so their names and values are quoted by sqlglot.
def _set(connection: Connection, key: str, value: Any) -> None:
    connection.execute(f"set {_name(key)} = {_value(str(value))}")


def _options(options: dict[str, Any]) -> str:
    return ", ".join(f"{_name(k)} {_value(v)}" for k, v in options.items() if v is not None)


def _name(text: str) -> str:
    return name(text).sql("duckdb")


def _value(value: Any) -> str:
    return (exp.convert(value) if isinstance(value, dict | list) else lit(value)).sql("duckdb")
