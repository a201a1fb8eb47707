"""What dbt needs for a `ref` to another project's model: dbt-loom's files, or the model."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from trueup.connectors.dbt.settings import parse_yaml
from trueup.graph.manifest import is_from_another_project

LOOM_FILE = "dbt_loom.config.yml"
_VARIABLE = re.compile(r"\$(?:(\w+)|\{([^}]+)\})")


def loom_files(folder: Path, config: bytes | None, dotenv: Mapping[str, str]) -> dict[str, Path]:
    """dbt-loom's configuration and the files that it names, by the paths that it will open."""
    environment = {**dotenv, **os.environ}
    name = environment.get("DBT_LOOM_CONFIG") or LOOM_FILE
    if name != LOOM_FILE and (folder / name).is_file():
        config = (folder / name).read_bytes()
    if not config:
        return {}
    text = _VARIABLE.sub(lambda at: environment.get(at[1] or at[2], ""), config.decode("latin-1"))
    named = (name, *_strings(parse_yaml(text.encode("latin-1", "replace"), folder / name)))
    # A value that is too long for a path, such as a token, is no file either.
    found = (path for path in named if path == name or os.path.isfile(folder / path))  # noqa: PTH113
    return {posixpath.normpath(path): folder / path for path in found}


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def depends_on_projects(dependencies: bytes | None) -> bool:
    return bool(dependencies and re.search(rb"""(?m)^[{\s]*["']?projects["']?\s*:""", dependencies))


def upstream_models(manifest: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Those in a manifest that the dbt platform wrote, as `guard/other_projects.py` takes them."""
    same = ("name", "package_name", "schema", "database", "relation_name")
    return [
        {key: node.get(key) for key in (*same, "version", "latest_version")}
        | {"identifier": node.get("alias") or node["name"], "access": "public"}
        for _, node in sorted((manifest.get("nodes") or {}).items())
        if is_from_another_project(node)
    ]
