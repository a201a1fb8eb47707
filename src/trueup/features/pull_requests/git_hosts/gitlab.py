"""GitLab, with a project, group or personal access token."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from trueup.connectors.signatures import require_same
from trueup.core.external_systems import Access
from trueup.core.pulls import Pull
from trueup.features.pull_requests.git_hosts.base import (
    CONTEXT,
    MAX_STATUS,
    HostClient,
    HostRefusedError,
    branch_pushed,
    token_gaps,
)
from trueup.features.pull_requests.git_hosts.types import Delivery, QueuedCommit, Status

_DEVELOPER = 30
_STATES = {"pending": "pending", "success": "success", "failure": "failed", "error": "failed"}
_UNDER_WAY = ("created", "waiting_for_resource", "preparing", "pending", "running")


class GitLab(HostClient):
    title = "GitLab"
    usual_url = "https://gitlab.com"

    @property
    def _repository(self) -> str:
        return f"/projects/{quote(self.settings.name, safe='')}"

    def api_url(self) -> str:
        return f"{self.web}/api/v4"

    def check(self) -> Access:
        with self._read():
            held = self._send("GET", self._repository)["permissions"].values()
            me = self._send("GET", "/user")
            # A role that comes through an invited group is only in the list of members.
            member = self._if_told(f"{self._repository}/members/all/{int(me['id'])}")
            level = max((one["access_level"] for one in (*held, member) if one), default=0)
            lacks = token_gaps(self.job, level >= _DEVELOPER)
            scopes = self._if_told("/personal_access_tokens/self").get("scopes") or ()
            if self.job != "read" and "read_api" in scopes and "api" not in scopes:
                lacks += ("Its token can only read. Make one with the scope `api`.",)
            return Access(version="GitLab", user=me["username"], lacks=lacks)

    def _if_told(self, path: str) -> Any:
        """Empty for an administrator who is no member, and for a token of another kind."""
        try:
            return self._send("GET", path)
        except HostRefusedError:
            return {}

    def _read_pull(self, number: int) -> Pull:
        return _pull(self._send("GET", f"{self._repository}/merge_requests/{number}"))

    def pull_ref(self, number: int) -> str:
        return f"refs/merge-requests/{number}/head"

    def queue_refs(self, base: str) -> str:
        return "refs/merge-requests/*/train"

    def pull_from(self, branch: str) -> Pull | None:
        path = f"{self._repository}/merge_requests"
        with self._read():
            pulls = map(_pull, self._listed(path, state="all", source_branch=branch))
            return next((pull for pull in pulls if not pull.from_fork), None)

    def close_pull(self, number: int) -> Pull:
        path = f"{self._repository}/merge_requests/{number}"
        with self._read():
            return _pull(self._send("PUT", path, {"state_event": "close"}))

    def set_status(
        self, commit: str, status: Status, description: str, url: str | None
    ) -> str | None:
        body = {"state": _STATES[status], "name": CONTEXT, "description": description[:MAX_STATUS]}
        body |= {"target_url": url} if url and len(url) <= 255 else {}
        try:
            self._send("POST", f"{self._repository}/statuses/{commit}", body)
        except HostRefusedError as error:
            # A status is a job in a pipeline of one of the project's own branches.
            if "References for commit" in str(error):
                return "GitLab takes no status for a commit that only a fork holds."
            if "403 Forbidden" in str(error):
                return "GitLab refused the status. On a protected branch it needs merge rights."
            if not (status == "pending" and "Cannot transition status" in str(error)):
                raise  # else it is pending already
        return None

    def link(self, commit: str, path: str, line: int | None) -> str:
        url = f"{self.web}/{self.settings.name}/-/blob/{commit}/{quote(path)}"
        return f"{url}#L{line}" if line else url

    def _create_pull(self, branch: str, base: str, title: str, body: str) -> Pull:
        asked = {"source_branch": branch, "target_branch": base, "title": title}
        path = f"{self._repository}/merge_requests"
        with self._read():
            return _pull(self._send("POST", path, asked | {"description": body}))

    def _own_comments(self, number: int) -> Iterator[tuple[int, str]]:
        me = self._send("GET", "/user")["id"]
        for note in self._listed(f"{self._repository}/merge_requests/{number}/notes", sort="asc"):
            if note["author"]["id"] == me and not note["system"]:
                yield note["id"], note["body"]

    def _write_comment(self, number: int, id: int | None, body: str) -> str:
        path = f"{self._repository}/merge_requests/{number}/notes"
        note = self._send(*(("PUT", f"{path}/{id}") if id else ("POST", path)), {"body": body})
        return f"{self.web}/{self.settings.name}/-/merge_requests/{number}#note_{note['id']}"

    def _verify(self, secret: bytes, headers: Mapping[str, str], body: bytes) -> None:
        require_same(headers.get("x-gitlab-token", ""), secret)

    def _delivered(self, headers: Mapping[str, str], payload: dict[str, Any]) -> Delivery:
        delivery = Delivery(
            id=headers.get("idempotency-key", ""),  # the same for each retry, since GitLab 17.4
            event=str(payload["object_kind"])[:100],
            actor=(payload.get("user") or {}).get("username", ""),
        )
        named = (payload.get("project") or {}).get("path_with_namespace", "")
        ours = named.casefold() == self.settings.name.casefold()
        if ours and delivery.event == "push":
            actor = str(payload.get("user_username") or "")
            return delivery.but(actor=actor, pushed=branch_pushed(payload))
        if ours and delivery.event == "pipeline":
            return delivery.but(queued=_queued(payload))
        if not ours or delivery.event != "merge_request":
            return delivery
        given = payload["object_attributes"]
        if not given["last_commit"]:  # its branch holds no commit of its own yet
            return delivery
        # The payload has the author's id alone. The job reads the merge request afresh.
        pull = _pull(given | {"web_url": given["url"], "sha": given["last_commit"]["id"]})
        moved = given.get("oldrev") or {"target_branch", "draft"} & set(payload.get("changes", ()))
        wanted = given.get("action") in ("open", "reopen") or bool(moved)
        return delivery.but(pull=pull, wants_review=wanted)


def _queued(payload: dict[str, Any]) -> QueuedCommit | None:
    """The payload's `ref` is the source branch, so only git can tell whether it is a train's."""
    pipeline, request = payload["object_attributes"], payload.get("merge_request")
    if not request or pipeline["status"] not in _UNDER_WAY:
        return None
    return QueuedCommit(base=request["target_branch"], commit=pipeline["sha"])


def _pull(given: dict[str, Any]) -> Pull:
    return Pull(
        number=given["iid"],
        title=given["title"],
        url=given["web_url"],
        author=(given.get("author") or {}).get("username", ""),
        state=given["state"] if given["state"] in ("closed", "merged") else "open",
        draft=bool(given.get("draft")),
        base=given["target_branch"],
        head=given["source_branch"],
        commit=given["sha"],
        from_fork=given["source_project_id"] != given["target_project_id"],
    )
