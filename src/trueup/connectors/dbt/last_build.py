"""What the user's last dbt command compiled, as far as it can be shown to hold today.

dbt records its arguments and when it began, but not the environment or what the warehouse answered.
So SQL whose Jinja could read those is left out, to be compiled again.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from trueup.connectors.dbt.artifacts import read_artifact
from trueup.connectors.dbt.files import PROJECT_FILE, Tree
from trueup.connectors.dbt.process import executable
from trueup.connectors.dbt.profile import Profile, without_secrets
from trueup.connectors.dbt.reuse import COMPILED, Earlier, Node, uncompiled
from trueup.connectors.dbt.settings import parse_yaml
from trueup.core.errors import InputError
from trueup.graph.manifest import macros_used

_COMMANDS = ("build", "run", "test", "snapshot", "compile", "generate")
_CHANGE_THE_SQL = ("empty", "sample", "defer", "event_time_start", "event_time_end", "inline")
_MUST_BE_ON = ("inject_ephemeral_ctes", "partial_parse_file_diff")
_SKEW = (
    30.0  # seconds between dbt's clock and the file's, beyond which the file came from elsewhere
)
# All of dbt's Jinja context that is not settled by the project's files and vars.
_UNSETTLED = (
    r"\b(?:env_var|is_incremental|graph|context|builtins|render|random|run_started_at"
    r"|invocation_id|invocation_args_dict|selected_resources|thread_id|dbt_metadata_envs"
    r"|defer_relation|modules(?!\.(?:re|itertools)\b)|flags(?!\.STORE_FAILURES))\b"
)
_ASKS = (
    r"\b(?:run_query|statement|load_result|adapter(?!\.behavior\.|\.(?:quote|type)\("
    r"""|\.dispatch\(\s*(?:macro_name\s*=\s*)?['"]\w+['"]\s*[,)]))\b"""
)
# Running a test adds these to what it depends on, though they write none of its SQL.
_RUN_A_TEST = {
    f"macro.dbt.{name}" for name in ("get_limit_subquery_sql", "should_store_failures", "statement")
}


def last_build(
    target: Path, tree: Tree, profile: Profile, variables: Mapping[str, Any]
) -> Earlier | None:
    """`target` is the folder of dbt's artifacts, and `tree` the project's files as they are now."""
    try:
        return _last_build(target, tree, profile, variables)
    except (InputError, OSError, AttributeError, KeyError, TypeError, ValueError):
        return None  # absent, being written, damaged, or from a dbt before 1.10


def _last_build(
    target: Path, tree: Tree, profile: Profile, variables: Mapping[str, Any]
) -> Earlier | None:
    run = read_artifact(str(file := target / "run_results.json"))
    given, about = run["args"], run["metadata"]
    began, ended = (
        datetime.fromisoformat(about[key]).timestamp()
        for key in ("invocation_started_at", "generated_at")
    )
    skew = file.stat().st_ctime - ended
    began += min(skew, 0)
    written = parse_yaml(profile.file.read_bytes(), profile.file)[profile.name]
    named = str(given.get("target") or written.get("target", "default"))
    if (
        abs(skew) > _SKEW
        or not about["dbt_version"].startswith("1.")
        or given["which"] not in _COMMANDS
        or any(map(given.get, _CHANGE_THE_SQL))
        or not all(given.get(flag, True) for flag in _MUST_BE_ON)
        or given["vars"] != variables
        or (named != profile.target and "{" not in named)
        or not _is_at(given["project_dir"], profile.folder, or_relative=True)
        or not all(_is_older(path, began) for path in _paths(tree, profile))
    ):
        return None
    manifest = read_artifact(str(target / "manifest.json"))
    files = set(_files_in(manifest, tree))
    if (
        manifest["metadata"]["invocation_id"] != about["invocation_id"]
        or manifest["metadata"]["adapter_type"] != profile.adapter
        or not files <= tree.files.keys()
    ):
        return None
    same_target = (
        named == profile.target
        and (given.get("profile") or tree.layout.unrendered("profile")) == profile.name
        and _is_at(given["profiles_dir"], profile.file.parent)
        and _is_older(profile.file, began)
    )
    unsettled = _UNSETTLED + (r"|\btarget\b(?!\.(name|type)\b)" if same_target else r"|\btarget\b")
    if given.get("store_failures"):
        unsettled += "|store_failures|STORE_FAILURES"
    if not _vars_are_settled(tree, variables, f"{unsettled}|{_ASKS}", about["dbt_version"]):
        unsettled += r"|\bvar\b"
    asked = _keep_settled(manifest, unsettled)
    is_current = (
        same_target
        and not re.search(r"\{[{%]", str(without_secrets(written["outputs"][profile.target])))
        and not any(b"env_var" in text for text in tree.files.values())
        and all(at in files for at in tree.files if at.endswith((".sql", ".py", ".csv")))
    )
    return Earlier(manifest, is_current, asked)


def _is_at(given: str, folder: Path, or_relative: bool = False) -> bool:
    """dbt does not record where it was started, so a relative path shows nothing."""
    return Path(given).resolve() == folder.resolve() if Path(given).is_absolute() else or_relative


def _paths(tree: Tree, profile: Profile) -> Iterator[Path]:
    """The files and dbt itself, and the folders, which show what was moved or deleted."""
    yield Path(executable(profile))
    seen = {"", "/"}
    for path in tree.files:
        while path not in seen and posixpath.basename(path) != "..":
            seen.add(path)
            yield profile.folder / path
            path = posixpath.dirname(path)


def _is_older(path: Path, moment: float) -> bool:
    """By the time of its last change, which unlike `mtime` no copy or checkout can set back."""
    status = path.stat()
    changed = max(status.st_ctime, status.st_mtime)  # on Windows the first is that of its creation
    return changed + (2 if changed.is_integer() else 0.02) < moment  # the file system's tick


def _files_in(manifest: dict[str, Any], tree: Tree) -> Iterator[str]:
    """Each that something in the manifest was read from, as the tree would name it."""
    about = manifest["metadata"]
    built_in = {"dbt", f"dbt_{about['adapter_type']}", "dbt_spark"}
    parts = ("nodes", "sources", "macros", "docs", "exposures", "unit_tests", "functions", "groups")
    entries = [entry for part in parts for entry in (manifest.get(part) or {}).values()]
    entries += [entry for same_id in manifest["disabled"].values() for entry in same_id]
    named = {(entry["package_name"], entry["original_file_path"]) for entry in entries}
    named |= {tuple(at.split("://", 1)) for entry in entries if (at := entry.get("patch_path"))}
    for package, path in named:
        if package not in built_in:
            root = "" if package == about["project_name"] else f"{tree.layout.packages}/{package}/"
            yield root + posixpath.normpath(path.replace("\\", "/"))


def _vars_are_settled(
    tree: Tree, variables: Mapping[str, Any], unsettled: str, version: str
) -> bool:
    # Nothing would show that vars.yml has been deleted since, but dbt refuses one beside `vars`.
    has_vars = "vars.yml" in tree.files or tree.layout.unrendered("vars") not in ("None", "{}")
    if int(version.split(".")[1]) >= 12 and not has_vars:
        return False
    values = [variables] + [
        parse_yaml(text, path).get("vars")
        for path, text in tree.files.items()
        if posixpath.basename(path) in (PROJECT_FILE, "vars.yml") and re.search(rb"\{[{%]", text)
    ]
    return not re.search(unsettled, str(values))


def _keep_settled(manifest: dict[str, Any], unsettled: str) -> bool:
    """A test that asked the warehouse keeps the SQL that gave its result. Tells if there is one."""
    nodes: dict[str, Node] = manifest["nodes"]

    @cache
    def calls(pattern: str, macro: str) -> bool:
        used = macros_used(manifest["macros"], [{"depends_on": {"macros": [macro]}}])
        return not used or any(re.search(pattern, one["macro_sql"]) for one in used)

    def reaches(pattern: str, node: Node) -> bool:
        arguments = node.get("test_metadata"), node["config"].get("where")
        return bool(re.search(pattern, f"{node['raw_code']} {arguments}")) or any(
            calls(pattern, macro) for macro in node["depends_on"]["macros"]
        )

    def is_settled(node: Node) -> bool:
        return (
            node["resource_type"] in COMPILED
            and node["config"].get("incremental_strategy") != "microbatch"  # dbt filters its refs
            and not reaches(unsettled, node)
            and (node["resource_type"] == "test" or not reaches(_ASKS, node))
        )

    for node in nodes.values():
        if node["resource_type"] == "test":
            called = node["depends_on"]["macros"]
            node["depends_on"]["macros"] = [id for id in called if id not in _RUN_A_TEST]
    settled = {id for id, node in nodes.items() if is_settled(node)}
    for id, node in nodes.items():
        # `extra_ctes` are the ephemeral models in its SQL, at any depth.
        if not settled >= {id, *(cte["id"] for cte in node.get("extra_ctes") or ())}:
            nodes[id] = uncompiled(node)
    return any(node.get("compiled") and reaches(_ASKS, node) for node in nodes.values())
