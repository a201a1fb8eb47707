"""Reads and validates trueup.yml."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    JsonValue,
    ValidationError,
    create_model,
    model_validator,
)
from pydantic_core import ErrorDetails
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from trueup.connectors.git import Git
from trueup.core.connection_settings import ConnectionSettings, SecretName
from trueup.core.errors import ConfigError, InputError, suggest
from trueup.core.features import FEATURES, part
from trueup.core.files import AbsentError, read_text
from trueup.core.retention_settings import RetentionSettings
from trueup.core.sandbox_settings import SandboxSettings
from trueup.core.settings import (
    AccessSettings,
    AssetSettings,
    Domain,
    Name,
    ScanSettings,
    Settings,
    TimeZone,
    Url,
    Word,
)
from trueup.core.yaml_files import NOT_YAML, flaw, parser
from trueup.graph.graph import Graph
from trueup.graph.selectors import select
from trueup.workspace.declared_checks import Checks

FILE_NAME = "trueup.yml"
# The environment's say in which store, credentials and keys a project uses.
REDIRECTS = (
    "TRUEUP_STORE_URL",
    "TRUEUP_TOKEN",
    "TRUEUP_WRITE_PROFILES_DIR",
    "TRUEUP_KEYS_DIR",
    "TRUEUP_CHECKPOINTS_DIR",
)
MAX_BYTES = 1_000_000


def _country(code: str) -> str:
    import holidays  # slow to import, and most projects name no country

    known = holidays.list_supported_countries()
    country, _, region = code.upper().partition("-")
    if country not in known:
        raise ValueError(f"{code} is not a known country code. Write one such as US or AU-VIC.")
    if region and region not in known[country]:
        raise ValueError(f"{country} has no region {region}.{suggest(region, known[country])}")
    return code.upper()


def _selectable(domain: Domain) -> Domain:
    try:
        select(Graph("", (), ()), domain.select)
    except InputError as error:
        raise ValueError(str(error)) from None
    return domain


def _aimed(connection: ConnectionSettings) -> ConnectionSettings:
    if connection.runs_jobs and not connection.target:
        raise ValueError(
            "name the dbt `target` that its jobs write to, such as prod. Otherwise a scan of a "
            "development target could start them."
        )
    return connection


class ArtifactsSettings(Settings):
    url: Word
    """A URL, a folder or `connections.NAME` with production's dbt artifacts."""
    token_env: SecretName | None = None
    """The variable with a bearer token."""

    @model_validator(mode="before")
    @classmethod
    def _text_is_the_place(cls, given: object) -> object:
        return {"url": given} if isinstance(given, str) else given


class Config(Settings):
    version: Literal[1] = 1
    """The file's format."""
    timezone: TimeZone = "UTC"
    """The zone in which days begin and end."""
    domains: dict[Word, Annotated[Domain, AfterValidator(_selectable)]] = Field(min_length=1)
    store: Word | None = Field(None, repr=False)
    """A PostgreSQL URL. Without it, the store is SQLite in `.trueup/`."""
    holidays: Annotated[str, AfterValidator(_country)] | None = None
    """A country or region, such as `US` or `AU-VIC`."""
    vars: dict[str, JsonValue] = Field(default_factory=dict)
    """dbt vars, for every compile and run."""
    artifacts: ArtifactsSettings | None = Field(None, repr=False)
    write_profiles_dir: Word | None = None
    """The folder with the profile that may write."""
    backup_schema_is_private: bool = Field(False, strict=True)
    """Your word that only trueup's roles can read `trueup_backup`, where the engine cannot tell."""
    keys_dir: Word | None = None
    """Where the signing key and the trusted keys are."""
    checkpoints_dir: Word | None = None
    """Where the audit log's signed checkpoints go."""
    url: Url | None = None
    """Where people reach the workspace."""
    access: AccessSettings = AccessSettings()
    scan: ScanSettings = ScanSettings()
    assets: dict[Word, AssetSettings] = Field(default_factory=dict)
    checks: Checks = ()
    connections: dict[Name, Annotated[ConnectionSettings, AfterValidator(_aimed)]] = Field(
        default_factory=dict
    )
    retention: RetentionSettings = RetentionSettings()
    sandbox: SandboxSettings = SandboxSettings()

    def but(self, **changes: Any) -> "Config":
        """A change may bring in a feature's section."""
        values = dict(self) | changes
        with_fields = _with_sections(frozenset(_OWNERS.keys() & values))
        return with_fields.model_construct(self.model_fields_set | changes.keys(), **values)


_OWNERS = {key: name for name, entry in FEATURES.items() for key in entry.settings}


def config_from(document: Mapping[str, Any]) -> Config:
    """With a field for each feature's section that it has. No other feature is imported."""
    return _with_sections(frozenset(_OWNERS.keys() & document)).model_validate(document)


@cache
def _with_sections(keys: frozenset[str]) -> type[Config]:
    sections = (getattr(part(_OWNERS[key], "settings"), key.upper()) for key in sorted(keys))
    fields: dict[str, Any] = {one.key: (one.kind, one.default) for one in sections}
    return create_model("Config", __base__=Config, **fields) if fields else Config


