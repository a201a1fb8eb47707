"""Compiling with dbt 2, which cannot load the guard, and so is given no way to the warehouse.

`--no-introspect` is not enough: on DuckDB dbt 2 connects all the same, and `compile` runs hooks.
"""

import json
import os
import posixpath
from dataclasses import replace
from typing import Any

from trueup.connectors.dbt.compile_target import CompileTarget
from trueup.connectors.dbt.files import PROJECT_FILE, Tree
from trueup.connectors.dbt.log import NO_DATABASE
from trueup.connectors.dbt.profile import Profile
from trueup.connectors.dbt.settings import parse_yaml
from trueup.core.errors import DbtError

# What macros read from `target` to choose names. None of it is an address or a credential.
_NAMES = (
    *("type", "database", "dbname", "project", "catalog", "schema", "dataset", "threads"),
    *("user", "role", "warehouse", "location", "external_root"),
)
_NO_SERVER = {"host": os.devnull, "port": 1}
# The least that dbt 2 takes for a target. With it, signing in fails before anything is sent.
_UNUSABLE: dict[str, dict[str, Any]] = {
    "duckdb": {},
    "postgres": _NO_SERVER,
    "redshift": _NO_SERVER,
    "snowflake": {"account": "none"},
    "bigquery": {"method": "service-account"},  # and no key, so not the machine's own sign-in
    "databricks": {},
}
_PACKAGE_LISTS = ("packages.yml", "dependencies.yml", "package-lock.yml")
_HOOKS = ("on-run-start", "on-run-end")


def unconnected(profile: Profile) -> CompileTarget:
    if profile.adapter not in _UNUSABLE:
        raise DbtError(
            f"trueup cannot keep dbt 2 from writing to {profile.adapter} as it compiles. "
            "Set TRUEUP_DBT to a dbt 1.x, or `artifacts` in trueup.yml to production's."
        )
    options = {name: profile.options[name] for name in _NAMES if name in profile.options}
    if profile.adapter == "duckdb":
        from trueup.connectors.warehouses.duckdb.paths import databases

        name = profile.database or databases(profile, read_only=True)[0]["alias"]
        options["path"] = f"{NO_DATABASE}/{name}.duckdb"
    return CompileTarget(options | _UNUSABLE[profile.adapter], connects=False)


def as_installed(tree: Tree) -> Tree:
    """With no list of packages, dbt 2 takes those that are there and downloads nothing."""
    files = tree.files.items()
    kept = {at: text for at, text in files if posixpath.basename(at) not in _PACKAGE_LISTS}
    return replace(tree, files=kept)


def without_hooks(tree: Tree) -> Tree:
    """dbt 2 asks for a connection even for an on-run hook that is empty."""
    files = dict(tree.files)
    for path, text in tree.files.items():
        if posixpath.basename(path) == PROJECT_FILE and b"on-run-" in text:
            project = {k: v for k, v in parse_yaml(text, path).items() if k not in _HOOKS}
            files[path] = json.dumps(project, default=str, ensure_ascii=False).encode()
    return replace(tree, files=files)
