"""Stores a scan's coverage, and reads it for the whole project or for one asset."""

from collections import Counter
from typing import Any

from trueup.catalog.coverage.types import Check, CoverageReport, Guard, Summary, summary_of
from trueup.catalog.lookup import known_graph
from trueup.catalog.monitor_readings import failed_scan
from trueup.store.transaction import Transaction
from trueup.workspace.scan_history import for_target
from trueup.workspace.workspace import Workspace

_KIND = "coverage"
_SHARED: dict[str, type[Check | Guard]] = {"checks": Check, "guards": Guard}


def record_coverage(tx: Transaction, target: str, report: CoverageReport) -> None:
    """Each check and guard is stored once, since many final columns come from the same few."""
    stored = report.model_dump(mode="json", exclude={"columns": {"__all__": set(_SHARED)}})
    for field in _SHARED:
        places: dict[Check | Guard, int] = {}
        for entry, column in zip(stored["columns"], report.columns, strict=True):
            entry[field] = [places.setdefault(one, len(places)) for one in getattr(column, field)]
        stored[field] = [one.model_dump(mode="json") for one in places]
    tx.remember(for_target(_KIND, target), "last", stored)
    tx.remember(for_target(_KIND, target), "at", stored["scanned_at"])


def coverage(workspace: Workspace, asset: str | None, limit: int) -> CoverageReport:
    report = _last(workspace)
    if asset:
        graph = known_graph(workspace)
        found = graph.resolve(asset)
        below = {found.id, *graph.descendants(found.id)} if found.is_table else {*found.parents}
        report = _within(report, below)
    if max(len(report.columns), len(report.blind_spots)) <= limit:
        return report
    columns = tuple(
        column.but(blind_spots=tuple(place for place in column.blind_spots if place < limit))
        for column in report.columns[:limit]
    )
    listed = {column.asset for column in columns}
    note = (
        f"The lists are cut at {limit}, and the summary counts all. Ask for one asset to see more."
    )
    return report.but(
        columns=columns,
        blind_spots=report.blind_spots[:limit],
        exposures={id: readers for id, readers in report.exposures.items() if id in listed},
        notes=(*report.notes, note),
    )


def _last(workspace: Workspace) -> CoverageReport:
    target = workspace.published.target if workspace.detached else workspace.warehouse.identity
    kind, cache = for_target(_KIND, target or ""), workspace.store.cache
    with workspace.store.reading() as tx:
        at = tx.recall_one(kind, "at")
        # Reading a large project's takes half a second, so a server does it once for each scan.
        if at is None or kind not in cache or cache[kind][0] != at:
            cache[kind] = at, _report_of(tx.recall_one(kind, "last"))
        failed = failed_scan(tx)
    report: CoverageReport = cache[kind][1]
    return report.but(last_scan_failed=True, notes=(*failed, *report.notes)) if failed else report


def _report_of(stored: dict[str, Any] | None) -> CoverageReport:
    if stored is None:
        return CoverageReport(
            scanned_at=None,
            summary=Summary(),
            blind_spots=(),
            columns=(),
            exposures={},
            notes=("No scan has recorded what it watches. Run `trueup scan`.",),
        )
    columns = stored["columns"]
    for field, kind in _SHARED.items():
        shared = [kind.model_validate(one) for one in stored.get(field, ())]
        columns = [one | {field: [shared[n] for n in one.get(field, ())]} for one in columns]
    return CoverageReport.model_validate(stored | {"columns": columns})


def _within(report: CoverageReport, tables: set[str]) -> CoverageReport:
    columns = [column for column in report.columns if column.asset in tables]
    reach = Counter(place for column in columns for place in column.blind_spots)
    places = {old: new for new, (old, _) in enumerate(reach.most_common())}
    return report.but(
        summary=summary_of(columns),
        blind_spots=tuple(report.blind_spots[old].but(reaches=reach[old]) for old in places),
        columns=tuple(
            column.but(blind_spots=tuple(sorted(places[old] for old in column.blind_spots)))
            for column in columns
        ),
        exposures={id: readers for id, readers in report.exposures.items() if id in tables},
    )
