"""Running the user's dbt executable, and reading its structured log."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trueup.connectors.profile import Profile
from trueup.domain.errors import DbtError, InputError
from trueup.domain.shapes import scrub

# Left over in a shell, these would change what is built (DBT_EMPTY empties tables), where files
# go, or what the log says.
_FLAGS = (
    *("EMPTY", "SAMPLE", "FULL_REFRESH", "EVENT_TIME_START", "EVENT_TIME_END", "INTROSPECT"),
    *("DEFER", "DEFER_TO_STATE", "DEFER_STATE", "FAVOR_STATE", "STATE", "ARTIFACT_STATE_PATH"),
    *("RESOURCE_TYPES", "EXCLUDE_RESOURCE_TYPES", "WARN_ERROR", "WARN_ERROR_OPTIONS"),
    *("PARTIAL_PARSE_FILE_PATH", "PARTIAL_PARSE_FILE_DIFF", "FAIL_FAST", "QUIET"),
    "UPLOAD_TO_ARTIFACTS_INGEST_API",
)
_DROPPED = {f"{prefix}_{flag}" for prefix in ("DBT", "DBT_ENGINE") for flag in _FLAGS}


@dataclass
class Outcome:
    ok: bool = False
    message: str = ""
    errors: dict[str, str] = field(default_factory=dict)  # by node
    queried: bool = False  # whether dbt sent the warehouse any SQL


class NoDbtError(InputError, DbtError):
    """A mistake in the set-up, and to a caller that can do without dbt, a failure of dbt."""


def executable(profile: Profile) -> str:
    if chosen := os.environ.get("TRUEUP_DBT"):
        if found := shutil.which(chosen):
            return str(Path(found).absolute())
        raise NoDbtError(
            f"TRUEUP_DBT is {chosen}, which is not an executable. Correct or unset it."
        )
    if found := shutil.which("dbt") or shutil.which("dbt", path=Path(sys.executable).parent):
        return str(Path(found).absolute())
    raise NoDbtError(
        f"dbt is not on PATH. Install it with `pip install dbt-core dbt-{profile.adapter}`, "
        "or set TRUEUP_DBT to its executable."
    )


def invoke(
    arguments: Sequence[str],
    *,
    profile: Profile,
    folder: Path,
    profiles_dir: Path,
    output: Path,
    variables: Mapping[str, Any],
    environment: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> Outcome:
    """Run dbt in `folder`. Its artifacts go to `output`."""
    command = [
        *(executable(profile), *arguments),
        *("--project-dir", str(folder), "--profiles-dir", str(profiles_dir)),
        *("--profile", profile.name, "--target", profile.target),
        *("--target-path", str(output), "--log-path", str(output), "--write-json"),
        # A log file would keep table values from error messages, so the log is only read.
        *("--log-format", "json", "--log-level", "debug", "--log-level-file", "none"),
        *("--no-use-colors", "--no-send-anonymous-usage-stats"),
        *(("--vars", json.dumps(variables, default=str)) if variables else ()),
    ]
    inherited = {key: value for key, value in os.environ.items() if key not in _DROPPED}
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env={**inherited, "DO_NOT_TRACK": "1", **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise DbtError(
            f"dbt {arguments[0]} did not finish in {timeout:g} s. Run it yourself to see why."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot start {command[0]}: {error.strerror}. Reinstall dbt, or set TRUEUP_DBT."
        ) from None
    return _read_log(done.stdout.decode(errors="replace"), done.returncode, profile)


def _read_log(log: str, status: int, profile: Profile) -> Outcome:
    outcome = Outcome(ok=status == 0)
    problems, plain = [], []
    for line in log.split("\n"):
        try:
            event = json.loads(line)
            info, data = event["info"], event.get("data") or {}
        except (ValueError, KeyError, TypeError):
            plain.append(line)  # a usage error or a crash
            continue
        result = data.get("run_result") or {}
        if info["name"] == "SQLQuery":
            outcome.queried = True
        elif info["name"] == "NodeFinished" and result.get("status") == "error":
            node = data["node_info"]["unique_id"]
            outcome.errors[node] = scrub(profile.redact(result.get("message") or "error"))
        elif info["level"] == "error" and info["name"] != "MainStackTrace":
            problems.append(info["msg"].removeprefix("Encountered an error:"))
    fatal = scrub(profile.redact("\n".join(problems or plain[-10:])))
    outcome.message = "\n".join(outcome.errors.values()) or fatal or f"exit status {status}"
    return outcome
