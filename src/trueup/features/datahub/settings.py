"""The `datahub` section of trueup.yml."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Literal, Self
from urllib.parse import quote

from pydantic import model_validator

from trueup.core.connection_settings import Endpoint, SecretName
from trueup.core.settings import Seconds, Section, Settings, Url, Word
from trueup.features.datahub.types import Assertion, Writable
from trueup.features.datahub.urns import parse_urn

_PAGES = {
    "dataJob": "tasks",
    "dataFlow": "pipelines",
    "mlModel": "mlModels",
    "mlFeature": "features",
    "mlFeatureTable": "featureTables",
    "mlPrimaryKey": "mlPrimaryKeys",
}
Topic = Literal[
    "PlatformEvent_v1", "MetadataChangeLog_Versioned_v1", "MetadataChangeLog_Timeseries_v1"
]


class DataHubScope(Settings):
    """The entities that belong to the project. Each list that is given must match."""

    platforms: tuple[Word, ...] = ()
    """Only these platforms."""
    environments: tuple[Word, ...] = ()
    """Only these environments."""
    domains: tuple[Word, ...] = ()
    """Only these domains."""
    urns: tuple[Word, ...] = ()
    """Only URNs that fit these patterns."""

    def holds(self, urn: str, domains: Iterable[str] | None) -> bool:
        """The one test of scope. `domains` is `Entity.within`; None asks by the URN alone.

        A column goes by its dataset, and a dashboard, which has no environment, is in every one.
        """
        if not (found := parse_urn(urn)):
            return False
        found = found.dataset or found

        def listed(wanted: Iterable[str], *given: str) -> bool:
            return not wanted or bool({*map(str.casefold, wanted)} & {*map(str.casefold, given)})

        return (
            listed(self.platforms, found.platform)
            and (not found.environment or listed(self.environments, found.environment))
            and (domains is None or listed(self.domains, *domains))
            and (not self.urns or any(fnmatchcase(found.text, one) for one in self.urns))
        )


class DataHubSettings(Endpoint):
    web_url: Url | None = None
    """Where people reach DataHub, for links."""
    scope: DataHubScope = DataHubScope()
    events: Literal["poll", "actions", "off"] = "off"
    """How its events arrive."""
    topics: tuple[Topic, ...] = ("PlatformEvent_v1", "MetadataChangeLog_Versioned_v1")
    """The topics to poll."""
    poll_every: Seconds = 60
    """Seconds between polls."""
    webhook_secret_env: SecretName | None = None
    """The variable with the Actions plug-in's secret."""
    writes: tuple[Writable, ...] = ()
    """What may be proposed as a write."""
    relay_secret_env: SecretName | None = None
    """The variable with a relay's secret, in place of `url`."""

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if not (self.url or self.relay_secret_env):
            raise ValueError("needs the `url` of DataHub's API, or `relay_secret_env`. Add one.")
        if self.relay_secret_env and (self.url or self.token_env or self.password_env):
            raise ValueError("the relay holds DataHub's address and token. Remove them here.")
        return self

    def link(self, urn: str, tab: str = "") -> str | None:
        """An entity's page. DataHub's front end serves the API under /api/gms."""
        front, proxied, _ = (self.url or "").partition("/api/gms")
        base, found = self.web_url or (front if proxied else None), parse_urn(urn)
        if not (base and found):
            return None
        page = _PAGES.get(found.type, found.type)
        return f"{base.rstrip('/')}/{page}/{quote(urn, safe=':')}{tab}"

    def assertion_link(self, assertion: Assertion) -> str | None:
        query = f"?assertion_urn={quote(assertion.urn, safe=':')}"
        return self.link(assertion.dataset, f"/Quality/List{query}")


DATAHUB = Section[DataHubSettings | None]("datahub", None)
