"""Finding the warehouse connection in profiles.yml, the way dbt does."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from trueup.connectors.dbt.identifiers import project_words
from trueup.connectors.dbt.settings import MAX_BYTES, dbt_variable, parse_yaml, read_dotenv, render
from trueup.core.errors import InputError, suggest
from trueup.core.files import read_bytes
from trueup.core.masking import safe_text, words_in

_SECRET_KEY = re.compile(
    r"pass(word|phrase)?$|^pwd$|token|secret$|(private|secret)_key$|access_key|account_key"
    r"|connection_string|keyfile_json$|request_data$|authorization|cookie|_credentials$"
)
_INLINE_SECRET = re.compile(r"(password=|token=|://[^:/@\s]+:)[^\s&@'\"]+")

# Other names for `database` and `schema`, from the `_ALIASES` of each adapter's credentials.
_ALIASES = {
    "bigquery": {"database": "project", "schema": "dataset"},
    "databricks": {"database": "catalog"},
    "postgres": {"database": "dbname"},
    "redshift": {"database": "dbname"},
    "trino": {"database": "catalog"},
}


@dataclass(frozen=True)
class Profile:
    name: str
    target: str
    adapter: str
    options: dict[str, Any] = field(repr=False)  # the target's entry, rendered; holds secrets
    folder: Path  # the project's, where relative paths start
    file: Path
    dotenv: dict[str, str] = field(default_factory=dict, repr=False)  # what `.env` adds
    zone: str | None = None  # for sessions, in place of the machine's; the target's own still wins

    @property
    def environment(self) -> dict[str, str]:
        """What `env_var` finds."""
        return {**self.dotenv, **os.environ}

    @property
    def database(self) -> str | None:
        return self._aliased("database")

    @property
    def schema(self) -> str:
        return self._aliased("schema") or "main"  # only DuckDB's may be left out

    def as_target(self) -> dict[str, Any]:
        """Jinja's `target`."""
        names = {"name": self.target, "target_name": self.target, "profile_name": self.name}
        where = {"database": self.database, "schema": self.schema}
        return without_secrets(self.options) | where | names

    def _aliased(self, name: str) -> str | None:
        alias = _ALIASES.get(self.adapter, {}).get(name, name)
        value = self.options.get(name) or self.options.get(alias)
        return str(value) if value else None

    def redact(self, text: str) -> str:
        for secret in _secrets(self.options):
            # A short one only as a whole word: `dbt` must not make a message unreadable.
            found = re.escape(secret)
            text = re.sub(
                found if len(secret) >= 12 else rf"(?<![\w.]){found}(?!\w)", "*****", text
            )
        return _INLINE_SECRET.sub(r"\1*****", text)

    def safe(self, said: object, limit: int = 20_000) -> str:
        """What dbt, the warehouse or its driver said, fit to be stored and shown."""
        return safe_text(self.redact(str(said)), self.known_words, limit)

    @cached_property
    def known_words(self) -> frozenset[str]:
        where = (self.name, self.target, self.folder, self.file, without_secrets(self.options))
        return project_words(self.folder) | words_in(self.redact(str(where)), numbers=True)


def load_profile(
    folder: Path,
    name: str | None,
    *,
    profiles_dir: Path | None = None,
    target: str | None = None,
    variables: Mapping[str, Any] | None = None,
) -> Profile:
    """`name` is the `profile:` of dbt_project.yml."""
    dotenv = read_dotenv(folder)
    file = _find(folder, profiles_dir or dbt_variable("PROFILES_DIR", dotenv))
    profiles = parse_yaml(read_bytes(file, MAX_BYTES), file)
    name = dbt_variable("PROFILE", dotenv) or name
    if not name:
        raise InputError(f"{folder / 'dbt_project.yml'} names no profile. Add `profile: NAME`.")
    entry = _choose(profiles, name, "profile", file)
    variables = variables or {}
    target = target or dbt_variable("TARGET", dotenv)
    target = target or str(render(entry.get("target", "default"), file, variables, dotenv))
    # Only this target is rendered: the others' environment variables need not be set.
    options = render(_choose(entry.get("outputs"), target, "target", file), file, variables, dotenv)
    if not options.get("type"):
        raise InputError(f"Target '{target}' in {file} has no `type`. Add one, such as duckdb.")
    return Profile(name, target, str(options["type"]), options, folder, file, dotenv)


def _find(folder: Path, given: Path | str | None) -> Path:
    places = [Path(given).expanduser()] if given else [folder, Path.home() / ".dbt"]
    files = [place.absolute() / "profiles.yml" for place in places]
    for file in files:
        if file.is_file():
            return file
    raise InputError(
        f"No profiles.yml: looked for {' and '.join(map(str, files))}. "
        "Name its folder with --profiles-dir or DBT_PROFILES_DIR."
    )


def _choose(entries: object, name: str, kind: str, file: Path) -> dict[str, Any]:
    items = entries.items() if isinstance(entries, dict) else ()
    choices = {str(key): value for key, value in items if isinstance(value, dict)}
    if name not in choices:
        raise InputError(
            f"{file} has no {kind} '{name}'.{suggest(name, choices)} "
            f"Add it, or choose from: {', '.join(choices) or 'none defined'}."
        )
    return choices[name]


def without_secrets(options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: without_secrets(value) if isinstance(value, dict) else value
        for key, value in options.items()
        if not _SECRET_KEY.search(str(key).lower())
    }


def _secrets(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from _secrets(item, str(inner))
    elif isinstance(value, list):
        for item in value:
            yield from _secrets(item, key)
    elif value and _SECRET_KEY.search(key.lower()):
        yield str(value)
