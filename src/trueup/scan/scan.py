"""Runs a scan: measure, detect, diagnose, repair, record."""

from datetime import datetime
from typing import NamedTuple

from trueup.approve import backups
from trueup.approve.deadlines import enforce_deadlines
from trueup.approve.incidents import IncidentView, view
from trueup.catalog.coverage.report import record_coverage
from trueup.catalog.coverage.tracing import Tracing
from trueup.catalog.coverage.types import Summary
from trueup.catalog.health import record_scan
from trueup.catalog.monitor_readings import record_readings, take_readings
from trueup.catalog.table_stats import keep_measured
from trueup.connectors.warehouses.metered import limit_in
from trueup.connectors.warehouses.registry import adapter
from trueup.core.base import Frozen, Progress, quiet, utc_now
from trueup.core.errors import DailyLimitError
from trueup.core.incidents import Incident
from trueup.core.why import ASKED
from trueup.detect.observe import Observation, observe
from trueup.diagnose.investigate import investigate
from trueup.diagnose.jobs import lined_up
from trueup.measure.findings import Finding, Update
from trueup.measure.reach import reaching_exposures
from trueup.measure.wording import listed
from trueup.scan.daily_limit import EVERYTHING, left_out, limit_notes, unless_cut_short
from trueup.scan.declared_checks import undecided
from trueup.scan.dismissals import Dismissals
from trueup.scan.matching import track
from trueup.scan.notes import SetAside, scan_notes, set_aside
from trueup.scan.openlineage import forget_silent
from trueup.scan.parallel import ParallelMeasuring
from trueup.scan.poll import poll
from trueup.scan.record import ACTOR, remember_healthy, save_update
from trueup.scan.tracking import Tracker
from trueup.scan.unchanged import Unchanged
from trueup.scan.usage import Ledger, Used
from trueup.store.transaction import Transaction
from trueup.workspace.feature import features_in_use
from trueup.workspace.project_code import ProjectCode
from trueup.workspace.published_catalog import publish
from trueup.workspace.scan_history import for_target, load_history, open_lab
from trueup.workspace.workspace import Workspace


class ScanReport(Frozen):
    target: str  # dbt's name for it, and which database that is
    as_of: datetime
    incidents: tuple[IncidentView, ...]  # the open ones
    resolved: tuple[str, ...]
    unreadable: dict[str, str]
    over_daily_limit: tuple[str, ...] = ()  # of those, which the limit for a day left out
    notes: tuple[str, ...]
    unread_results: tuple[str, ...] = ()  # those notes that say dbt's results are missing
    set_aside: tuple[SetAside, ...] = ()
    assets: int
    measured: int = 0  # of those, which were judged in full
    unchanged: int = 0  # of those, which were not measured again
    queries: int
    usage: Used = Used()
    coverage: Summary
    task: str | None = None

    @property
    def exit_status(self) -> int:
        return 1 if self.incidents else 3 if self.unreadable else 0

    @property
    def failure(self) -> str | None:
        """Why it left the warehouse unwatched. What one table alone suffers from is no failure."""
        for why in self.unreadable.values():
            if limit_in(why) not in (None, "query_timeout"):
                return why
        if self.unreadable and not self.measured:
            asset, why = next(iter(self.unreadable.items()))
            return f"Nothing could be measured. {asset}: {why}"
        return None


def scan(
    workspace: Workspace,
    as_of: datetime | None = None,
    progress: Progress = quiet,
    rehearse: bool = True,
    publishes: bool = False,
) -> ScanReport:
    """Without `rehearse`, a fault is explained and no fix is worked out for it.

    With `publishes`, the catalog and the tables' figures are stored for the pages.
    """
    _ = workspace.config
    enforce_deadlines(workspace)
    if workspace.config.connections:
        progress(f"Asking {listed(workspace.config.connections)}")
        poll(workspace)
    profile = workspace.project.profile
    aside = adapter(profile).out_of_the_way(profile, workspace.state / "warehouse")
    with workspace.lock(), aside as notes, Ledger(workspace, is_a_scan=True) as ledger:
        try:
            run = _Scan(workspace, as_of, ledger.settling(progress))
            seen = run.measure_and_detect()
            findings = run.diagnose(seen)
            outcome = run.repair(findings, rehearse)
            saved = run.record(seen, findings, outcome, publishes)
            report = run.report(seen, findings, outcome, saved)
        except DailyLimitError as error:
            report = _unmeasured(workspace, as_of, str(error))
        used, left = ledger.used(), tuple(left_out(report.unreadable))
        notes = (*notes, *limit_notes(ledger, left), *report.notes)
        return report.but(notes=notes, usage=used, over_daily_limit=left)


