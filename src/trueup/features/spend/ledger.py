"""The days that have been read, kept in the store as sums by asset."""

from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from trueup.connectors.warehouses.metered import TAG
from trueup.core.base import digest
from trueup.core.errors import InputError, QueryError, UnavailableError
from trueup.core.interfaces import Warehouse
from trueup.features.spend.attribution import Attributor, booked
from trueup.features.spend.history.base import History
from trueup.features.spend.history.polled import RuntimeQueries, StatStatements
from trueup.features.spend.history.retained import AccountUsage, Jobs
from trueup.features.spend.settings import SPEND, SpendSettings
from trueup.features.spend.types import KEPT_DAYS, Cursor, Day, Usage
from trueup.workspace.scan_history import for_target
from trueup.workspace.workspace import Workspace


@dataclass(frozen=True)
class Ledger:
    days: dict[date, Day]
    cursor: Cursor
    notes: tuple[str, ...]


def settings_of(workspace: Workspace) -> SpendSettings:
    return SPEND.of(workspace.config) or SpendSettings()


ENGINES = ("snowflake", "bigquery", "postgres", "trino")  # those with a history to read


def open_history(workspace: Workspace, warehouse: Warehouse) -> History:
    given = warehouse, settings_of(workspace), workspace.config.timezone
    match warehouse.dialect:
        case "postgres":
            return StatStatements(*given)
        case "trino":
            return RuntimeQueries(*given)
        case "snowflake":
            return AccountUsage(*given)
        case "bigquery":
            return Jobs(*given, _location(workspace))
    raise InputError(
        f"trueup reads no query history on {warehouse.dialect}. Choose a target on Snowflake, "
        "BigQuery, PostgreSQL or Trino."
    )


def _location(workspace: Workspace) -> str:
    from trueup.connectors.warehouses.bigquery import (
        jobs as bigquery_jobs,  # its client is an extra
    )

    with closing(bigquery_jobs.Jobs(workspace.project.profile, TAG)) as jobs:
        if found := jobs.location():
            return found
        # Where every model has a schema of its own, the target's dataset is never made.
        relations = (a.relation for a in workspace.graph.assets.values() if a.kind == "model")
        for near in {(r.database, r.namespace): r for r in relations if r}.values():
            if found := jobs.location(near):
                return found
    raise InputError(
        "None of the project's datasets exists, so BigQuery's location is not known. Set the "
        "target's `location` in profiles.yml."
    )


def read_usage(history: History, cursor: Cursor | None, now: datetime) -> Usage:
    try:
        return history.read(cursor, now)
    except QueryError as error:
        reason = str(error).rstrip(".")
        raise UnavailableError(f"Cannot read {history.source}: {reason}. {history.needs}") from None


def bring_up_to_date(workspace: Workspace, history: History, now: datetime) -> Ledger:
    """The caller holds the lock `spend`, or two readings would add the same difference."""
    settings, target = history.settings, history.warehouse.identity
    days_at, cursor_at = for_target("spend days", target), for_target("spend cursor", target)
    # Days that were counted in another unit, or for other warehouses, cannot be added to.
    terms = digest([history.unit.counted_in, sorted(settings.warehouses)])
    with workspace.store.reading() as tx:
        stored, last = tx.recall(days_at), tx.recall_one(cursor_at, "last")
    cursor = Cursor.model_validate(last["cursor"]) if last and last["terms"] == terms else None
    known = {date.fromisoformat(d): Day.model_validate(v) for d, v in stored.items() if cursor}
    usage = read_usage(history, cursor, now)
    fresh = booked(known, usage, Attributor(workspace.graph, settings.targets))
    oldest = history.day_of(now) - timedelta(days=KEPT_DAYS)
    days = {day: one for day, one in (known | fresh).items() if day >= oldest}
    with workspace.store.transaction() as tx:
        for key in stored.keys() - {day.isoformat() for day in days}:
            tx.forget(days_at, key)
        for day in fresh.keys() & days.keys():
            tx.remember(days_at, day.isoformat(), days[day].model_dump(mode="json"))
        last = {"terms": terms, "cursor": usage.cursor.model_dump(mode="json")}
        tx.remember(cursor_at, "last", last)
    return Ledger(days, usage.cursor, usage.notes)
