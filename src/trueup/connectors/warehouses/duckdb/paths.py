"""What a dbt-duckdb target's paths name: a file, memory, a DuckLake or a MotherDuck database."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlparse

from trueup.connectors.dbt.profile import Profile
from trueup.core.errors import InputError

Attachment = dict[str, Any]  # as an entry of `attach`, with every option under `options`

MEMORY = ":memory:"
_NOT_A_FILE = re.compile(r":memory:|\w{2,}:")
_MOTHERDUCK = re.compile(r"(ducklake:)?(md|motherduck):", re.IGNORECASE)
# Its metadata is in a file, unless that is another server's address or a secret's name.
_LAKE_IN_A_FILE = re.compile(
    r"(ducklake:(?:duckdb:|sqlite:|(?!\w*$)))(?!\w{2,}:|:memory:)(.+)", re.IGNORECASE
)
# In the order in which they must be set, as the last locks the others.
_MOTHERDUCK_SETTINGS = ("token", "attach_mode", "saas_mode")


def is_motherduck(entry: Attachment) -> bool:
    return bool(_MOTHERDUCK.match(entry["path"]))


def is_lake(entry: Attachment) -> bool:
    return str(entry["path"]).lower().startswith("ducklake:")


def uses_motherduck(profile: Profile) -> bool:
    return any(map(is_motherduck, _entries(profile)))


def is_in_one_file(profile: Profile) -> bool:
    """Whether a copy of the file at `path` holds all that dbt builds, so far as paths tell."""
    main, *others = databases(profile, read_only=False)
    writable = (one for one in others if not one["options"].get("read_only"))
    return not (
        _NOT_A_FILE.match(main["path"]) or uses_motherduck(profile) or any(map(is_lake, writable))
    )


def database_file(profile: Profile) -> Path:
    if file := local_file(profile):
        return file
    raise InputError(
        f"Target '{profile.target}' in {profile.file} is not a local DuckDB file, so trueup cannot "
        "make a copy of it to work on. Choose another --target."
    )


def local_file(profile: Profile) -> Path | None:
    path = str(profile.options.get("path") or MEMORY)
    return None if _NOT_A_FILE.match(path) else _anchored(profile, path)


def databases(profile: Profile, read_only: bool) -> list[Attachment]:
    """The database at `path`, and then those in `attach`, usable from any folder."""
    return [_attachment(profile, entry, read_only) for entry in _entries(profile)]


def home(profile: Profile) -> Attachment:
    """The database that models are built in. `database` may name an attached one."""
    main, *others = databases(profile, read_only=True)
    found = next((one for one in others if one["alias"] == profile.database), main)
    if found["path"] == MEMORY:
        raise InputError(
            f"Target '{profile.target}' in {profile.file} is not a local DuckDB file, a DuckLake "
            "or on MotherDuck, so nothing outlasts a dbt run. Set `path`, or use another --target."
        )
    return found


def address(entry: Attachment) -> str:
    """Without the token or the login that a path can hold."""
    path = str(entry["path"])
    if not _NOT_A_FILE.match(path):
        return str(Path(path).resolve())
    if is_motherduck(entry):
        return path.partition("?")[0]
    path = re.sub(r"(?<=://)[^/@]*@", "", path)
    return re.sub(r"[ ?&]?\b(user|passw(or)?d)=('[^']*'|[^\s&]*)", "", path)


def read_only_attachments(profile: Profile) -> list[Attachment]:
    return databases(profile, read_only=True)[1:]


def from_any_folder(profile: Profile) -> dict[str, Any]:
    """The target's options, with the whole path of each database file."""
    main, *others = databases(profile, read_only=False)
    given = zip(profile.options.get("attach") or (), others, strict=True)
    attach = [entry if is_motherduck(entry) else made for entry, made in given]
    return profile.options | {"path": main["path"], "attach": attach}


def motherduck_settings(profile: Profile) -> dict[str, str]:
    """dbt-duckdb takes them from a path's query, the plugin's `config` and `settings`."""
    options, given = profile.options, dict[str, Any]()
    for entry in filter(is_motherduck, _entries(profile)):
        given |= dict(parse_qsl(urlparse(entry["path"]).query))
    for plugin in options.get("plugins") or ():
        given |= (plugin.get("module") == "motherduck" and plugin.get("config")) or {}
    given |= (options.get("config_options") or {}) | (options.get("settings") or {})
    given |= {key: options[key] for key in ("motherduck_token",) if options.get(key)}
    short = {key.lower().removeprefix("motherduck_"): value for key, value in given.items()}
    return {f"motherduck_{key}": str(short[key]) for key in _MOTHERDUCK_SETTINGS if key in short}


def is_motherduck_setting(key: str) -> bool:
    return key.lower().removeprefix("motherduck_") in _MOTHERDUCK_SETTINGS


def _entries(profile: Profile) -> list[Attachment]:
    attach = profile.options.get("attach") or ()
    if not all(isinstance(entry, dict) and entry.get("path") for entry in attach):
        raise InputError(f"An `attach` entry in {profile.file} has no `path`. Add one.")
    entries = [{"path": profile.options.get("path") or MEMORY}, *attach]
    return [entry | {"path": str(entry["path"])} for entry in entries]


def _attachment(profile: Profile, entry: Attachment, read_only: bool) -> Attachment:
    options = {key.lower(): value for key, value in (entry.get("options") or {}).items()}
    options |= {key: entry[key] for key in ("type", "secret", "read_only") if entry.get(key)}
    path, kind = entry["path"], str(options.get("type")).lower()
    if read_only and path != MEMORY:
        options["read_only"] = True
    if kind == "ducklake":  # so that its metadata is never taken for the whole database
        del options["type"]
        path = path if is_lake(entry) else f"ducklake:{path}"
    alias = entry.get("alias") or _name_in(path)
    if lake := _LAKE_IN_A_FILE.fullmatch(path):
        path = f"{lake[1]}{_anchored(profile, lake[2])}"
    elif not _NOT_A_FILE.match(path) and kind not in ("postgres", "mysql"):
        path = str(_anchored(profile, path))
    kept = {key: entry[key] for key in ("is_ducklake", "capabilities") if key in entry}
    return {"path": path, "alias": alias, "options": options, **kept}


def _name_in(path: str) -> str:
    """The name that DuckDB gives a database that is attached without one."""
    if path == MEMORY:
        return "memory"
    if not _NOT_A_FILE.match(path):
        return Path(path).name.lstrip(".").partition(".")[0]
    name = Path(urlparse(path).path).stem.rpartition(":")[2]
    return name or ("my_db" if _MOTHERDUCK.match(path) else "ducklake")


def _anchored(profile: Profile, path: str) -> Path:
    return (profile.folder / Path(path).expanduser()).absolute()
