"""Reading dbt's YAML files: the Jinja in their values, and dbt's environment variables."""

import os
import re
from collections.abc import Callable, Mapping
from datetime import date
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml.error import MarkedYAMLError

from trueup.core.errors import InputError
from trueup.core.files import decode, read_bytes
from trueup.core.yaml_files import NOT_YAML, ExpansionError, parser

MAX_BYTES = 1_000_000
# dbt reads the file once it has started, too late for these to choose the code that it runs.
_START_UP = re.compile(r"PYTHON|LD_|DYLD_|BASH_ENV$")


def read_dotenv(folder: Path) -> dict[str, str]:
    """What the nearest `.env` adds to the environment, as dbt 1.12 run in `folder` reads it."""
    files = (place / ".env" for place in (folder, *folder.parents))
    file = next((file for file in files if file.is_file()), None)
    if file is None:
        return {}
    from dotenv.main import DotEnv  # only for the projects that have one

    text = decode(read_bytes(file, MAX_BYTES), file)
    values = DotEnv(None, stream=StringIO(text), override=False).dict()
    return {
        name: value
        for name, value in values.items()
        if value is not None and name not in os.environ and not _START_UP.match(name)
    }


def dbt_variable(name: str, dotenv: Mapping[str, str]) -> str | None:
    """DBT_<name>, or its newer spelling, which wins."""
    environment = {**dotenv, **os.environ}
    return environment.get(f"DBT_ENGINE_{name}") or environment.get(f"DBT_{name}") or None


def parse_yaml(content: bytes, file: object) -> dict[str, Any]:
    yaml = parser()
    yaml.version = (1, 1)  # as dbt reads it: `no` is false
    yaml.allow_duplicate_keys = True
    try:
        document = yaml.load(decode(content, file))
    except ExpansionError as error:
        raise InputError(f"{file} {error}.") from None
    except NOT_YAML as error:
        # The parser's own message quotes the line, which may hold a password.
        mark = error.problem_mark if isinstance(error, MarkedYAMLError) else None
        where = f" near line {mark.line + 1}" if mark else ""
        raise InputError(f"{file} is not valid YAML{where}. Fix it and try again.") from None
    if not isinstance(document, dict):
        raise InputError(f"{file} is empty or not a mapping. Check it with `dbt debug`.")
    return document


def render(
    value: Any,
    file: object,
    variables: Mapping[str, Any],
    dotenv: Mapping[str, str],
    key: object = None,
    **more: Callable[[], Any],
) -> Any:
    """A value with its Jinja filled in, at any depth. `more` adds names to dbt's base context."""
    if isinstance(value, dict):
        return {k: render(item, file, variables, dotenv, k, **more) for k, item in value.items()}
    if isinstance(value, list):
        return [render(item, file, variables, dotenv, key, **more) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    if not isinstance(value, str) or not re.search(r"\{[{%#]", value):
        return value
    from trueup.connectors.dbt.yaml_jinja import FAILURES, evaluate  # Jinja is slow to import

    try:
        return evaluate(value, file, variables, dotenv, more)
    except FAILURES as error:
        if key == "password":  # one that only looks like Jinja, which dbt takes as it is
            return value
        raise InputError(
            f"{file} has a value whose Jinja fails: {error}. Check it with `dbt debug`."
        ) from None
