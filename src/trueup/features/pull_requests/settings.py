"""The `repository` and `authority` sections of trueup.yml."""

import re
from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from trueup.core.connection_settings import Endpoint, SecretName
from trueup.core.settings import Section, Settings, Word

# Each includes those before it: note the event, work on it and keep the result, comment and set a
# status, push a branch and open a pull request.
Capability = Literal["observe", "report", "comment", "repair"]
CAPABILITIES: tuple[Capability, ...] = get_args(Capability)
EventType = Literal["pull_request", "schema_change", "deprecation", "assertion"]


class Authority(Settings):
    capability: Capability = "report"
    """The most that trueup does unasked."""
    events: tuple[EventType, ...] = get_args(EventType)
    """What it answers."""
    branches: tuple[Word, ...] = ()
    """Patterns of base branches, by default `repository.branch`."""
    paths: tuple[Word, ...] = Field(("*",), min_length=1)
    """Patterns of the files that it reviews and may change."""
    actors: tuple[Word, ...] = Field(("*",), min_length=1)
    """Patterns of the logins that it answers."""
    ignore_actors: tuple[Word, ...] = ()
    """Those that it never answers."""
    forks: bool = Field(False, strict=True)
    """Whether a fork's code may run in the sandbox."""


Host = Literal["github", "gitlab", "gitea"]


class RepositorySettings(Endpoint):
    host: Host
    """The kind of git host."""
    name: Word
    """`owner/name`."""
    folder: Word | None = None
    """The dbt project's folder in it, if trueup has no checkout."""
    branch: Word = "main"
    """The default branch."""
    app_id: int | None = None
    """A GitHub App's id, in place of a token."""
    private_key_env: SecretName | None = None
    """The variable with its key."""
    webhook_secret_env: SecretName | None = None
    """The variable with the webhook's secret."""
    commands: tuple[Word, ...] = ()
    """Shell commands that test a repair, by default `dbt build`."""
    fixes: Literal["files", "pull_request"] = "files"
    """How an approved fix arrives."""

    @model_validator(mode="after")
    def _fits_its_host(self) -> Self:
        parts = "+" if self.host == "gitlab" else ""
        if not re.fullmatch(rf"\w[\w.-]*(/\.?[\w-][\w.-]*){parts}", self.name, re.ASCII):
            raise ValueError("`name` must be like acme/analytics. Leave the host to `url`.")
        if self.host == "gitea" and not self.url:
            raise ValueError("Gitea needs its `url`. Add it.")
        if self.username or self.password_env:
            raise ValueError("a git host takes no password. Use `token_env`.")
        if (self.app_id or self.private_key_env) and self.host != "github":
            raise ValueError("`app_id` and `private_key_env` are for GitHub. Use `token_env`.")
        is_app = bool(self.app_id)
        if is_app != bool(self.private_key_env) or is_app == bool(self.token_env):
            raise ValueError("give `token_env`, or else both `app_id` and `private_key_env`.")
        return self


REPOSITORY = Section[RepositorySettings | None]("repository", None)


AUTHORITY = Section[Authority]("authority", Authority())
