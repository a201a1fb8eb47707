"""The interface of a git host, and the types of its answers."""

from typing import Annotated, Literal, Protocol

from pydantic import Field

from trueup.core.base import Frozen
from trueup.core.external_systems import Access
from trueup.core.pulls import Pull

Job = Literal["read", "comment", "repair"]  # a token is narrowed to it, where the host can
Status = Literal["pending", "success", "failure", "error"]


class QueuedCommit(Frozen):
    """What a merge queue or train would merge: a pull request, with those ahead of it."""

    base: str  # the branch that it would join
    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]


class Delivery(Frozen):
    """A webhook call whose signature holds. It only says where to look."""

    id: str
    event: str  # in the host's words
    actor: str = ""
    pull: Pull | None = None  # None for any other event, and for another repository's
    wants_review: bool = False  # opened, reopened, pushed to, made ready or aimed elsewhere
    pushed: str = ""  # the branch of this repository that a push has moved
    queued: QueuedCommit | None = None  # for GitLab, any merge request's pipeline may be one


class Remote(Frozen):
    url: str
    config: dict[str, str] = Field(repr=False)  # git's, with credentials: for no file or argument


class GitHost(Protocol):
    """Raises UnavailableError where trying again may help, and RefusedError where it cannot."""

    def check(self) -> Access: ...

    def remote(self) -> Remote: ...

    def pull(self, number: int) -> Pull:
        """Raises NotFoundError where the repository has none of that number."""

    def pull_ref(self, number: int) -> str:
        """Where git finds its head, a fork's too."""

    def queue_refs(self, base: str) -> str:
        """The pattern of a merge queue's refs. Its `*` begins with a pull request's number."""

    def pull_from(self, branch: str) -> Pull | None:
        """The newest one from this branch of the repository itself, in any state."""

    def open_pull(self, branch: str, base: str, title: str, body: str) -> Pull: ...

    def close_pull(self, number: int) -> Pull:
        """Unmerged, and with its branch left as it is."""

    def comment(self, number: int, marker: str, body: str) -> str:
        """Rewrites trueup's comment that begins with `marker`, or writes it. Gives its address."""

    def set_status(
        self, commit: str, status: Status, description: str, url: str | None
    ) -> str | None:
        """Where the host takes none for this commit, says why."""

    def link(self, commit: str, path: str, line: int | None) -> str: ...

    def close(self) -> None: ...
