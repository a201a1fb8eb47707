"""The page of requests to read tables."""

from fastapi import APIRouter, Response

from trueup.core.plans import Proposal
from trueup.core.tasks import Task
from trueup.features.table_access.requests import AccessCheck
from trueup.features.table_access.settings import DATA_ACCESS
from trueup.web.feature_pages import Pages
from trueup.web.messages import Message
from trueup.web.rendering import Here
from trueup.workspace.workers import workers
from trueup.workspace.workspace import Workspace

router = APIRouter()


@router.get("/p/{project}/steward/access")
def access(visit: Here) -> Response:
    # A look is a task, whose events reload this page. That reload must not ask for another.
    found, workspace = visit.ask("list_access", max_age=15), visit.workspace
    return visit.page(
        "steward_access",
        found=found,
        configured=_set_up(workspace),
        has_worker=bool(workers(workspace)),
    )


def _set_up(workspace: Workspace) -> bool:
    return DATA_ACCESS.key in workspace.config.model_fields_set


def _tried(check: AccessCheck) -> Message:
    text = "The dry run is below. Nothing was granted."
    if check.conflicts:
        return Message(f"{text} The request would break a policy.", "wary")
    return Message(text, "quiet")


def _asked(request: Proposal) -> Message:
    waits = "waits for its owners" if request.status == "pending" else "is approved already"
    return Message(f"{request.id} {waits}. Nothing is granted yet.", "busy")


def _revoking(task: Task) -> Message:
    return Message(f"{task.id} is to revoke it. The list shows when the access has ended.", "busy")


PAGES = Pages(
    router,
    set_up=_set_up,
    steward={"access": ("Data access", "Who may read which tables, and until when.")},
    results={"check_access": _tried, "request_access": _asked, "revoke_access": _revoking},
)
