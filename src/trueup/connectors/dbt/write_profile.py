"""The second profile, which holds the credentials that can write."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from trueup.connectors.dbt.profile import Profile, load_profile
from trueup.connectors.warehouses.registry import open_warehouse
from trueup.core.errors import InputError


def load_write_profile(read: Profile, folder: Path, variables: Mapping[str, Any]) -> Profile:
    """It has the names of the read profile, so that `target.name` is as it was rehearsed."""
    file = folder / "profiles.yml"
    try:
        file.open("rb").close()
    except OSError as error:
        raise InputError(
            f"Cannot read the write profile {file}: {error.strerror}. Run the plan where that "
            "file is, or correct write_profiles_dir or TRUEUP_WRITE_PROFILES_DIR."
        ) from None
    write = load_profile(
        read.folder, read.name, profiles_dir=folder, target=read.target, variables=variables
    )
    if _destination(write) != _destination(read):
        raise InputError(
            f"Target '{write.target}' in {file} points at {_destination(write)}, but plans are "
            f"rehearsed on {_destination(read)}. Make it differ from {read.file} only in its "
            "credentials."
        )
    return write


def _destination(profile: Profile) -> str:
    """All in a target that decides where a model is built."""
    with closing(open_warehouse(profile, timeout=0, budget=0)) as unconnected:
        parts = [unconnected.identity, f"schema {profile.schema}"]
    if profile.adapter == "duckdb":  # elsewhere the database is part of the identity
        from trueup.connectors.warehouses.duckdb.paths import address, databases, is_lake

        main, *attached = databases(profile, read_only=True)
        if profile.database not in (None, main["alias"]):
            parts.append(f"database {profile.database}")
        # Another server's address can hold credentials, which may differ.
        known = (one for one in attached if Path(one["path"]).is_file() or is_lake(one))
        parts += sorted(f"{one['alias']} in {address(one)}" for one in known)
        if (root := profile.options.get("external_root", ".")) != ".":
            parts.append(f"external_root {root}")
    return ", ".join(parts)
