"""The pages of pull requests, and the webhook of the git host."""

from fastapi import APIRouter, Response

from trueup.core.errors import NotFoundError
from trueup.features.pull_requests.settings import REPOSITORY
from trueup.features.review import wording
from trueup.features.review.review import Review
from trueup.features.review.webhook import receive
from trueup.web.feature_pages import Pages
from trueup.web.rendering import Here, download
from trueup.web.results import queued
from trueup.workspace.workspace import Workspace

router = APIRouter()


@router.get("/p/{project}/pulls")
def pulls(visit: Here, cursor: int | None = None) -> Response:
    found = visit.ask("list_pull_requests", cursor=cursor, limit=30)
    return visit.page("pulls", found=found, repository=REPOSITORY.of(visit.workspace.config))


@router.get("/p/{project}/pulls/{id}")
def pull(visit: Here, id: str) -> Response:
    record = visit.ask("get_pull_request", id=id)
    review = Review.model_validate(record.review) if record.review else None
    return visit.page("pull", record=record, review=review, wording=wording)


@router.get("/p/{project}/pulls/{id}/diff")
def pull_diff(visit: Here, id: str) -> Response:
    record = visit.ask("get_pull_request", id=id)
    if not record.diff:
        raise NotFoundError(f"{record.id} has no repair, and so no diff.")
    return download(record.diff, f"{record.id}.patch")


def _set_up(workspace: Workspace) -> bool:
    with workspace.store.reading() as tx:
        return bool(REPOSITORY.of(workspace.config) or tx.pulls(last=1))


PAGES = Pages(
    router,
    set_up=_set_up,
    navigation={"pulls": "Pull requests"},
    webhooks={"git": (REPOSITORY, receive)},
    results={"review_pull_request": queued},
)
