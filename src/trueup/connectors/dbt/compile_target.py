"""A dbt target that cannot write to production. Compiling needs one, as `run_query` runs SQL."""

import json
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trueup.connectors.dbt.files import GUARD_FOLDER, PROJECT_FILE
from trueup.connectors.dbt.profile import Profile

__all__ = ["GUARD", "GUARD_FOLDER", "CompileTarget"]

GUARD = "dbt_trueup"
# dbt 2 loads no plugin, and would use a target that is safe only under the guard. With this for its
# `type` it cannot read the profile, behind any wrapper, and its log shows which dbt it is.
_ONLY_DBT_1 = "{{ env_var('TRUEUP_ADAPTER' if (dbt_version ~ '')[:2] == '1.' else 'NEEDS_DBT_1') }}"


@dataclass(frozen=True)
class CompileTarget:
    options: dict[str, Any] = field(repr=False)
    environment: dict[str, str] = field(default_factory=dict)
    has_data: bool = True
    connects: bool = True  # if not, whatever queries the warehouse fails to compile
    caches: tuple[Path, ...] = ()  # folders of the driver's own, which it may write to
    checks_statements: bool = True  # false for a role that may write, but not to production

    def guarded(self, adapter: str, scratch: Path, folder: Path, full_form: bool) -> dict[str, str]:
        """Put the guard in the project's copy, and return the variables that make dbt load it."""
        shutil.copytree(
            Path(__file__).with_name("guard"),
            folder / GUARD_FOLDER / GUARD,
            ignore=shutil.ignore_patterns("__pycache__"),
            dirs_exist_ok=True,
        )
        settings = {
            "adapter": adapter,
            "writable": [str(path) for path in (scratch, *self.caches)],
            "statements": self.checks_statements and self.connects,
            "full_form": full_form,
        }
        paths = filter(None, (str(folder / GUARD_FOLDER), os.environ.get("PYTHONPATH")))
        environment = {"PYTHONPATH": os.pathsep.join(paths), "TRUEUP_GUARD": json.dumps(settings)}
        if b"use_v2_parser" in (folder / PROJECT_FILE).read_bytes():  # that parser is dbt 2
            environment["DBT_ENGINE_USE_V2_PARSER"] = "false"
        return environment

    def write(self, profile: Profile, folder: Path, *, only_dbt_1: bool = False) -> dict[str, str]:
        """Write profiles.yml, and return the environment that it needs.

        Any text in a target can hold a secret, so all of it travels in the environment.
        """
        environment = dict(self.environment)

        def hide(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: hide(item) for key, item in value.items()}
            if isinstance(value, list):
                return [hide(item) for item in value]
            if not isinstance(value, str):
                return value
            variable = f"TRUEUP_PROFILE_{len(environment)}"
            environment[variable] = value
            return f"{{{{ env_var('{variable}') }}}}"

        output = hide(self.options)
        if only_dbt_1:
            output["type"], environment["TRUEUP_ADAPTER"] = _ONLY_DBT_1, profile.adapter
        entry = {"target": profile.target, "outputs": {profile.target: output}}
        (folder / "profiles.yml").write_text(json.dumps({profile.name: entry}, default=str))
        return environment
