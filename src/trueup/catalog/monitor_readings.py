"""Stores what the last scan could and could not judge about each table."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Literal

from trueup.catalog.coverage.tables import table_coverage
from trueup.catalog.coverage.types import TableCoverage
from trueup.core.base import Frozen, utc_now
from trueup.detect.observe import Observation
from trueup.detect.volume import is_counted
from trueup.measure.dated import with_time
from trueup.measure.failures import MEASURE_ERRORS, describe_error
from trueup.measure.lab import ASSETS_IN_MEMORY, Lab
from trueup.store.transaction import Transaction
from trueup.workspace.scan_history import for_target
from trueup.workspace.workspace import Workspace


class Reading(Frozen):
    at: datetime
    unreadable: str | None = None
    rows: int = 0
    columns: tuple[str, ...] = ()
    history: Literal["days", "scans"] | None = None  # what it was compared with
    probed: bool = True  # False for a model whose SQL is missing or not understood
    timed: bool = False  # whether a late load would have been seen
    tests: dict[str, str] = {}  # dbt's last word on each
    unwell: tuple[date, ...] = ()  # the days with a symptom, which its figures leave out
    judged: int = 0  # the columns that a monitor judged, here or where they come from
    coverage: TableCoverage | None = None  # the scan follows it along the lineage, and stores that


def take_readings(lab: Lab, seen: Observation, known: dict[str, Reading]) -> dict[str, Reading]:
    """Everything here was measured by the scan already, so it costs no query.

    `known` is what other workers have read.
    """
    now = utc_now()
    statuses = {result.node: result.status for result in lab.options.results}
    found = {id: Reading(at=now, unreadable=why) for id, why in seen.unreadable.items()}
    found = {id: known[id] for id in known.keys() & seen.memory.keys()} | found
    unwell: dict[str, set[date]] = {}
    for symptom in seen.symptoms:
        unwell.setdefault(symptom.asset, set()).update(symptom.days)
    for count, id in enumerate(seen.memory.keys() - found.keys(), 1):
        if count % ASSETS_IN_MEMORY == 0:
            lab.lighten()
        try:
            found[id] = _reading(lab, seen, id, unwell.get(id, set()), statuses, now)
        except MEASURE_ERRORS as error:
            found[id] = Reading(at=now, unreadable=describe_error(error))
    return found


def _reading(
    lab: Lab,
    seen: Observation,
    id: str,
    unwell: set[date],
    statuses: Mapping[str, str],
    at: datetime,
) -> Reading:
    coverage, table = table_coverage(lab, id, unwell), with_time(lab, id)
    dated = is_counted(lab, table)
    history: Literal["days", "scans"] | None = None
    if lab.is_root(id) and not coverage.columns:
        history = None  # it is empty or nothing reads it, so its rows were not judged
    elif dated and (table.follows or id) not in seen.young:
        history = "days"
    elif not dated and lab.remembered(id).rows is not None:
        history = "scans"
    declared = bool(lab.graph[id].fresh_within and (table.last_load or table.last))
    return Reading(
        at=at,
        rows=table.rows,
        columns=tuple(table.kinds),
        history=history,
        probed=lab.is_root(id) or lab.lineage[id].qualify is not None,
        timed=(history == "days" or declared) and not lab.options.resting,
        tests={t.id: statuses[t.id] for t in lab.graph.tests_of(id) if t.id in statuses},
        unwell=tuple(sorted(unwell)),
        coverage=coverage,
    )


def record_readings(tx: Transaction, target: str, readings: dict[str, Reading]) -> None:
    dumped = {
        id: one.model_dump(mode="json", exclude_defaults=True, exclude={"coverage"})
        for id, one in readings.items()
    }
    tx.remember(for_target("readings", target), "last", dumped)
    tx.remember(for_target("readings", target), "at", utc_now().isoformat())


def failed_scan(tx: Transaction) -> tuple[str, ...]:
    """A note if the last scan failed, since what the store holds then looks better than it is."""
    return tuple(
        f"The last scan, {task.id}, failed, so this may be out of date. {task.outcome}"
        for task in tx.tasks("succeeded", "failed", subject="", last=1)
        if task.status == "failed"
    )


def last_readings(workspace: Workspace, target: str) -> dict[str, Reading]:
    kind, cache = for_target("readings", target), workspace.store.cache
    with workspace.store.reading() as tx:
        at = tx.recall_one(kind, "at")
        if kind not in cache or cache[kind][0] != at:
            stored = tx.recall_one(kind, "last") or {}
            cache[kind] = at, {id: Reading.model_validate(one) for id, one in stored.items()}
    readings: dict[str, Reading] = cache[kind][1]
    return readings
