"""Stores what a scan found, and takes its proposals as far as the domains' levels allow."""

from trueup.approve import gate
from trueup.approve.backups import with_undo_window
from trueup.approve.deadlines import with_deadlines
from trueup.approve.granting import try_grant
from trueup.approve.lessons import cite_earlier, propose_facts
from trueup.approve.notices import close_notices
from trueup.approve.severity import with_severity
from trueup.approve.status import ownership_of, settle
from trueup.core.access import TRUEUP
from trueup.core.incidents import CLOSED, SEVERITIES, Incident, Withheld
from trueup.core.plans import Proposal
from trueup.core.step_descriptions import fix_class, level_needed
from trueup.detect.observe import Observation
from trueup.measure.findings import Finding, Update
from trueup.measure.lab import Lab
from trueup.scan.outdated_checks import is_check_update
from trueup.store.transaction import Transaction
from trueup.workspace.project_code import ProjectCode
from trueup.workspace.scan_history import ScanHistory, for_target
from trueup.workspace.workspace import Workspace

ACTOR = TRUEUP.name


def save_update(
    workspace: Workspace, tx: Transaction, update: Update, code: ProjectCode
) -> Incident:
    incident, is_new = update.incident, not update.incident.id
    before = None if is_new else tx.incident(incident.id)
    if before and before.status in ("dismissed", "repairing"):
        return before  # an owner decided while the scan ran
    holders = workspace.domains_of([incident.cause.asset, *incident.blast_radius])
    offered, withheld = [], []
    for proposal in (*update.standing, *update.proposals):
        ownership = ownership_of(workspace, proposal, incident)
        if is_offerable(workspace, incident, ownership):
            offered.append(proposal.but(domains=tuple(ownership.domains)))
        else:
            needs = needs_of(proposal, incident, ownership)
            withheld.append(Withheld(kind=proposal.kind, title=proposal.title, needs=needs))
    incident = incident.but(domains=tuple(holders), withheld=tuple(withheld))
    if incident.status not in CLOSED:
        incident = with_severity(workspace, incident, code.now)
    elif before:
        incident = incident.but(severity=before.severity, severity_reason=before.severity_reason)
    incident = tx.save_incident(cite_earlier(tx, incident))
    if is_new or incident.status == "resolved":
        action = "incident.opened" if is_new else "incident.resolved"
        details = {"cause": incident.cause.key, "summary": incident.summary}
        tx.audit(ACTOR, action, incident.id, details)
    if before and (further := sorted(_audience(incident) - _audience(before))):
        tx.audit(ACTOR, "incident.spread", incident.id, {"reason": ", ".join(further)})
    levels = [SEVERITIES.index(one.severity) for one in (before, incident) if one and one.severity]
    if levels[1:] and levels[1] < levels[0]:
        reason = f"{incident.severity}: {incident.severity_reason}"
        tx.audit(ACTOR, "incident.worsened", incident.id, {"reason": reason})
    if incident.status == "resolved":
        propose_facts(tx, incident)
    if incident.status in CLOSED:
        close_notices(tx, incident.id, ACTOR)
    for action_withheld in withheld:
        if not (before and action_withheld in before.withheld):
            tx.audit(ACTOR, "action.withheld", incident.id, action_withheld.model_dump())
    for proposal in update.merged:
        tx.save_proposal(tx.proposal(proposal.id).but(status="done", commit=code.head()))
        tx.audit(ACTOR, "proposal.merged", proposal.id, {"commit": code.head()})
    for feature in workspace.features:
        feature.before_proposing(tx, incident)
        offered = [feature.draft(workspace.config, proposal, incident) for proposal in offered]
    offered = [with_undo_window(workspace, proposal) for proposal in offered]
    _replace_proposals(workspace, tx, incident, offered, {p.id for p in update.waiting})
    for proposal in tx.proposals(incident.id):
        if proposal.status == "pending" and proposal.plan and not update.waiting:
            try_grant(workspace, tx, proposal, ownership_of(workspace, proposal, incident))
    incident = settle(tx, incident.id)
    return tx.save_incident(incident.but(status="awaiting_merge")) if update.waiting else incident


def is_offerable(workspace: Workspace, incident: Incident, ownership: gate.Ownership) -> bool:
    held = workspace.domains_of([incident.cause.asset, *incident.blast_radius])
    return bool(held) and all(domain.level >= 2 for domain in ownership.domains.values())


