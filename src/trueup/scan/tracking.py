"""Keeps one incident per cause from scan to scan, and works out each one's next step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from trueup.catalog.blast_radius import affected
from trueup.core.base import digest, utc_now
from trueup.core.errors import DbtError
from trueup.core.external_systems import ExternalActivity
from trueup.core.incidents import NO_FAULT, OF_A_COLUMN, Incident
from trueup.core.plans import Proposal
from trueup.detect.charts import charts_of
from trueup.detect.observe import recheck
from trueup.diagnose.case import overlap
from trueup.diagnose.own_fixes import holds_fix
from trueup.diagnose.timeline import happenings
from trueup.measure.failures import MEASURE_ERRORS, describe_error
from trueup.measure.findings import Finding, Update
from trueup.measure.lab import Lab
from trueup.repair.backfills import backfill, is_backfilled
from trueup.repair.code_fixes import Outcome, code_change
from trueup.repair.cut_inputs import read_whole
from trueup.repair.damage import damage
from trueup.repair.owner_actions import advice
from trueup.repair.reach import cut_inputs
from trueup.repair.rehearsal import Stage
from trueup.repair.reruns import rerun
from trueup.repair.seed_loads import is_behind_its_file
from trueup.scan.dismissals import has_grown
from trueup.scan.external_systems import surroundings
from trueup.scan.sensor_fix import sensor_change
from trueup.workspace.project_code import ProjectCode
from trueup.workspace.scan_history import ScanHistory, edits_of
from trueup.workspace.workspace import Workspace

# What a fault leaves behind in stored models once its cause is mended.
_REBUILT = ("early_run", "run_failure", "duplicate_rows", "stale_rows")
_AFTERMATH = (*_REBUILT, "code_change", "unknown", *NO_FAULT)
_STALE = (
    "The summary and the damage are from when the fault was found. That no longer shows, and the "
    "rerun covers what the stored models still have wrong."
)
_MENDED_IN_CODE = ("unit_change", "time_shift", "null_surge", "wrong_values")
_Planner = Callable[[Lab, ProjectCode, ExternalActivity, Incident, str], Outcome]


@dataclass
class Tracker:
    workspace: Workspace
    lab: Lab
    code: ProjectCode
    past: ScanHistory
    rehearses: bool = True

    @cached_property
    def around(self) -> ExternalActivity:
        return surroundings(self.workspace)

    def is_mended(self, finding: Finding) -> bool:
        """The source is as odd as it was, and the fix that was merged for it is still in place."""
        cause, target = finding.cause, self.lab.warehouse.identity
        if cause.since is None or cause.kind not in _MENDED_IN_CODE:
            return False
        with self.workspace.store.reading() as tx:
            proposals = tx.proposals_of(
                incident
                for incident in tx.incidents(touching=[cause.asset], showing=True)
                if (incident.target, incident.cause.key) == (target, cause.key)
                and (incident.cause.since, incident.cause.slice) == (cause.since, cause.slice)
                # A clock is measured on days that it has changed in part, so its size says little.
                and (cause.kind == "time_shift" or not has_grown(finding.symptoms[0], incident))
            )
        return any(self._is_written(one) for offered in proposals.values() for one in offered)

    def is_fixed(self, finding: Finding, incident: Incident) -> bool:
        """The fix is in, and all that is left is a test of the source, which no model can mend."""
        if cut_inputs(incident.symptoms) and not cut_inputs(finding.symptoms):
            return True  # what is left are the batches that were built before
        fixes = [p for p in self.past.proposals[incident.id] if p.kind == "code_change"]
        tested = finding.symptoms[0].metric in ("dbt_test", "check") and not finding.corrections
        return tested and any(finding.coped or self._is_written(fix) for fix in fixes)

    def is_aftermath(self, finding: Finding, of: Incident) -> bool:
        cause = finding.cause
        is_same = cause.asset == of.cause.asset and of.cause.commit and not cause.commit
        if is_same and is_behind_its_file(self.lab, self.code, cause.asset):
            return True  # the seed's file is mended, and the rerun loads it
        reached = cause.asset in (of.cause.asset, *of.blast_radius)
        if not reached or cause.kind not in _AFTERMATH or self.lab.is_root(cause.asset):
            return False
        if any(c.sha == cause.commit and self.code.fixes_in(c) for c in self.code.commits):
            return False  # it was judged with the fix left out
        later = bool(of.days and finding.days and finding.days[0] >= of.days[0])
        return overlap(of.days, finding.days) or (later and self.lab.is_root(of.cause.asset))

    def fixes(self, findings: list[Finding], gone: list[Incident]) -> list[str]:
        """The commits that changed a result as an open incident's cause went away."""
        return [
            finding.cause.commit
            for finding in findings
            if finding.cause.commit and any(self.is_aftermath(finding, i) for i in gone)
        ]

    def found(self, finding: Finding, earlier: Incident | None) -> Update:
        lab, cause = self.lab, finding.cause
        # A column that is gone has no lineage, and whole rows take every column with them.
        by_column = cause.kind in OF_A_COLUMN
        reach = affected(self.workspace, lab, cause.asset, cause.column if by_column else None)
        reach += [
            more
            for symptom in finding.symptoms
            if symptom.metric == "reconciled_share" and symptom.asset != cause.asset
            for more in affected(self.workspace, lab, symptom.asset, None, itself=True)
        ]
        reach = list({entry.asset: entry for entry in reach}.values())
        incident = Incident(
            id=earlier.id if earlier else "",
            status=earlier.status if earlier else "open",
            opened_at=earlier.opened_at if earlier else utc_now(),
            summary=finding.summary,
            symptoms=finding.symptoms,
            cause=cause.but(column=cause.column and lab.spelling(cause.asset, cause.column)),
            days=tuple(
                sorted({*finding.days, *(earlier.days if earlier and finding.days else ())})
            ),
            blast_radius=tuple(entry.asset for entry in reach),
            affected=tuple(reach),
            notes=finding.notes,
            charts=charts_of(lab, finding) or (earlier.charts if earlier else ()),
            target=lab.warehouse.identity,
        )
        incident = self._in_its_surroundings(incident)
        rebuilds = cause.kind in _REBUILT
        try:
            incident = incident.but(damage=damage(lab, finding))
            if not (self.rehearses and self.level(incident)):
                return Update(incident, standing=self._standing(incident))
            if cut_inputs(finding.symptoms):
                outcome = read_whole(Stage(lab, self.code, recheck), finding)
            elif rebuilds and lab.graph[cause.asset].kind == "model" and not finding.notes:
                outcome = self._rerun(incident)
            elif is_backfilled(lab, cause) and not finding.notes:
                outcome = self._rerun(incident, backfill)
            else:
                outcome = code_change(Stage(lab, self.code, recheck), finding)
        except (DbtError, *MEASURE_ERRORS) as error:
            outcome = Outcome(notes=(f"No fix was rehearsed: {describe_error(error)}",))
        more = advice(lab, incident)
        if is_backfilled(lab, cause):
            before = self.past.proposals.get(incident.id, ())
            sensor = sensor_change(self.workspace, lab.graph, cause.asset, before)
            outcome = replace(outcome, notes=(*outcome.notes, *sensor.notes))
            more += filter(None, [sensor.proposal])
        update = self._update(incident, outcome, more)
        update.standing = self._standing(incident)
        return update

    def gone(self, incident: Incident, lingers: bool = False) -> Update:
        """Its cause no longer shows, or `lingers` in the source alone.

        It is over once no stored model bears its marks.
        """
        incident = self._in_its_surroundings(incident)
        written = [p for p in self.past.proposals[incident.id] if self._is_written(p)]
        changes = [
            proposal
            for proposal in written
            if proposal.status in ("pending", "approved")
            or (proposal.status == "expired" and proposal is written[-1])
        ]
        # Rival fixes can share their lines, and then the one that is there to the letter was taken.
        exact = [p for p in changes if all(self.code.read(e.path) == e.after for e in edits_of(p))]
        changes = exact or changes
        dirty = set(self.code.uncommitted())
        waiting = [p for p in changes if dirty & {edit.path for edit in edits_of(p)}]
        if waiting:
            note = "The fix is written. Commit it, and the next scan offers the rerun."
            return Update(incident.but(notes=(note,)), waiting=waiting)
        outcome = Outcome()
        lab, asset = self.lab, incident.cause.asset
        if asset in lab.graph and incident.cause.kind not in NO_FAULT:
            outcome = self._rerun(incident)
        if outcome.proposal or outcome.notes:
            holds = [p for p in advice(self.lab, incident) if p.kind in ("hold_sync", "cleanup")]
            update = self._update(
                incident.but(notes=(_STALE,) * bool(outcome.proposal)), outcome, holds
            )
        else:
            how = "The models cope with the cause" if lingers else "The cause is gone"
            resolution = f"{how}, and every model holds what its SQL gives."
            if incident.cause.kind == "input_drift":
                resolution = "No drift from the pinned training window is left unexplained."
            update = Update(incident.but(status="resolved", resolution=resolution, notes=()))
        update.merged = changes
        return update

    def level(self, incident: Incident) -> int:
        """The highest among the assets concerned. An asset in several domains has their lowest."""
        holders = (
            self.workspace.domains_of([asset]).values()
            for asset in (incident.cause.asset, *incident.blast_radius)
        )
        return max((min(d.level for d in domains) for domains in holders if domains), default=1)

    def _standing(self, incident: Incident) -> list[Proposal]:
        return [
            proposal
            for proposal in self.past.proposals.get(incident.id, ())
            if proposal.author
            and proposal.status == "pending"
            and all(self.code.read(edit.path) == edit.before for edit in edits_of(proposal))
        ]

    def _in_its_surroundings(self, incident: Incident) -> Incident:
        return incident.but(
            happenings=happenings(self.lab, self.around, incident),
            missing_evidence=self.around.unread,
        )

    def _rerun(self, incident: Incident, plan: _Planner = rerun) -> Outcome:
        earlier = self.past.proposals.get(incident.id, [])
        ran = sum(p.kind == "rerun" and p.status in ("done", "failed", "undone") for p in earlier)
        serial = digest([str(incident.opened_at), incident.cause.key, ran])[:8]
        try:
            return plan(self.lab, self.code, self.around, incident, serial)
        except (DbtError, *MEASURE_ERRORS) as error:
            return Outcome(notes=(f"No rerun: it could not be rehearsed. {describe_error(error)}",))

    def _update(self, incident: Incident, outcome: Outcome, more: list[Proposal]) -> Update:
        incident = incident.but(notes=(*incident.notes, *outcome.notes))
        proposal = outcome.proposal
        if proposal and proposal.kind == "code_change":
            proposal = proposal.but(diff=self.workspace.git.diff(edits_of(proposal)))
        return Update(incident, [proposal, *more] if proposal else more)

    def _is_written(self, proposal: Proposal) -> bool:
        """Whether a code change is in the files, whatever else has moved."""
        edits = edits_of(proposal) if proposal.kind == "code_change" else []
        return bool(edits) and holds_fix(edits[0], self.code.read(edits[0].path))
