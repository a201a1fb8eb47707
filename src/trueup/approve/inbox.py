"""Lists what waits for a person, by severity and then by deadline."""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from trueup.approve.deadlines import enforce_deadlines
from trueup.approve.headlines import headline
from trueup.approve.notices import named
from trueup.core.base import Frozen, utc_now
from trueup.core.incidents import CLOSED, SEVERITIES, Incident, Severity
from trueup.core.plans import Proposal
from trueup.core.tasks import Notice
from trueup.measure.wording import short
from trueup.workspace.workspace import Workspace

MOST = 500  # of the newest open incidents


class Request(Frozen):
    id: str
    incident: str
    kind: str
    title: str
    expires_at: datetime | None


class Item(Frozen):
    incident: str
    status: str
    headline: str
    summary: str
    severity: Severity | None
    severity_reason: str
    kind: str
    asset: str
    opened_at: datetime | None
    request: Request | None  # the plan that waits for a yes, if there is one
    due: datetime | None
    due_because: str
    held: tuple[str, ...] = ()  # syncs that wait to be released, now that it is closed

    @property
    def urgency(self) -> tuple[bool, int, datetime]:
        """The least is the most urgent."""
        rank = SEVERITIES.index(self.severity or "medium")
        return self.status == "repairing", rank, self.due or datetime.max.replace(tzinfo=UTC)


class Inbox(Frozen):
    incidents: tuple[Item, ...]  # the most urgent first
    requests: tuple[Request, ...]  # every pending proposal of those incidents, then those of none
    notices: tuple[Notice, ...]
    others: int  # open incidents that are not listed


def inbox(workspace: Workspace, everyone: bool = False) -> Inbox:
    if not workspace.detached:
        enforce_deadlines(workspace)
    me, zone = workspace.actor.casefold(), ZoneInfo(workspace.config.timezone)
    now = workspace.as_of or utc_now()

    def is_mine(names: tuple[str, ...]) -> bool:
        return everyone or any(d.is_owned_by(me) for d in named(workspace, names).values())

    with workspace.store.reading() as tx:
        incidents, notices = tx.incidents(open_only=True, last=MOST), tx.open_notices()
        total = sum(n for status, n in tx.counts("incidents").items() if status not in CLOSED)
        pending: dict[str, list[Proposal]] = {}
        for proposal in tx.proposals_in("pending", last=4 * MOST):
            pending.setdefault(proposal.incident, []).append(proposal)
        pending.pop("", None)
        alone = [p for p in tx.requests("pending") if is_mine(p.waiting_for or p.domains)]
        for id in pending.keys() - {incident.id for incident in incidents}:
            if any(proposal.undoes for proposal in pending[id]):  # half agreed, of a closed one
                incidents.append(tx.incident(id))
        held: dict[str, list[str]] = {}
        for hold in tx.standing_holds():
            if (incident := tx.incident(hold.incident)).status in CLOSED:
                incidents += [incident] * all(one.id != incident.id for one in incidents)
                held.setdefault(incident.id, []).extend(hold.assets)
    items = []
    for incident in incidents:
        mine = [p for p in pending.get(incident.id, ()) if is_mine(p.waiting_for or p.domains)]
        lead = next((proposal for proposal in mine if proposal.plan), None)
        if mine or is_mine(incident.domains):
            due, because = min(deadlines(incident, lead, now, zone), default=(None, ""))
            item = Item(
                incident=incident.id,
                status=incident.status,
                headline=headline(incident.cause),
                summary=incident.summary,
                severity=incident.severity,
                severity_reason=incident.severity_reason,
                kind=incident.cause.kind,
                asset=incident.cause.asset,
                opened_at=incident.opened_at,
                request=lead and _request(lead),
                due=due,
                due_because=because,
                held=tuple(held.get(incident.id, ())),
            )
            items.append((item, mine))
    items.sort(key=lambda entry: entry[0].urgency)
    return Inbox(
        incidents=tuple(item for item, _ in items),
        requests=tuple(map(_request, [*(p for _, mine in items for p in mine), *alone])),
        notices=tuple(n for n in notices if everyone or me in map(str.casefold, n.to)),
        others=max(total - sum(item.status not in CLOSED for item, _ in items), 0),
    )


def deadlines(
    incident: Incident, request: Proposal | None, now: datetime, zone: ZoneInfo
) -> Iterator[tuple[datetime, str]]:
    """When the wrong numbers are next used, and when the request lapses."""
    for affected in (affected for affected in incident.affected if affected.deadline):
        name = short(affected.asset)
        if affected.next_run and affected.next_run > now:
            yield affected.next_run.astimezone(zone), f"{name} uses this data"
            continue
        try:
            clock = time.fromisoformat((affected.deadline or "").zfill(5))
        except ValueError:
            continue  # free text in an exposure's meta, which its own line shows
        due = datetime.combine(now.astimezone(zone).date(), clock, clock.tzinfo or zone)
        yield due if due > now else due + timedelta(days=1), f"{name} uses this data"
    if request and request.expires_at:
        yield request.expires_at, "the request expires"


def _request(proposal: Proposal) -> Request:
    return Request(**{name: getattr(proposal, name) for name in Request.model_fields})
