"""What waits for a person."""

from datetime import UTC, datetime

from trueup.app.deadlines import enforce_deadlines
from trueup.app.incidents import ProposalView
from trueup.app.notices import named
from trueup.app.workspace import Workspace
from trueup.domain.base import Frozen
from trueup.domain.tasks import Notice

_NEVER = datetime.max.replace(tzinfo=UTC)


class Inbox(Frozen):
    requests: tuple[ProposalView, ...]  # the most urgent first
    notices: tuple[Notice, ...]


def inbox(workspace: Workspace, everyone: bool = False) -> Inbox:
    enforce_deadlines(workspace)
    me = workspace.actor.casefold()
    with workspace.store.reading() as tx:
        pending, notices = tx.proposals_in("pending"), tx.open_notices()
    requests = [
        ProposalView(**dict(proposal))
        for proposal in pending
        if everyone
        or any(
            domain.is_owned_by(me)
            for domain in named(workspace, proposal.waiting_for or proposal.domains).values()
        )
    ]
    return Inbox(
        requests=tuple(sorted(requests, key=lambda request: request.escalate_at or _NEVER)),
        notices=tuple(n for n in notices if everyone or me in map(str.casefold, n.to)),
    )
