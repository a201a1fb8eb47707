"""Which dbt an executable is. On dbt 1, `dbt --version` would ask PyPI for the latest release."""

import json
import re
import subprocess
import tempfile
from collections.abc import Sequence

from trueup.connectors.dbt.forks import python_of
from trueup.connectors.dbt.process import cannot_start, environment_for
from trueup.core.errors import DbtError

TIMEOUT = 30.0
_LIST = """
import json, importlib.metadata as m
print(json.dumps({(d.name or "").replace("_", "-"): d.version for d in m.distributions()}))
"""


class _UnknownFlagError(DbtError):
    """As dbt 2 says of some that dbt 1 has."""


def versions(program: str, adapter: str | None) -> dict[str, str]:
    """By package. Asking the script's own Python saves the seconds that dbt takes to start."""
    if not (python := python_of(program)):
        try:
            said = _output([program, "debug", "--config-dir", "--log-level", "info", "--no-quiet"])
        except _UnknownFlagError:
            said = _output([program, "--version"])
        if not (found := re.search(r"(?:Running with dbt=|^dbt[\w-]* )(\d[\w.+-]+)", said, re.M)):
            raise DbtError(f"{program} does not answer as dbt Core does. Set TRUEUP_DBT to dbt.")
        return {"dbt-core": found[1]}
    installed = json.loads(_output([python, "-c", _LIST]).splitlines()[-1])
    for name in ("dbt-core", "dbt-oss", "dbt"):
        if installed.get(name, "").startswith("2."):
            return {"dbt-core": installed[name]}  # its adapters are built in
    wanted = ("dbt-core", f"dbt-{adapter}") if adapter else ("dbt-core",)
    if missing := " ".join(name for name in wanted if name not in installed):
        raise DbtError(f"{program} lacks {missing}. Run `{python} -m pip install {missing}`.")
    return {name: installed[name] for name in wanted}


def _output(command: Sequence[str]) -> str:
    with tempfile.TemporaryDirectory(prefix="trueup-") as folder:  # dbt makes logs/ where it runs
        try:
            done = subprocess.run(
                command,
                cwd=folder,
                env=environment_for({"DBT_LOG_PATH": folder}),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            problem = f"gave no answer in {TIMEOUT:g} s"
        except OSError as error:
            raise cannot_start(command, error) from None
        else:
            if not done.returncode:
                return done.stdout.decode(errors="replace")
            if b"unexpected argument" in done.stdout + done.stderr:
                raise _UnknownFlagError(f"{command[0]} does not take dbt's flags. Set TRUEUP_DBT.")
            problem = f"ended with status {done.returncode}"
    raise DbtError(f"{command[0]} {problem}. Run `dbt debug` to see why.")
