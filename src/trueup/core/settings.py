"""The sections of trueup.yml on domains, assets and scans, and the base of all sections."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Generic, Literal, TypeVar, cast, get_args
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StringConstraints

from trueup.core.base import Frozen
from trueup.core.errors import suggest
from trueup.core.freezes import Freeze
from trueup.core.incidents import CauseKind

_zones = cache(available_timezones)


def _time_zone(name: str) -> str:
    if name != "UTC" and name not in _zones():
        hint = suggest(name, _zones()) or " Use a name such as Europe/Paris."
        raise ValueError(f"{name} is not a time zone.{hint}")
    return name


def is_address(text: str) -> bool:
    user, _, host = text.partition("@")
    odd = any(c.isspace() or c in ",;<>" or not c.isprintable() for c in text)
    return bool(user and host) and "@" not in host and not odd


def _address(text: str) -> str:
    if not is_address(text):
        raise ValueError(f"{text!r} is not one e-mail address. Write [a@example.com, ...].")
    return text


def _url(text: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~%-]*)?", text):
        raise ValueError("must be an address such as https://example.com, with no login or query.")
    return text


Url = Annotated[str, AfterValidator(_url)]
TimeZone = Annotated[str, AfterValidator(_time_zone)]
Address = Annotated[str, AfterValidator(_address)]
Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Seconds = Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)]
Hours = Annotated[float, Field(strict=True, gt=0, le=24 * 365)]


class Settings(Frozen):
    model_config = ConfigDict(extra="forbid")


def _fix_class(name: str) -> str:
    causes = get_args(CauseKind)
    reruns = ["rerun", *(f"rerun:{cause}" for cause in causes)]
    # The classes of code changes are known too. Listing one is no typo, but it has no effect.
    if name not in (*reruns, *causes, "check_update"):
        hint = suggest(name, reruns) or " Write rerun, or one cause's, such as rerun:early_run."
        raise ValueError(f"{name} is not a fix class.{hint}")
    return name


def _cron(text: object) -> object:
    from croniter import croniter

    if text in (None, False, "off"):
        return None
    if not isinstance(text, str) or not croniter.is_valid(text, second_at_beginning=True):
        raise ValueError('must be a cron line in quotes, such as "0 * * * *", or off.')
    try:
        croniter(text, second_at_beginning=True).get_next()
    except ValueError:
        raise ValueError(f"{text} never comes round. Check its day and month.") from None
    return text


class Domain(Settings):
    select: tuple[Word, ...] = Field(("*",), min_length=1)
    """dbt-style selectors for the domain's assets."""
    owners: tuple[Address, ...] = Field(min_length=1)
    """The addresses of those who decide."""
    escalate_to: tuple[Address, ...] = ()
    """Who else hears of escalations."""
    level: int = Field(2, strict=True, ge=0, le=4)
    """0 manual, 1 observe, 2 propose, 3 act reversibly, 4 autonomous."""
    autonomous: tuple[Annotated[Word, AfterValidator(_fix_class)], ...] = ()
    """The fix classes that levels 3 and 4 run unasked."""
    max_attempts: int = Field(1, strict=True, ge=1, le=100)
    """Reruns of one incident before an owner must be asked."""
    max_runs_per_day: int = Field(3, strict=True, ge=1, le=100)
    """Unasked runs in any 24 hours."""
    freezes: tuple[Freeze, ...] = ()
    escalate_after_hours: Hours = 2
    """When an unanswered request is escalated."""
    expire_after_hours: Hours = 24
    """When it expires."""

    def is_owned_by(self, person: str) -> bool:
        return person.casefold() in (owner.casefold() for owner in self.owners)


class OidcSettings(Settings):
    issuer: Url
    """Exactly as the OpenID Connect provider writes it."""
    client_id: Word
    """The client registered there."""


class AccessSettings(Settings):
    """Who may sign in besides the domains' people. An entry is an address or `*@example.com`."""

    admins: tuple[Address, ...] = ()
    """Who may sign in as an admin. `*@example.com` is a whole domain."""
    viewers: tuple[Address, ...] = ()
    """Who may sign in to look."""
    oidc: OidcSettings | None = None


