"""Running the user's dbt executable."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from trueup.connectors.dbt.forks import run_forked, start_server
from trueup.connectors.dbt.log import Outcome, read_log
from trueup.connectors.dbt.profile import Profile
from trueup.core.errors import DbtError, InputError

__all__ = [
    "Outcome",
    "against_dotenv",
    "cannot_start",
    "command_line",
    "environment_for",
    "executable",
    "find_dbt",
    "invoke",
    "warm_up",
]

# Left over in a shell, these would change what is built (DBT_EMPTY empties tables), where files
# go, or what the log says.
_SWITCHES = (
    *("EMPTY", "FULL_REFRESH", "DEFER", "DEFER_TO_STATE", "FAVOR_STATE", "WARN_ERROR"),
    *("FAIL_FAST", "QUIET", "UPLOAD_TO_ARTIFACTS_INGEST_API", "USE_V2_PARSER"),
    "SINGLE_THREADED",  # which would lend models dbt's own connection
    "MANAGE_STATE",  # with which dbt 2 skips what it takes to be fresh
)
_OPTIONS = (
    *("SAMPLE", "EVENT_TIME_START", "EVENT_TIME_END", "STATE", "DEFER_STATE"),
    *("ARTIFACT_STATE_PATH", "RESOURCE_TYPES", "EXCLUDE_RESOURCE_TYPES", "WARN_ERROR_OPTIONS"),
    "PARTIAL_PARSE_FILE_PATH",
)
_DROPPED = {  # each with the value that means the same as none
    f"{prefix}_{flag}": neutral
    for flags, neutral in (
        (_SWITCHES, "false"),
        (("INTROSPECT", "PARTIAL_PARSE_FILE_DIFF"), "true"),
        (_OPTIONS, ""),
    )
    for flag in flags
    for prefix in ("DBT", "DBT_ENGINE")
}
_QUIET = {"DO_NOT_TRACK": "1", "DBT_DISABLE_VERSION_CHECK": "1", "RUST_BACKTRACE": "0"}


class NoDbtError(InputError, DbtError):
    """A mistake in the set-up, and to a caller that can do without dbt, a failure of dbt."""


class DbtTimeoutError(DbtError):
    """It says nothing about the code."""


def executable(profile: Profile) -> str:
    return find_dbt(f"dbt-{profile.adapter}")


def find_dbt(package: str) -> str:
    """`package` is the adapter to install with it."""
    if chosen := os.environ.get("TRUEUP_DBT"):
        if found := shutil.which(chosen):
            return str(Path(found).absolute())
        raise NoDbtError(
            f"TRUEUP_DBT is {chosen}, which is not an executable. Correct or unset it."
        )
    if found := shutil.which("dbt") or shutil.which("dbt", path=Path(sys.executable).parent):
        return str(Path(found).absolute())
    raise NoDbtError(
        f"dbt is not on PATH. Install it with `pip install dbt-core {package}`, "
        "or set TRUEUP_DBT to its executable."
    )


def warm_up(profile: Profile) -> None:
    """For a caller that will run dbt, and has work of its own to do first."""
    with suppress(OSError):  # the command itself will say why
        start_server(executable(profile), profile.adapter, environment_for({}, profile))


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
    command = command_line(arguments, profile, folder, profiles_dir, output, variables)
    shared, own = environment_for({}, profile), environment or {}
    try:
        forked = run_forked(command, profile.adapter, folder, shared, own, timeout)
        status, log = forked or _run(command, folder, {**shared, **own}, timeout)
    except (subprocess.TimeoutExpired, TimeoutError):
        raise DbtTimeoutError(
            f"dbt {arguments[0]} did not finish in {timeout:g} s. Run it yourself to see why."
        ) from None
    except OSError as error:
        raise cannot_start(command, error) from None
    return read_log(log.decode(errors="replace"), status, profile)


def _run(
    command: Sequence[str], folder: Path, environment: Mapping[str, str], timeout: float | None
) -> tuple[int, bytes]:
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=timeout,
    )
    return done.returncode, done.stdout


def command_line(
    arguments: Sequence[str],
    profile: Profile,
    folder: Path,
    profiles_dir: Path,
    output: Path,
    variables: Mapping[str, Any],
    fatal: Sequence[str] = (),
) -> list[str]:
    """`fatal` names the warnings that are to be errors."""
    # dbt-mysql needs dbt 1.7, which takes these flags only before the command.
    old = profile.adapter in ("mysql", "mariadb")
    flags = ["--log-format", "json"]
    if fatal:
        flags += ["--warn-error-options", json.dumps({"include" if old else "error": fatal})]
    return [
        executable(profile),
        *((*flags, *arguments) if old else (*arguments, *flags)),
        *("--project-dir", str(folder), "--profiles-dir", str(profiles_dir)),
        *("--profile", profile.name, "--target", profile.target),
        *("--target-path", str(output), "--log-path", str(output), "--write-json"),
        # dbt 1 and dbt 2 have no word in common for no log file. It goes when `output` does.
        *("--log-level", "debug", "--log-level-file", "error"),
        *("--no-use-colors", "--no-send-anonymous-usage-stats"),
        *(("--vars", json.dumps(variables, default=str)) if variables else ()),
    ]


def environment_for(extra: Mapping[str, str], profile: Profile | None = None) -> dict[str, str]:
    """With a profile it includes `.env`, so dbt sees the same in the project and in a copy."""
    dotenv = profile.dotenv if profile else {}
    inherited = {k: v for k, v in {**dotenv, **os.environ}.items() if k not in _DROPPED}
    # dbt must not load the file again, and so get a dropped flag back.
    return {**inherited, **_QUIET, "PYTHON_DOTENV_DISABLED": "1", **extra}


def against_dotenv(profile: Profile) -> dict[str, str]:
    """For a run beside `.env`. dbt 2 always loads it, but leaves alone a variable that is set."""
    return {name: neutral for name, neutral in _DROPPED.items() if name in profile.dotenv}


def cannot_start(command: Sequence[str], error: OSError) -> InputError:
    return InputError(
        f"Cannot start {command[0]}: {error.strerror}. Reinstall dbt, or set TRUEUP_DBT."
    )
