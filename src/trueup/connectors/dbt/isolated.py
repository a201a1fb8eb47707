"""Building a copy of the project with real dbt, on a target that cannot write to production."""

import json
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from trueup.connectors.dbt.artifacts import read_artifact
from trueup.connectors.dbt.cache import Cache
from trueup.connectors.dbt.compile_target import CompileTarget
from trueup.connectors.dbt.files import Tree
from trueup.connectors.dbt.process import invoke
from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.registry import adapter
from trueup.core.errors import DbtError, NotIsolatedError

_NAMING = re.compile(rb"(\{%[-+]?\s*macro\s+)(generate_(?:schema|alias)_name\s*\()")
# One schema takes every model, so each gets a name that no other has.
_SCRATCH_NAMES = """
{%% macro generate_schema_name(custom_schema_name, node) %%}{{ return(%(schema)s) }}{%% endmacro %%}
{%% macro generate_alias_name(custom_alias_name=none, node=none) %%}
    {{ return(%(prefix)s ~ local_md5(node.unique_id)[:16]) }}
{%% endmacro %%}
"""


@dataclass(frozen=True)
class NodeResult:
    status: str  # dbt's word: success, pass, warn, fail, error or skipped
    relation: str | None  # where it was built, as SQL
    message: str = ""  # of an error, scrubbed


@dataclass(frozen=True)
class IsolatedTarget:
    """What is built here stays until the block that opened it ends."""

    profile: Profile  # for reading what was built
    has_rows: bool  # whether models start from production's rows, or are built for the first time
    _invoke: Callable[[list[str]], dict[str, NodeResult]]

    def dbt(self, command: str, selectors: Sequence[str], *flags: str) -> dict[str, NodeResult]:
        """`build` or `run` exactly what is selected. Raises DbtError if it gets to no node."""
        if not selectors:
            return {}  # to dbt, no selector means everything
        return self._invoke(
            [command, "--indirect-selection", "empty", *flags, "--select", *selectors]
        )


@contextmanager
def isolated_target(
    tree: Tree,
    profile: Profile,
    variables: Mapping[str, Any],
    cache: Cache,
    role: Profile | None,
    production: Callable[[], dict[str, Any]],
    timeout: float,
) -> Iterator[IsolatedTarget]:
    """`role` holds the scratch credentials, and `production` gives the manifest to defer to."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="trueup-")))
        output, flags = scratch / "target", []
        if profile.adapter == "duckdb":
            if not adapter(profile).can_be_copied(profile):
                raise NotIsolatedError("a DuckLake or a MotherDuck database cannot be copied")
            folder, copy = tree.write(scratch), adapter(profile).sandbox
            assert copy
            sandbox = copy(profile, folder, True)
            inside = replace(
                profile, options=sandbox.options | {"path": str(folder / sandbox.options["path"])}
            )
        elif profile.adapter == "postgres" and role:
            from trueup.connectors.warehouses.postgres import scratch as scratch_postgres
            from trueup.connectors.warehouses.postgres import warehouse as postgres

            manifest = production()
            used = {one["schema"] for one in (manifest["nodes"] | manifest["sources"]).values()}
            schema = stack.enter_context(scratch_postgres.scratch_schema(profile, role, used))
            folder = _renamed(tree, scratch, schema, scratch_postgres.PREFIX)
            # The rest is production's, so that macros see the `target` that they will see there.
            options = postgres.movable(role) | {"schema": profile.schema}
            sandbox, inside = CompileTarget(options, checks_statements=False), role
            (state := scratch / "state").mkdir()
            (state / "manifest.json").write_text(json.dumps(manifest))
            flags = ["--defer", "--state", str(state)]
        elif profile.adapter == "postgres":
            raise NotIsolatedError("`sandbox.profiles_dir` names no scratch role to build as")
        else:
            raise NotIsolatedError(f"trueup has no isolated target on {profile.adapter}")
        environment = sandbox.write(profile, scratch, only_dbt_1=True)
        environment |= sandbox.guarded(profile.adapter, scratch, folder, full_form=False)

        def run(arguments: list[str]) -> dict[str, NodeResult]:
            report = output / "run_results.json"
            report.unlink(missing_ok=True)
            with cache.parse_state("build", folder, output):
                outcome = invoke(
                    [*arguments, *flags, "--no-fail-fast"],
                    profile=inside,
                    folder=folder,
                    profiles_dir=scratch,
                    output=output,
                    variables=variables,
                    environment=environment,
                    timeout=timeout,
                )
            if outcome.by_dbt_2:
                raise NotIsolatedError("dbt 2 cannot load the plugin that confines a build")
            results = read_artifact(str(report))["results"] if report.exists() else []
            if not (results or outcome.ok):
                raise DbtError(f"dbt {arguments[0]} did not start: {outcome.message}")
            # dbt's results name no table for a seed.
            seeds = [one for one in results if one["unique_id"].startswith("seed.")]
            nodes = read_artifact(str(output / "manifest.json"))["nodes"] if seeds else {}
            for one in seeds:
                one["relation_name"] = nodes[one["unique_id"]].get("relation_name")
            return {
                (id := one["unique_id"]): NodeResult(
                    one["status"], one.get("relation_name"), outcome.errors.get(id, "")
                )
                for one in results
            }

        yield IsolatedTarget(inside, profile.adapter == "duckdb", run)


def _renamed(tree: Tree, scratch: Path, schema: str, prefix: str) -> Path:
    """A copy whose models go to `schema`, whatever the project's own naming macros say."""
    files = {path: _NAMING.sub(rb"\1unused_\2", text) for path, text in tree.files.items()}
    folder = replace(tree, files=files).write(scratch)
    names = _SCRATCH_NAMES % {"schema": json.dumps(schema), "prefix": json.dumps(prefix)}
    tree.add_macros(folder, "trueup_names.sql", names)
    return folder
