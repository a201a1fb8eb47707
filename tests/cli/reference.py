"""Writes docs/reference.md from the commands' help and the settings' docstrings."""

import ast
import inspect
import json
from functools import cache
from itertools import pairwise
from typing import Literal, get_args, get_origin

from pydantic_core import to_jsonable_python
from typer.main import get_command

from trueup.cli import load_commands
from trueup.cli.common import app
from trueup.cli.help import grouped
from trueup.core.connection_settings import Endpoint
from trueup.workspace.config import _OWNERS, _models, _with_sections

OPENING = """# Reference

`make snapshots` writes this page from the code. `trueup COMMAND --help` explains each option.

Every command takes `--project-dir DIR`, `--profiles-dir DIR` and `--target NAME`, with dbt's
environment variables for them. With `--json`, standard output is one JSON document.

| Exit status | Means |
|---|---|
| 0 | Fine |
| 1 | Something was found or refused |
| 2 | Bad usage, settings or input |
| 3 | It could not finish |
"""
VARIABLES = """## Environment variables

- `TRUEUP_TOKEN` says who you are.
- `TRUEUP_STORE_URL`, `TRUEUP_WRITE_PROFILES_DIR`, `TRUEUP_KEYS_DIR` and
  `TRUEUP_CHECKPOINTS_DIR` override their settings.
- `TRUEUP_DBT` names the dbt program.
- `TRUEUP_OIDC_CLIENT_SECRET` and `TRUEUP_RELAY_TOKEN` hold the secrets for sign-in and a relay.
- `TRUEUP_DEBUG` prints the traceback of an unexpected error.
"""
SETTINGS = """## Settings

These go in `trueup.yml`, of which only `domains` is required. Defaults are in parentheses.
`NAME` is a name of your choice, and `[]` is a list. A setting that ends in `_env` names the
environment variable that holds a secret, so that the file holds none.
"""
GLOBAL = ("project_dir", "profiles_dir", "target", "as_json")


def page():
    load_commands()
    commands = get_command(app).commands
    parts = [OPENING, "## Commands\n"]
    for title, names in grouped(commands):
        lines = (line for name in names for line in usages(name, commands[name]))
        parts.append(f"### {title}\n\n{''.join(lines)}")
    shown = {}
    parts += [SETTINGS, *section("Top level", _with_sections(frozenset(_OWNERS)), "", shown)]
    return "\n".join([*parts, VARIABLES])


def usages(path, command):
    below = getattr(command, "commands", {})
    if not below or command.invoke_without_command:
        own = (spelt(p) for p in command.params if p.name not in GLOBAL)
        yield f"- `{' '.join(['trueup', path, *own])}` {command.get_short_help_str(200)}\n"
    for name, one in below.items():
        yield from usages(f"{path} {name}", one)


def spelt(parameter):
    if parameter.param_type_name == "argument":
        word = (parameter.metavar or parameter.name.upper()).strip("[].") + "..." * (
            parameter.nargs < 0
        )
    elif parameter.is_flag:
        word = (parameter.secondary_opts if parameter.default else parameter.opts)[0]
    else:
        among = "|".join(choices(parameter.type_descriptor.annotation))
        word = f"{parameter.opts[0]}={among or parameter.metavar or parameter.name.upper()}"
    return word if parameter.required else f"[{word}]"


@cache
def docstrings(model):
    [tree] = ast.parse(inspect.getsource(model)).body
    return {
        field.target.id: text.value.value
        for field, text in pairwise(tree.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def section(title, model, path, shown):
    """Settings that several sections share are listed where they first occur."""
    written = [k for k in model.__mro__ if k.__module__.startswith("trueup.")]
    lines, later = [], []
    is_repeat = issubclass(model, Endpoint) and Endpoint in shown
    for name, field in model.model_fields.items():
        key = path + (field.alias or name)
        if inner := next(_models(field.annotation), None):
            key += {dict: ".NAME", tuple: "[]"}.get(get_origin(field.annotation), "")
            later.append((key, inner, field.default))
        elif owner := next((k for k in written if name in docstrings_of(k)), None):
            if not (is_repeat and owner is Endpoint):
                meaning = docstrings_of(owner)[name]
                lines.append(f"- `{field.alias or name}`{facts(field)}: {meaning}\n")
        else:
            raise AssertionError(f"The setting {key} needs a docstring.")
    if is_repeat:
        shared = (name for name in Endpoint.model_fields if name not in docstrings_of(model))
        lines.append(f"- {', '.join(map('`{}`'.format, shared))}: as in `{shown[Endpoint]}`.\n")
    elif issubclass(model, Endpoint):
        shown[Endpoint] = path.rstrip(".")
    subsections = []
    for key, inner, default in later:
        if inner in shown:
            own = default.model_dump(exclude_defaults=True) if isinstance(default, inner) else {}
            other = f", with `{json.dumps(own)}`" * bool(own)
            lines.append(f"- `{key.removeprefix(path)}`: as `{shown[inner]}`{other}.\n")
        else:
            shown[inner] = key
            subsections += section(f"`{key}`", inner, f"{key}.", shown)
    return [f"### {title}\n\n{''.join(lines)}"] * bool(lines) + subsections


def docstrings_of(model):
    try:
        return docstrings(model)
    except OSError:  # made by `create_model`, so it has only sections
        return {}


def facts(field):
    default = None if field.is_required() else field.get_default(call_default_factory=True)
    said = ["required"] * field.is_required()
    if default not in (None, (), {}, "") or default is False:
        value = to_jsonable_python(default)
        said.append(f"`{value if isinstance(value, str) else json.dumps(value)}`")
    others = [f"`{one}`" for one in choices(field.annotation) if one != default]
    if others and not (isinstance(default, tuple) and default):
        said.append({None: "one of ", (): "any of "}.get(default, "or ") + ", ".join(others))
    return f" ({'; '.join(said)})" if said else ""


def choices(kind):
    if get_origin(kind) is Literal:
        return sorted(
            one for one in get_args(kind) if isinstance(one, str)
        )  # `typing` keeps no order
    return [one for inner in get_args(kind) for one in choices(inner)]
