"""The `notify` section of trueup.yml."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from trueup.core.connection_settings import SecretName
from trueup.core.errors import suggest
from trueup.core.incidents import SEVERITIES, Severity
from trueup.core.settings import Address, Name, Section, Settings, Url, Word, _shaped

ChannelKind = Literal["email", "slack", "teams", "pagerduty", "webhook", "apprise"]
_PORTS = {"starttls": 587, "tls": 465, "none": 25}


Host = Annotated[str, _shaped(r"[\w.-]+|[0-9a-f:]+", "must be a host, such as smtp.example.com.")]


class Email(Settings):
    host: Host
    """The SMTP server."""
    security: Literal["starttls", "tls", "none"] = "starttls"
    """How the connection is encrypted."""
    port: int | None = Field(None, strict=True, ge=1, le=65535)
    """By default 587, 465 or 25, to match."""
    sender: Address = Field(alias="from")
    """The sender's address."""
    username: Word | None = None
    """The login."""
    password_env: SecretName | None = None
    """The variable with its password."""
    also_to: tuple[Address, ...] = ()
    """Addresses that get every message."""
    reached_owners: bool = Field(True, strict=True)
    """Also writes to the owners of reached exposures."""

    @model_validator(mode="after")
    def _has_a_safe_login(self) -> Self:
        if bool(self.username) != bool(self.password_env):
            raise ValueError("a login needs both `username` and `password_env`. Add the other.")
        if self.username and self.security == "none":
            raise ValueError("the password would travel unencrypted. Use starttls or tls.")
        return self

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or _PORTS[self.security]


class Webhook(Settings):
    url_env: SecretName
    """The variable with the URL."""


class SignedWebhook(Webhook):
    secret_env: SecretName
    """The variable with the signing secret."""


class PagerDuty(Settings):
    routing_key_env: SecretName
    """The variable with an Events API v2 key."""
    url: Url = "https://events.pagerduty.com"
    """In the EU, `https://events.eu.pagerduty.com`."""


class Channel(Settings):
    email: Email | None = None
    slack: Webhook | None = None
    teams: Webhook | None = None
    pagerduty: PagerDuty | None = None
    webhook: SignedWebhook | None = None
    apprise: Webhook | None = None
    domains: tuple[Word, ...] = ()
    """Only what concerns these domains."""
    severity: Severity | None = None
    """The least that it hears of. `high` for PagerDuty."""
    all_tasks: bool = Field(False, strict=True)
    """Also tells of every scan."""

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        kinds = get_args(ChannelKind)
        if sum(bool(getattr(self, kind)) for kind in kinds) != 1:
            raise ValueError(f"give it exactly one of {', '.join(kinds)}.")
        return self

    @property
    def kind(self) -> ChannelKind:
        kinds: tuple[ChannelKind, ...] = get_args(ChannelKind)
        return next(kind for kind in kinds if getattr(self, kind))

    def hears(self, severity: Severity | None) -> bool:
        """Only what is severe wakes anyone, unless the channel asks for more."""
        least = self.severity or ("high" if self.pagerduty else "low")
        return SEVERITIES.index(severity or "medium") <= SEVERITIES.index(least)

    def among(self, domains: Iterable[str]) -> list[str]:
        return [name for name in domains if not self.domains or name in self.domains]


class NotifySettings(Settings):
    channels: dict[Name, Channel] = Field(default_factory=dict)


def _of_known_domains(notify: NotifySettings, info: ValidationInfo) -> NotifySettings:
    known = info.data.get("domains")  # absent if it has a mistake of its own
    for name, channel in notify.channels.items():
        if known and (unknown := [domain for domain in channel.domains if domain not in known]):
            hint = suggest(unknown[0], known) or f" The domains are {', '.join(known)}."
            raise ValueError(f"the channel {name} names {unknown[0]}, which is no domain.{hint}")
    return notify


NOTIFY = Section[Annotated[NotifySettings, AfterValidator(_of_known_domains)]](
    "notify", NotifySettings()
)