def load_config(folder: Path) -> Config:
    path = folder / FILE_NAME
    try:
        return _parse(path, _read(path))
    except InputError as error:
        raise ConfigError(str(error)) from None


def config_at(git: Git, revision: str) -> Config | None:
    """trueup.yml as a commit has it; None where it has none."""
    text = git.read(revision, FILE_NAME)
    return None if text is None else parse_config(text, revision)


def parse_config(text: str, revision: str) -> Config:
    place = Path(f"{FILE_NAME} at {revision[:8]}")
    if len(text) > MAX_BYTES:
        raise ConfigError(f"{place} is larger than {MAX_BYTES:,} bytes. Is it the right file?")
    try:
        return _parse(place, text.removeprefix("\ufeff"))
    except InputError as error:
        raise ConfigError(str(error)) from None


def salvage_config(folder: Path) -> Config:
    """Where the store and the keys are, from a trueup.yml that is wrong in some other part."""
    path = folder / FILE_NAME
    text = _read(path)
    wanted = ("store", "keys_dir", "checkpoints_dir")
    lines = "\n".join(line for line in text.splitlines() if line.startswith(wanted))
    for source in (text, lines):
        with suppress(*NOT_YAML):
            document = dict(parser().load(source) or {})
            found: dict[str, Any] = {key: document[key] for key in wanted if key in document}
            # A misspelt `store` must not send the halt to an embedded store that nobody uses.
            if "store" in found or not re.search(r"postgres(ql)?://", text):
                return Config.model_construct(domains={}, **found)
    raise ConfigError(f"Nothing was halted: {path} does not say where the store is. Correct it.")


@lru_cache(maxsize=32)  # a server asks at each request
def _parse(path: Path, text: str) -> Config:
    yaml = parser(dates_as_text=True)  # they go on to dbt as vars
    try:
        root = yaml.compose(text)
        if not isinstance(root, MappingNode):
            raise InputError(f"{path} holds no settings. Remove it and run `trueup init`.")
        document = yaml.load(text)
    except NOT_YAML as error:
        raise InputError(flaw(path, error)) from None
    try:
        return config_from(document)
    except ValidationError as error:
        raise InputError(_explain(path, root, error.errors())) from None


def _read(path: Path) -> str:
    try:
        return read_text(path, MAX_BYTES)
    except AbsentError:
        raise InputError(f"{path.parent} has no {FILE_NAME}. Run `trueup init` there.") from None


def _explain(path: Path, root: Node, errors: list[ErrorDetails]) -> str:
    # A misspelt key also shows as a missing one, and a bad item as a list that is too short.
    parents = {error["loc"][:-1] for error in errors if error["type"] == "extra_forbidden"}
    inside = {error["loc"][:-1] for error in errors}
    lines = []
    for error in errors:
        where = error["loc"]
        if where in inside or (error["type"] == "missing" and where[:-1] in parents):
            continue
        name = ".".join(map(str, where))
        lines.append(f"{path}:{_line(root, where)}: {name}: {_problem(error)}")
    return "\n".join(lines[:10])


def _problem(error: ErrorDetails) -> str:
    where = error["loc"]
    match error["type"]:
        case "extra_forbidden":
            fields = _section(where[:-1]).model_fields
            known = [field.alias or name for name, field in fields.items()]
            hint = suggest(str(where[-1]), known) or f" The settings here are {', '.join(known)}."
            return f"unknown setting.{hint}"
        case "missing" if where == ("domains",):
            return "this setting is required. `trueup init` writes a file that has it."
        case "missing":
            return "this setting is required. Add it."
        case "value_error":
            return str(error["ctx"]["error"])
        case "tuple_type":
            return "must be a list, written in square brackets."
        case "dict_type" | "model_type":
            return "must hold `name: value` settings."
        case "too_short" | "string_too_short":
            return "must not be empty."
        case "literal_error" if where == ("version",):
            return "this trueup reads version 1. Correct it, or upgrade trueup."
        case _ if where[0] == "domains" and where[-1] == "level":
            return "must be a whole number from 0 (manual) to 4 (autonomous)."
    return error["msg"].replace("Input should", "must") + "."


def _section(where: Sequence[str | int]) -> type[BaseModel]:
    """The settings that belong at this place in the file."""
    section: type[BaseModel] = _with_sections(frozenset(_OWNERS))
    parts = iter(where)
    for key in parts:
        if field := section.model_fields.get(str(key)):
            kind: Any = field.annotation
            if get_origin(kind) in (dict, tuple):
                next(parts, None)  # an entry's name or position
            section = next(_models(kind), section)
    return section


def _models(kind: Any) -> Iterator[type[BaseModel]]:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        yield kind
    for inner in get_args(kind):
        yield from _models(inner)


def _line(node: Node, where: Sequence[str | int]) -> int:
    line = node.start_mark.line
    for step in where:
        if isinstance(node, SequenceNode) and isinstance(step, int):
            key = node = node.value[step]
        elif isinstance(node, MappingNode) and (
            pairs := [pair for pair in node.value if pair[0].value == str(step)]
        ):
            key, node = pairs[0]
        else:
            break
        line = key.start_mark.line
    return int(line) + 1
