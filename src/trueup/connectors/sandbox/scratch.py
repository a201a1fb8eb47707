"""Scratch credentials: a copy of a DuckDB file, or a role that the user has set aside."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from trueup.connectors.dbt.profile import Profile, load_profile, without_secrets
from trueup.connectors.sandbox.engines import NoSandboxError
from trueup.connectors.sandbox.tunnel import Address
from trueup.connectors.warehouses.registry import adapter

_PORT = 15432  # inside the sandbox, which may not listen on a low one
_USUAL_PORTS = {"postgres": 5432, "mysql": 3306, "mariadb": 3306, "trino": 8080, "spark": 10001}
_USUAL_PORTS["redshift"] = 5439
_WHO = (
    "account",
    "host",
    "server",
    "user",
    "username",
    "UID",
    "role",
    "keyfile",
    "keyfile_json",
    "token",
)
_DUCKDB = ("type", "schema", "database", "threads", "extensions", "settings", "config_options")


@dataclass(frozen=True)
class Scratch:
    profile: Profile  # as the sandbox sees it
    readable: tuple[Path, ...] = ()
    lines: tuple[tuple[int, str, Address], ...] = ()


def role_set_aside(
    read: Profile, folder: Path | None, variables: Mapping[str, Any]
) -> Profile | None:
    """None where a copy of the DuckDB file stands for it."""
    if not folder:
        if adapter(read).can_be_copied(read):
            return None
        raise NoSandboxError(
            "The sandbox has no scratch credentials. Name their folder as `sandbox.profiles_dir`."
        )
    own = load_profile(
        read.folder, read.name, profiles_dir=folder, target=read.target, variables=variables
    )
    if own.adapter == "duckdb":
        raise NoSandboxError("DuckDB is copied for the sandbox. Remove `sandbox.profiles_dir`.")
    if all(own.options.get(key) == read.options.get(key) for key in _WHO):
        raise NoSandboxError(f"{own.file} signs in as trueup itself does. Give it its own user.")
    return own


def scratch_for(read: Profile, role: Profile | None, home: Path) -> Scratch:
    if role is None:
        return _copy(read, home)
    options, key = dict(role.options), "server" if "server" in role.options else "host"
    if role.adapter not in _USUAL_PORTS:
        return Scratch(role)  # it speaks HTTPS, through `sandbox.hosts`
    host, port = str(options.get(key, "")), int(options.get("port") or _USUAL_PORTS[role.adapter])
    address: Address = f"{host}/.s.PGSQL.{port}" if host.startswith("/") else (host, port)
    # A name is kept, so that its certificate still fits.
    name = "localhost" if host.startswith("/") or _is_number(host) else host
    options |= {key: name, "port": _PORT}
    return Scratch(replace(role, options=options), lines=((_PORT, name, address),))


def _copy(read: Profile, home: Path) -> Scratch:
    make = adapter(read).sandbox
    assert make
    copied = make(read, home, True).options
    attached = [one for one in copied["attach"] if Path(one["path"]).is_file()]
    options = without_secrets({key: read.options[key] for key in _DUCKDB if key in read.options})
    options |= {"path": str(home / copied["path"]), "attach": attached}
    return Scratch(replace(read, options=options), tuple(Path(one["path"]) for one in attached))


def _is_number(host: str) -> bool:
    try:
        return bool(ip_address(host))
    except ValueError:
        return False
