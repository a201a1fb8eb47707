"""Hightouch: what each sync sends, when it next runs, and its runs."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from trueup.connectors.answers import distinct, moment, table
from trueup.connectors.http import Api, each, identity, segment
from trueup.connectors.orchestrators import next_by_clock, next_by_cron, next_by_interval
from trueup.connectors.table_names import UNREAD_SQL, platform_of, qualified, split_name, tables_in
from trueup.core.base import utc_now
from trueup.core.connection_settings import ConnectionSettings
from trueup.core.errors import InputError
from trueup.core.external_systems import Access, Dataset, Hop, JobRun, RunState

PAGE = 100
_LONG_RUN = timedelta(days=1)  # runs can be asked for only by their start
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_STATES: dict[str, RunState] = {
    "success": "succeeded",
    "warning": "succeeded",  # with some rows rejected
    "failed": "failed",
    "cancelled": "cancelled",
    "interrupted": "cancelled",
    "aborted": "cancelled",
    "queued": "queued",
    "pending": "queued",
}
_UNDER_WAY = ("pending", "queued", "querying", "processing", "reporting")

ById = dict[str, Any]


class Hightouch:
    def __init__(self, name: str, settings: ConnectionSettings) -> None:
        self._api = Api(name, settings, "https://api.hightouch.com")

    def close(self) -> None:
        self._api.close()

    def check(self) -> Access:
        lacks = [
            f"It sees no {kind}. Use a key of the right workspace, whose maker can view them."
            for kind in ("syncs", "models", "sources", "destinations")
            if not list(islice(self._list(kind), 1))
        ]
        return Access(version="Hightouch API v1", lacks=tuple(lacks))

    def hops(self) -> Iterator[Hop]:
        known = [
            {identity(one): one for one in self._list(kind)}
            for kind in ("models", "sources", "destinations")
        ]
        yield from each(self._api.name, self._list("syncs"), lambda sync: self._hop(sync, *known))

    def activity(self, since: datetime) -> Iterator[JobRun]:
        yield from each(self._api.name, self._list("syncs"), lambda sync: self._runs(sync, since))

    def _list(self, path: str, **params: str) -> Iterator[Any]:
        if not self._api.settings.token_env:
            raise InputError(f"The connection {self._api.name} needs an API key. Set `token_env`.")
        self._api.authorize()

        def fetch(offset: int | None) -> tuple[list[Any], int | None]:
            at = offset or 0
            page = self._api.get(f"/api/v1/{path}", offset=at, limit=PAGE, orderBy="id", **params)
            items = page["data"]
            # Not every list promises `hasMore`.
            return items, at + len(items) if page.get("hasMore", len(items) >= PAGE) else None

        return self._api.pages(fetch, identity)

    def _hop(self, sync: Any, models: ById, sources: ById, destinations: ById) -> Iterator[Hop]:
        model = models.get(str(sync.get("modelId"))) or {}
        destination = destinations.get(str(sync.get("destinationId"))) or {}
        reads, note = _reads(model, models, sources)
        notes = [f"Sends {model.get('name', 'rows')} to {destination.get('name', 'a tool')}.", note]
        schedule, next_run = (sync.get("schedule") or {}).get("schedule") or {}, None
        if schedule.get("expressions") and not self._api.settings.timezone:
            notes.append("Its times are taken for UTC, as the connection has no `timezone`.")
        try:
            if not sync.get("disabled"):
                next_run = self._next_run(schedule, moment(sync.get("lastRunAt")))
        except (LookupError, TypeError, ValueError):
            notes.append("Its schedule could not be read.")
        owners = (sync.get("tags") or {}).get("owner") or (model.get("tags") or {}).get("owner")
        yield Hop(
            name=_name(sync),
            kind="sync",
            reads=reads,
            owners=distinct(filter(None, map(str.strip, (owners or "").split(",")))),
            description=" ".join(filter(None, notes)),
            next_run=next_run,
            paused=bool(sync.get("disabled")),
        )

    def _next_run(self, schedule: Any, last: datetime | None) -> datetime | None:
        """None for one that a person, a sequence, dbt Cloud or Fivetran starts."""
        now = utc_now()
        if interval := schedule.get("interval"):
            every = timedelta(**{f"{interval['unit']}s": interval["quantity"]})
            return next_by_interval(last, every, now)
        if line := schedule.get("expression"):
            return next_by_cron(line, now)
        zone = ZoneInfo(self._api.settings.timezone or "UTC")
        times = (
            next_by_clock(
                _clock(one["time"]),
                zone,
                now,
                [number for number, day in enumerate(_DAYS) if one["days"].get(day)],
            )
            for one in schedule.get("expressions") or ()
        )
        return min(filter(None, times), default=None)

    def _runs(self, sync: Any, since: datetime) -> Iterator[JobRun]:
        last, after = moment(sync.get("lastRunAt")), since - _LONG_RUN
        if sync.get("status") in _UNDER_WAY:
            after = min(after, last - _LONG_RUN) if last else after
        elif not last or last < after:
            return
        for run in self._list(f"syncs/{segment(sync['id'])}/runs", after=after.isoformat()):
            ended = moment(run.get("finishedAt"))
            if not ended or ended > since:
                rejected = sum(filter(None, (run.get("failedRows") or {}).values()))
                why = [self._api.safe(run.get("error") or "")]
                why += [f"{rejected:,.0f} rows were rejected."] if rejected else []
                yield JobRun(
                    hop=_name(sync),
                    id=str(run["id"]),
                    state=_STATES.get(run.get("status"), "cancelled" if ended else "running"),
                    started=moment(run.get("startedAt")),
                    ended=ended,
                    detail=" ".join(why).strip(),
                )


def _name(sync: Any) -> str:
    return str(sync.get("slug") or sync["id"])


def _clock(text: str) -> time:
    """The spec leaves its form open: a time of day or a timestamp, with or without an offset."""
    clock = text.rpartition("T")[2]
    return time.fromisoformat(f"0{clock}" if clock[1:2] == ":" else clock)


def _reads(model: Any, models: ById, sources: ById) -> tuple[tuple[Dataset | str, ...], str]:
    """With a sentence on what could not be found out."""
    for _ in range(10):  # an audience filters a parent model
        if visual := model.get("visual"):
            model = models.get(str(visual.get("parentId"))) or {}
    platform = platform_of((sources.get(str(model.get("sourceId"))) or {}).get("type"))
    if dbt := model.get("dbt") or model.get("dbt_cloud"):
        # The table serves where the model is of another dbt project, and a source in this one.
        at = [dbt.get(part) for part in ("database", "schema", "name")]
        built = qualified(platform, *at) if all(at[1:]) else None
        return tuple(filter(None, (dbt.get("dbtUniqueId"), built))), ""
    if name := (model.get("table") or {}).get("name"):
        parts = split_name(name.replace("`", ""))  # BigQuery quotes a whole name at once
        return (table(platform, *parts),), ""
    if sql := (model.get("raw") or {}).get("sql"):
        found = tables_in(sql, platform)
        return found or (), UNREAD_SQL if found is None else ""
    return (), "Its model is hidden, or names no table."
