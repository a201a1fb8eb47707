"""Loads what earlier scans left, and opens a `Lab` with it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cache, partial
from typing import Any

from trueup.connectors.file_cache import FileCache
from trueup.core.assets import RunResult
from trueup.core.base import utc_now
from trueup.core.errors import InputError
from trueup.core.incidents import CLOSED, OF_ANY_AGE, Incident, IncidentOutline
from trueup.core.plans import Edit, OpenPull, Proposal, WriteFiles
from trueup.core.series import Posted
from trueup.graph.graph import Graph
from trueup.measure.arrival import resting_clock
from trueup.measure.lab import Lab, Options
from trueup.measure.remembered import Remembered
from trueup.workspace.declared_checks import resolved
from trueup.workspace.workspace import Workspace

_REPORTED = ("dbt_test", "dbt_freshness", "run_error", "run_skipped")


@dataclass(frozen=True)
class ScanHistory:
    """What the store holds about one warehouse. Another target has a past of its own."""

    incidents: list[Incident] = field(default_factory=list)  # those that are open or quiet
    proposals: dict[str, list[Proposal]] = field(default_factory=dict)
    assets: dict[str, Any] = field(default_factory=dict)
    commits: dict[str, str] = field(default_factory=dict)
    accepted: dict[str, list[str]] = field(default_factory=dict)
    dismissed: dict[str, str] = field(default_factory=dict)  # ids of those whose fault still shows
    posted: list[Posted] = field(default_factory=list)
    resolved: list[IncidentOutline] = field(default_factory=list)
    # The code changes that were proposed, newest first. Only a commit under suspicion needs them.
    fixes: Callable[[], list[list[Edit]]] = field(default=list, compare=False)

    @property
    def open(self) -> list[Incident]:
        """Those about the data."""
        return [i for i in self.incidents if i.status not in CLOSED and not i.is_about_cost]

    @property
    def quiet(self) -> list[Incident]:
        """Those that an owner closed, and whose fault has shown ever since."""
        ids = set(self.dismissed.values())
        return [i for i in self.incidents if i.status == "dismissed" and i.id in ids]

    @property
    def judged(self) -> dict[str, str]:
        return self.commits | {i.cause.commit: "open" for i in self.open if i.cause.commit}


def edits_of(proposal: Proposal) -> list[Edit]:
    steps = proposal.plan.steps if proposal.plan else ()
    return [
        edit for step in steps if isinstance(step, WriteFiles | OpenPull) for edit in step.edits
    ]


def for_target(kind: str, target: str) -> str:
    return f"{kind}@{target}"


def load_history(workspace: Workspace) -> ScanHistory:
    target = workspace.warehouse.identity
    with workspace.store.transaction() as tx:
        kinds = ("assets", "commits", "accepted", "dismissed")
        kept = {kind: tx.recall(for_target(kind, target)) for kind in kinds}
        quiet = tx.incidents(statuses=["dismissed"], ids=kept["dismissed"].values())
        incidents = [i for i in (*quiet, *tx.incidents(open_only=True)) if i.target == target]
        return ScanHistory(
            incidents,
            tx.proposals_of(incidents),
            posted=tx.metrics(),
            resolved=[i for i in tx.outlines(statuses=["resolved"]) if i.target == target],
            fixes=cache(partial(_fixes, workspace, target)),
            **kept,
        )


def _fixes(workspace: Workspace, target: str) -> list[list[Edit]]:
    with workspace.store.reading() as tx:
        own = {incident.id for incident in tx.outlines() if incident.target == target}
        return [edits_of(p) for p in reversed(tx.code_changes()) if p.incident in own]


def open_lab(
    workspace: Workspace,
    past: ScanHistory,
    as_of: datetime | None = None,
    graph: Graph | None = None,
    keeps: bool = False,
    about: str | None = None,
) -> Lab:
    """One that `keeps` uses the figures of earlier scans, and leaves its own for the next."""
    settings, graph = workspace.settings, graph or workspace.graph
    try:
        assets = {graph.resolve(name).id: own for name, own in settings.assets.items()}
    except InputError as error:
        raise InputError(f"trueup.yml, under `assets`: {error}") from None
    # A rewrite of last year must not make news of every odd day since.
    recent = [i for i in past.open if not any(s.metric in OF_ANY_AGE for s in i.symptoms[:1])]
    options = Options(
        now=as_of or utc_now(),
        zone=settings.timezone,
        history_days=settings.scan.history_days,
        holidays=settings.holidays,
        assets=assets,
        keep_watching=min((day for incident in recent for day in incident.days), default=None),
        stopped=frozenset(
            a for i in past.open if i.cause.kind == "stale_source" for a in i.shows_in
        ),
        memory={asset: Remembered.model_validate(value) for asset, value in past.assets.items()},
        accepted={
            asset: [date.fromisoformat(d) for d in days] for asset, days in past.accepted.items()
        },
        closed_days=closed_days(past),
        results=_results(workspace, past),
        checks=resolved(settings.checks, graph),
        posted=past.posted,
        cache=FileCache(workspace.state / "figures", 1, workspace.secrets) if keeps else None,
        traced=workspace.lineage_cache,
        in_zone=workspace.warehouse_in,
    )
    lab = Lab(graph, workspace.pool, options)
    if as_of is None and (end := resting_clock(lab, about)):
        lab.options = replace(options, now=end, resting=True)
    for feature in workspace.features:
        feature.prepare_lab(workspace, lab, past.open)
    return lab


def closed_days(past: ScanHistory) -> dict[tuple[str, str, str | None], frozenset[date]]:
    """A resolved fault's rows may stay in a source too, once the models cope with them."""
    days: dict[tuple[str, str, str | None], frozenset[date]] = {}
    resolved = (s for i in past.resolved for s in i.symptoms)
    dismissed = (s for incident in past.quiet for s in incident.symptoms)
    for symptom in (*dismissed, *(s for s in resolved if s.metric.endswith(("_rate", "_value")))):
        part = None if symptom.metric == "typical_value" else symptom.subject
        monitor = (symptom.asset, symptom.metric, part or symptom.column)
        days[monitor] = days.get(monitor, frozenset()).union(symptom.days)
    return days


def _results(workspace: Workspace, past: ScanHistory) -> list[RunResult]:
    """dbt's last results, less the failures that a resolved incident has shown."""
    handled: dict[str, datetime] = {}
    for incident in (i for i in past.resolved if i.updated_at):
        for symptom in (s for s in incident.symptoms if s.metric in _REPORTED):
            node = (symptom.subject if symptom.metric == "dbt_test" else symptom.asset) or ""
            if at := symptom.reported_at or incident.updated_at:
                handled[node] = max(at, handled.get(node, at))
    return [
        result
        for result in workspace.artifacts.results()
        if result.command not in ("compile", "generate", "show")
        and (result.node not in handled or result.at > handled[result.node])
    ]