def _limit(given: object) -> object:
    if given is False or given == "off":
        return False
    if given is None or (type(given) in (int, float) and 0 < cast(float, given) <= 1e9):
        return given
    raise ValueError("must be a number above 0, or off.")


Limit = Annotated[Literal[False] | float | None, BeforeValidator(_limit)]  # None: the engine's
Price = Annotated[float | None, Field(strict=True, ge=0, le=1e9)]
_BILLED: dict[str, dict[str, float]] = {
    "bigquery": {"daily_gigabytes": 500, "dollars_per_tib": 6.25},
    "snowflake": {"daily_minutes": 60},
    "databricks": {"daily_minutes": 60},
}


class ScanSettings(Settings):
    history_days: int = Field(180, strict=True, ge=1, le=36500)
    """How far back baselines look."""
    query_timeout: Seconds = 120
    """Seconds for one query."""
    budget: Seconds = 900
    """Seconds for all of a scan's queries."""
    max_gigabytes: float | None = Field(None, strict=True, gt=0, le=1e9)
    """What one scan may read, where the engine can tell."""
    daily_gigabytes: Limit = None
    """What a day's scans may read, or `off`. 500 on BigQuery."""
    daily_minutes: Limit = None
    """A day's query time, or `off`. 60 on Snowflake and Databricks."""
    dollars_per_tib: Price = None
    """The price of bytes read. 6.25 on BigQuery."""
    dollars_per_hour: Price = None
    """The price of query time."""
    compile_role: Word | None = None
    """A role that cannot write, for dbt to compile as."""
    schedule: Annotated[str | None, BeforeValidator(_cron)] = "0 * * * *"
    """When a worker scans: a cron line, or `off`."""

    def on(self, dialect: str) -> "ScanSettings":
        """With the defaults of an engine that bills."""
        defaults = _BILLED.get(dialect, {}).items()
        return self.but(**{name: value for name, value in defaults if getattr(self, name) is None})

    def dollars(self, scanned: float | None, seconds: float | None) -> float | None:
        """None unless one of the two is known, and has a price."""
        priced = ((scanned, self.dollars_per_tib, 2**40), (seconds, self.dollars_per_hour, 3600))
        costs = [n * price / unit for n, price, unit in priced if not (n is None or price is None)]
        return round(sum(costs), 6) if costs else None


class AssetSettings(Settings):
    """Overrides for what trueup would otherwise infer about one asset."""

    event_time: Word | None = None
    """The column that says when a row happened."""
    loaded_at: Word | None = None
    """The column that says when it arrived."""
    timezone: TimeZone | None = None
    """The asset's own zone."""
    delay_hours: float | None = Field(None, ge=0, le=24 * 31)
    """How long after a day its rows may still arrive."""
    open_days: int = Field(0, ge=0, le=36_500)
    """For how long a source's rows may still change."""
    keeps_days: int | None = Field(None, ge=1, le=36_500)
    """The age at which a source deletes rows on purpose."""
    key: tuple[Word, ...] = ()
    """The columns that identify a row."""
    direction: Literal["both", "down", "up"] = "both"
    """Which moves count."""
    sensitive: tuple[Word, ...] = ()
    """Columns whose values are never shown or stored."""
    current_values: tuple[Word, ...] = ()
    """Columns in which a repair may give missing rows today's value."""
    ignore: bool = Field(False, strict=True)
    """Leaves the asset out of scans."""


def _shaped(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(advice)  # without the text, which may be a secret in the wrong place
        return text

    return AfterValidator(check)


Variable = Annotated[
    str,
    _shaped(
        r"[A-Z_][A-Z0-9_]*",
        "must be the name of an environment variable, in capitals. Put the secret in that.",
    ),
]
Name = Annotated[str, _shaped(r"\w[\w.-]{0,39}", "name it with up to 40 letters, digits, - or _.")]


T = TypeVar("T")


@dataclass
class Section(Generic[T]):
    """A top-level key of trueup.yml that a feature owns.

    It stands in the feature's `settings.py`, named as its key in capitals.
    """

    key: str
    default: T

    @property
    def kind(self) -> Any:
        return get_args(vars(self)["__orig_class__"])[0]

    def of(self, config: Settings) -> T:
        return getattr(config, self.key, self.default)
