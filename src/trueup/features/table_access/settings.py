"""The `data_access` section of trueup.yml."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from trueup.core.connection_settings import Endpoint
from trueup.core.settings import Section, Settings, Url, Word

_MINUTES = {"m": 1, "h": 60, "d": 24 * 60, "w": 7 * 24 * 60}


def minutes_of(span: str) -> int:
    found = re.fullmatch(r"([1-9][0-9]{0,5})([mhdw])", span)
    minutes = int(found[1]) * _MINUTES[found[2]] if found else 0
    if not 0 < minutes <= 366 * _MINUTES["d"]:
        raise ValueError("must be a duration of up to 366 days, such as 30m, 8h, 7d or 2w.")
    return minutes


def _span(text: str) -> str:
    minutes_of(text)
    return text


Span = Annotated[str, AfterValidator(_span)]
Selectors = Annotated[tuple[Word, ...], Field(min_length=1)]


class Policy(Settings):
    """It binds whoever matches `principals`, or belongs to a role that does."""

    principals: Selectors = ("*",)
    """Patterns of those whom the policy binds, with their members."""
    exempt: tuple[Word, ...] = ()
    """Those whom it does not."""
    no_sensitive: bool = Field(False, strict=True)
    """Forbids sensitive columns."""
    no_domains: tuple[Word, ...] = ()
    """Forbids these domains."""
    separate: tuple[Selectors, ...] = ()
    """Lists of selectors. Nobody may read from two of them."""
    longest: Span | None = None
    """The longest access, such as `14d`."""
    longest_sensitive: Span | None = None
    """The same for sensitive columns."""

    @model_validator(mode="after")
    def _has_a_rule(self) -> Self:
        if len(self.separate) == 1:
            raise ValueError("`separate` needs two lists of selectors or more. Add another.")
        limits = self.longest or self.longest_sensitive
        if not (self.no_sensitive or self.no_domains or self.separate or limits):
            raise ValueError(
                "it forbids nothing. Add no_sensitive, no_domains, separate, longest or "
                "longest_sensitive."
            )
        return self


class UnitySettings(Endpoint):
    url: Url
    """Unity Catalog's address."""
    edition: Literal["databricks", "open_source"] = "databricks"
    """Which Unity Catalog it is."""
    catalog: Word | None = None
    """For relations that dbt names without one."""


class DataAccessSettings(Settings):
    apply: bool = Field(False, strict=True)
    """Whether trueup runs approved grants itself."""
    longest: Span = "90d"
    """The longest access that may be asked for."""
    unity_catalog: UnitySettings | None = None
    policies: dict[Word, Policy] = Field(default_factory=dict)


DATA_ACCESS = Section[DataAccessSettings]("data_access", DataAccessSettings())