def _unmeasured(workspace: Workspace, as_of: datetime | None, why: str) -> ScanReport:
    """Where the day's limit ended the scan before it could record anything."""
    with workspace.store.reading() as tx:
        incidents = [view(tx, incident) for incident in _open(workspace, tx)]
    return ScanReport(
        target=_target(workspace),
        as_of=as_of or utc_now(),
        incidents=tuple(incidents),
        resolved=(),
        unreadable={EVERYTHING: why},
        notes=(),
        assets=0,
        queries=workspace.warehouse.queries,
        coverage=Summary(),
    )


def _target(workspace: Workspace) -> str:
    return f"{workspace.project.profile.target} ({workspace.warehouse.identity})"


def _open(workspace: Workspace, tx: Transaction) -> list[Incident]:
    target = workspace.warehouse.identity
    return [incident for incident in tx.incidents(open_only=True) if incident.target == target]


class _Outcome(NamedTuple):
    updates: list[Update]
    fixes: list[str]  # the commits that are known to be fixes
    still_showing: set[str]  # the ids of the closed incidents whose fault is still there
    unread: tuple[str, ...]  # a sentence for each connection that was not read in full
    set_aside: list[SetAside]  # of faults that raise no incident


class _Scan:
    """The stages of one scan. The caller holds the warehouse's lock."""

    def __init__(self, workspace: Workspace, as_of: datetime | None, progress: Progress) -> None:
        self.workspace, self.progress = workspace, progress
        self.past = past = load_history(workspace)
        workspace.warehouse.rows("select 1")  # a warehouse that is down fails here, not inside dbt
        progress("Compiling the project")
        errors = workspace.compiled.errors
        self.unreadable = {id: f"it does not compile: {errors[id]}" for id in errors}
        missing = [
            why for one in workspace.features for why in one.before_scan(workspace, progress)
        ]
        progress("Reading the tables' metadata")
        self.lab = lab = open_lab(workspace, past, as_of, keeps=True)
        self.code = ProjectCode(workspace, lab.options.now, past.judged, past.fixes)
        self.sharing = ParallelMeasuring(workspace, lab, progress)
        with workspace.store.reading() as tx:
            features = features_in_use(workspace.config, tx, lab.graph)
        self.parts = [feature.join_scan(workspace, lab) for feature in features]
        for part in self.parts:
            part.prepare(past.open, missing)
        self.missing = (*missing, *(why for part in self.parts for why in part.missing))
        self.unchanged = Unchanged(lab, past.assets)
        self.coverage = Summary()
        self.experiments = {k: v for part in self.parts for k, v in part.experiments.items()}

    def measure_and_detect(self) -> Observation:
        self.progress(f"Measuring {len(self.lab.catalog)} tables and views")
        more = [monitor for part in self.parts for monitor in part.monitors]

        def measure(assets: list[str]) -> dict[str, Observation]:
            known = self.unchanged.among(assets)
            # Where a limit binds, what people use is measured first.
            used = reaching_exposures(self.lab)
            rest = sorted((id for id in assets if id not in known), key=lambda id: id not in used)
            return known | self.sharing.measure(rest)

        return observe(self.lab, measure, more)

    def diagnose(self, seen: Observation) -> list[Finding]:
        self.progress("Looking for causes")
        asked = (s for incident in self.past.open for s in incident.symptoms if s.metric == ASKED)
        symptoms = [*seen.symptoms, *(s for s in asked if s.asset in self.lab.graph)]
        diagnosis = investigate(self.lab, self.code, symptoms, more=self.experiments)
        seen.unreadable |= diagnosis.unfinished
        seen.memory = {a: m for a, m in seen.memory.items() if a not in diagnosis.unfinished}
        broken = (one for one in undecided(self.lab).values() if one.status == "error")
        checks = {f"the check {outcome.name}": outcome.detail for outcome in broken}
        self.unreadable = seen.unreadable | self.unreadable | checks
        return diagnosis.findings

    def repair(self, findings: list[Finding], rehearse: bool) -> _Outcome:
        """Matches the findings to incidents, and drafts and rehearses a fix for each."""
        tracker = Tracker(self.workspace, self.lab, self.code, self.past, rehearse)
        harmful = [f for f in findings if not (f.harmless or tracker.is_mended(f))]
        dismissals = Dismissals(self.lab, self.code, self.past.quiet, self.experiments)
        faults = [lined_up(self.lab, tracker.around, f) for f in dismissals.uncovered(harmful)]
        updates, gone = track(tracker, faults, self.unreadable, self.progress)
        updates = unless_cut_short(updates, self.unreadable)
        for update in updates:
            for part in self.parts:
                part.annotate(update)
            missing = (*update.incident.missing_evidence, *self.missing)
            update.incident = update.incident.but(missing_evidence=missing)
        fixes = list(tracker.fixes(findings, gone))
        raised = {s.monitor for update in updates for s in update.incident.symptoms}

        def why_not(finding: Finding) -> str:
            if not any(one is finding for one in harmful):
                return "its fix is in place"
            if all(fault.cause.key != finding.cause.key for fault in faults):
                return "an owner has closed it"
            return "an earlier incident covers it, or its domain is at level 0"

        passed = [
            SetAside(symptom=symptom, reason=f"{finding.summary}; {why_not(finding)}")
            for finding in findings
            for symptom in finding.symptoms
            if not finding.harmless and symptom.monitor not in raised
        ]
        return _Outcome(updates, fixes, dismissals.showing, tracker.around.unread, passed)

    def record(
        self, seen: Observation, findings: list[Finding], outcome: _Outcome, publishes: bool
    ) -> list[Incident]:
        """Gives the incidents that it stored."""
        workspace, lab, target = self.workspace, self.lab, self.lab.warehouse.identity
        readings = take_readings(lab, seen, self.unchanged.readings | self.sharing.readings)
        self.unchanged.keep(
            seen,
            findings,
            {id: one for id, one in readings.items() if id not in self.sharing.readings},
        )
        compiles = not (workspace.artifacts.standing_in or "recent commits" in self.unreadable)
        checks_commits = compiles and workspace.git.has_history()
        traced = Tracing(lab, workspace.settings, readings, self.unreadable, checks_commits)
        coverage = traced.report()
        self.coverage = coverage.summary
        readings = {id: one.but(judged=traced.judged(id)) for id, one in readings.items()}
        for part in self.parts:
            part.measure()
        with workspace.store.transaction() as tx:
            forget_silent(tx)
            record_readings(tx, target, readings)
            record_coverage(tx, target, coverage)
            record_scan(tx, target, lab.options.now, coverage.summary, len(self.unreadable))
            saved = [save_update(workspace, tx, update, self.code) for update in outcome.updates]
            for part in self.parts:
                part.record(tx, saved, publishes)
            for sha in outcome.fixes:
                tx.remember(for_target("commits", target), sha, "fix")
            remember_healthy(tx, lab, self.code, self.past, seen, findings, outcome.still_showing)
            incidents = _open(workspace, tx)
            counts = {"open": len(incidents), "unreadable": len(self.unreadable)}
            tx.audit(ACTOR, "scan.finished", target, counts)
        if publishes and publish(workspace, workspace.compiled, lab.catalog):
            keep_measured(workspace, lab, seen.memory, incidents)
        for part in self.parts:
            part.finish()
        return saved

    def report(
        self, seen: Observation, findings: list[Finding], outcome: _Outcome, saved: list[Incident]
    ) -> ScanReport:
        workspace, lab = self.workspace, self.lab
        resolved = [incident.id for incident in saved if incident.status == "resolved"]
        passed_over = self.unchanged.verdicts.values()
        earlier = [note for verdict in passed_over for note in verdict.notes]
        with workspace.store.reading() as tx:
            return ScanReport(
                target=_target(workspace),
                as_of=lab.options.now,
                incidents=tuple(view(tx, incident) for incident in _open(workspace, tx)),
                resolved=(*resolved, *(id for part in self.parts for id in part.resolved)),
                unreadable=self.unreadable,
                notes=(
                    *outcome.unread,
                    *self.missing,
                    *(note for part in self.parts for note in part.notes),
                    *backups.notes(tx, lab.warehouse.identity),
                    *dict.fromkeys((*scan_notes(workspace, lab, seen, findings), *earlier)),
                ),
                unread_results=tuple(workspace.artifacts.notes),
                set_aside=(
                    *set_aside(findings),
                    *outcome.set_aside,
                    *(s for v in passed_over for s in v.set_aside),
                ),
                measured=len(seen.memory),
                unchanged=len(passed_over),
                assets=len(seen.memory.keys() | seen.unreadable.keys()),
                queries=lab.warehouse.queries + self.sharing.queries,
                coverage=self.coverage,
            )