def _audience(incident: Incident) -> set[str]:
    uses = (id for id in incident.blast_radius if id.startswith(("exposure.", "external.")))
    return {*incident.domains, *uses}


def _replace_proposals(
    workspace: Workspace,
    tx: Transaction,
    incident: Incident,
    offered: list[Proposal],
    waiting: set[str],
) -> None:
    def identity(proposal: Proposal) -> tuple[str, object]:
        return proposal.kind, proposal.plan.digest if proposal.plan else (
            proposal.assets,
            proposal.diff,
        )

    wanted = {identity(proposal): proposal for proposal in workspace.secrets.hide(offered)}
    unanswered: dict[str, Proposal] = {}
    for old in reversed(tx.proposals(incident.id)):  # one offered again comes before its rejection
        if old.undoes:
            continue  # an owner asked for it, and no scan offers it
        if old.status in ("pending", "approved") and old.id not in waiting:
            if new := wanted.pop(identity(old), None):
                tx.save_proposal(
                    old.but(
                        title=new.title,
                        rehearsal=new.rehearsal,
                        detail=new.detail,
                        domains=new.domains,
                    )
                )
            elif gate.outlives_its_incident(old) and all(p.kind != old.kind for p in offered):
                continue
            elif old.plan or not waiting:
                tx.save_proposal(old.but(status="superseded"))
                tx.audit(ACTOR, "proposal.superseded", old.id)
                if old.status == "pending":
                    unanswered[old.kind] = old
        elif old.status == "rejected" or (old.status == "done" and not old.plan):
            wanted.pop(identity(old), None)  # answered already
    for proposal in (p for p in wanted.values() if not p.id):  # the others were decided meanwhile
        proposal = with_deadlines(workspace, proposal, unanswered.get(proposal.kind))
        saved = tx.save_proposal(proposal.but(incident=incident.id))
        details = {"kind": saved.kind, "digest": saved.plan.digest if saved.plan else None}
        tx.audit(ACTOR, "proposal.made", saved.id, details)


def needs_of(proposal: Proposal, incident: Incident, ownership: gate.Ownership) -> str:
    if not ownership.domains:
        return f"a domain that holds {', '.join(ownership.unowned)}"
    low = [name for name, domain in ownership.domains.items() if domain.level < 2]
    owners = "; ".join(" or ".join(domain.owners) for domain in ownership.domains.values())
    needs = f"level 2 in {', '.join(low)}, and a yes from {owners}"
    if proposal.kind != "rerun":
        return needs
    level = level_needed(proposal)
    return f"{needs}. Unasked: level {level}, with {fix_class(proposal, incident)} listed"


def remember_healthy(
    tx: Transaction,
    lab: Lab,
    code: ProjectCode,
    past: ScanHistory,
    seen: Observation,
    findings: list[Finding],
    showing: set[str],
) -> None:
    """Only what looked healthy, so that a fault never becomes what later scans compare with."""
    target = lab.warehouse.identity
    incidents = [
        i for i in tx.incidents(open_only=True) if i.target == target and not i.is_about_cost
    ]
    unwell = {a for i in incidents for a in (i.cause.asset, *(s.asset for s in i.symptoms))}
    for asset, memory in seen.memory.items():
        if asset not in unwell and memory is not lab.options.memory.get(asset):
            tx.remember(
                for_target("assets", target),
                asset,
                memory.model_dump(mode="json", exclude_defaults=True),
            )
    for asset in past.assets.keys() - lab.graph.assets.keys():
        tx.forget(for_target("assets", target), asset)
    # A fault that has gone and comes back is news.
    over = {
        i.id for i in past.quiet if i.id not in showing and not i.shows_in & seen.unreadable.keys()
    }
    # Until its update is in, an outdated dbt test fails again with each build.
    for key, id in past.dismissed.items() if not any(map(is_check_update, incidents)) else ():
        if id in over:
            tx.forget(for_target("dismissed", target), key)
    undecided = any(incident.cause.kind == "code_change" for incident in incidents) or any(
        finding.cause.kind == "code_change" and finding.pending for finding in findings
    )
    if (
        not (undecided or "recent commits" in seen.unreadable)
        and code.commits
        and code.commits[0].sha not in past.commits
    ):
        tx.remember(for_target("commits", target), code.commits[0].sha, "cleared")
