"""An incident's story in order: what the data shows, then what was decided and done."""

import json
from datetime import datetime
from typing import Any

from trueup.approve.incidents import IncidentView
from trueup.core.base import Frozen
from trueup.workspace.workspace import Workspace

_MOST = 100
_BEGAN = {  # where no row is wrong
    "input_drift": "The drift began",
    "real_change": "The change began",
    "cost_jump": "The cost rose",
}
_WORDS = {
    "incident.opened": "Incident opened",
    "incident.reopened": "Incident reopened",
    "incident.resolved": "Incident resolved",
    "incident.accepted": "Accepted as the new normal",
    "incident.dismissed": "Dismissed",
    "incident.spread": "It reaches further",
    "incident.worsened": "It has become more severe",
    "candidate.failed": "An offered fix was not proven",
    "candidate.repeated": "{} offered again",
    "action.withheld": "An action was withheld",
    "proposal.made": "{} proposed",
    "proposal.approved_in_part": "{} approved for one domain",
    "proposal.done_by_owner": "{} marked as done",
    "proposal.released": "The hold {} was released",
    "proposal.merged": "{} seen in a commit",
    "specialist.finished": "A model tried to fix it",
    "run.started": "{} started",
    "step.done": "{} finished a step",
    "step.failed": "{} failed at a step",
    "backup.released": "An owner gave up the backup of {}",
    "backup.dropped": "The backup of {} was dropped",
    "escalation.posted": "{} escalated",
}


class Moment(Frozen):
    at: datetime
    action: str  # the audit log's, a happening's, or fault.began and fault.loaded
    text: str
    actor: str | None = None
    detail: str = ""


def timeline(workspace: Workspace, incident: IncidentView) -> list[Moment]:
    cause, moments = incident.cause, []
    if cause.since:
        commit = f"Commit {cause.commit[:8]}" if cause.commit else ""
        text = _BEGAN.get(cause.kind, "First wrong rows")
        moments.append(Moment(at=cause.since, action="fault.began", text=text, detail=commit))
    if cause.first_bad_load:
        moments.append(
            Moment(at=cause.first_bad_load, action="fault.loaded", text="First bad load")
        )
    moments += (
        Moment(at=one.at, action=one.action, text=one.text, detail=one.detail)
        for one in incident.happenings
    )
    moments.sort(key=lambda moment: moment.at)
    proposals = (*incident.proposals, *incident.earlier_proposals)
    with workspace.store.reading() as tx:
        entries = tx.audit_log([incident.id, *(proposal.id for proposal in proposals)], _MOST)
    titles = {proposal.id: proposal.title for proposal in proposals}
    for entry in (entry for entry in entries if entry.action != "step.started"):
        details: dict[str, Any] = json.loads(entry.details)
        what, _, how = entry.action.partition(".")
        plain = f"{what.capitalize()} of {{}} refused" if how == "refused" else f"{{}} {how}"
        said = (details.get(key) for key in ("reason", "title", "text"))
        detail = next(filter(None, said), details.get("summary") if what == "step" else "")
        moments.append(
            Moment(
                at=datetime.fromisoformat(entry.at),
                action=entry.action,
                text=_WORDS.get(entry.action, plain).format(entry.subject),
                actor=entry.actor,
                detail=titles[entry.subject] if entry.action == "proposal.made" else detail or "",
            )
        )
    return moments
