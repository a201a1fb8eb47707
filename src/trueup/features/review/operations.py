"""Operations on pull requests."""

from pydantic import Field

from trueup.core.pulls import PullRecord
from trueup.core.tasks import Task
from trueup.features.review.webhook import request_review
from trueup.operations.declare import Arguments, ById, Page, Paged, newest_first, operation
from trueup.workspace.workspace import Workspace


class Pulls(Page):
    pulls: tuple[PullRecord, ...]


@operation("GET /pulls", tool=True, needs=("repository", "datahub"))
def list_pull_requests(workspace: Workspace, given: Paged, in_full: bool = False) -> Pulls:
    """The pull requests that trueup has reviewed, opened or prepared, newest first."""
    with workspace.store.reading() as tx:
        found = tx.pulls(last=given.limit + 1, before=given.cursor)
    page, cursor = newest_first(found, given.limit)
    brief = tuple(record.but(review=None, body="", diff=None) for record in page)
    return Pulls(pulls=page if in_full else brief, next_cursor=cursor)


@operation("GET /pulls/{id}", tool=True, needs=("repository", "datahub"))
def get_pull_request(workspace: Workspace, given: ById) -> PullRecord:
    """One, such as PUL-1, with its findings, diff and test report. Its title is its author's."""
    with workspace.store.reading() as tx:
        return tx.pull(given.id)


class Number(Arguments):
    number: int = Field(ge=1, le=10**9, description="As the git host numbers it.")


@operation("POST /reviews", "proposes", tool=True, needs=("repository",))
def review_pull_request(workspace: Workspace, given: Number) -> Task:
    """Queues a review, as a webhook would, within the project's authority."""
    return request_review(workspace, given.number)
