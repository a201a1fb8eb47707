"""Operations that decide proposals and answer notices. None is offered to agents."""

from pydantic import Field

from trueup.approve import decisions, notices
from trueup.approve.status import Decision
from trueup.core.base import Progress, quiet
from trueup.core.tasks import Notice
from trueup.operations.declare import ById, WithReason, operation
from trueup.tasks import decide
from trueup.workspace.workspace import Workspace


class Yes(ById):
    digest: str | None = Field(None, max_length=80, description="The plan's, as it was seen.")


@operation("POST /proposals/{id}/approve", "decides")
def approve(
    workspace: Workspace, given: Yes, wait: bool = False, progress: Progress = quiet
) -> Decision:
    """Says yes for the caller's domains. Once all have, `task` is the run that a worker takes."""
    return decide.approve(workspace, given.id, wait, progress, given.digest)


@operation("POST /proposals/{id}/reject", "decides")
def reject(workspace: Workspace, given: WithReason) -> Decision:
    """Turns a proposal down, withdraws an approval, or ends a run at its next step."""
    return decisions.reject(workspace, given.id, given.reason)


@operation("POST /proposals/{id}/reconsider", "decides")
def reconsider(workspace: Workspace, given: ById) -> Decision:
    """Offers a rejected fix again, as a new proposal."""
    return decisions.reconsider(workspace, given.id)


@operation("POST /proposals/{id}/release", "decides")
def release(workspace: Workspace, given: ById) -> Decision:
    """Records that a sync which was held runs again."""
    return decisions.release(workspace, given.id)


@operation("POST /proposals/{id}/undo", "decides", needs_warehouse=True)
def undo(
    workspace: Workspace, given: ById, wait: bool = False, progress: Progress = quiet
) -> Decision:
    """Plans the way back, and approves it as the caller."""
    return decide.undo(workspace, given.id, progress, wait)


@operation("POST /notices/{id}/ack", "decides")
def ack(workspace: Workspace, given: WithReason) -> Notice:
    """Answers an escalation, or records the review of a receipt."""
    return notices.acknowledge(workspace, given.id, given.reason)
