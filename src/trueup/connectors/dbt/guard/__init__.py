"""A dbt plugin that keeps a project's macros from writing. It runs inside dbt's own process.

`Sandbox.guarded` copies this package to dbt's path as `dbt_trueup`, a name that makes dbt load it
before any Jinja is rendered. dbt's Python has no trueup and may be older, so these modules use
relative imports, and only what dbt itself needs.
"""

import json
import os
from pathlib import Path

if __name__ == "dbt_trueup":
    from . import connections, files, full_form, other_projects

    Plugin = connections.DuckDBPlugin  # the name that dbt-duckdb looks for

    _settings = json.loads(os.environ["TRUEUP_GUARD"])
    files.confine(_settings["writable"], native_code=_settings["adapter"] == "duckdb")
    if _settings["statements"]:
        connections.guard(_settings["adapter"])
    if _settings["full_form"]:
        full_form.install()
    if (_upstream := Path(__file__).parent.with_name("upstream.json")).exists():
        plugins = [other_projects.plugin(_upstream)]  # the name that dbt looks for
