"""The routes and payloads that Gitea shares with GitHub."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

from trueup.connectors.signatures import require_same, signature
from trueup.core.pulls import Pull
from trueup.features.pull_requests.git_hosts.base import (
    CONTEXT,
    MAX_STATUS,
    HostClient,
    branch_pushed,
)
from trueup.features.pull_requests.git_hosts.types import Delivery, QueuedCommit, Status

_QUEUE = "gh-readonly-queue"
_NEW_CODE = ("opened", "reopened", "synchronize", "synchronized", "ready_for_review")


class GitHubLike(HostClient):
    @property
    def _repository(self) -> str:
        return f"/repos/{self.settings.name}"

    @abstractmethod
    def _login(self) -> str: ...

    def _read_pull(self, number: int) -> Pull:
        return _pull(self._send("GET", f"{self._repository}/pulls/{number}"))

    def pull_ref(self, number: int) -> str:
        return f"refs/pull/{number}/head"

    def queue_refs(self, base: str) -> str:
        return f"refs/heads/{_QUEUE}/{base}/pr-*"

    def close_pull(self, number: int) -> Pull:
        path = f"{self._repository}/pulls/{number}"
        with self._read():
            return _pull(self._send("PATCH", path, {"state": "closed"}))

    def set_status(self, commit: str, status: Status, description: str, url: str | None) -> None:
        body = {"state": status, "context": CONTEXT, "description": description[:MAX_STATUS]}
        body |= {"target_url": url} if url else {}
        self._send("POST", f"{self._repository}/statuses/{commit}", body)

    def _own_pull(self, branch: str, **filters: str) -> Pull | None:
        with self._read():
            pulls = map(_pull, self._listed(f"{self._repository}/pulls", state="all", **filters))
            return next((p for p in pulls if p.head == branch and not p.from_fork), None)

    def _create_pull(self, branch: str, base: str, title: str, body: str) -> Pull:
        asked = {"title": title, "head": branch, "base": base, "body": body}
        with self._read():
            return _pull(self._send("POST", f"{self._repository}/pulls", asked))

    def _own_comments(self, number: int) -> Iterator[tuple[int, str]]:
        me = self._login().casefold()
        for one in self._listed(f"{self._repository}/issues/{number}/comments"):
            if _who(one["user"]).casefold() == me:
                yield one["id"], one.get("body") or ""

    def _write_comment(self, number: int, id: int | None, body: str) -> str:
        method, path = ("PATCH", f"comments/{id}") if id else ("POST", f"{number}/comments")
        written = self._send(method, f"{self._repository}/issues/{path}", {"body": body})
        return str(written["html_url"])

    def _verify(self, secret: bytes, headers: Mapping[str, str], body: bytes) -> None:
        require_same(headers.get("x-hub-signature-256", ""), signature(secret, body))

    def _delivered(self, headers: Mapping[str, str], payload: dict[str, Any]) -> Delivery:
        delivery = Delivery(
            id=headers.get("x-github-delivery", ""),
            event=headers.get("x-github-event", "")[:100],
            actor=_who(payload.get("sender")),
        )
        named = (payload.get("repository") or {}).get("full_name", "")
        ours = named.casefold() == self.settings.name.casefold()
        if ours and delivery.event == "push":
            branch = branch_pushed(payload)
            # Only an App is sent `merge_group`. A repository's webhook sees the queue's branch.
            if queue := re.fullmatch(rf"{_QUEUE}/(.+)/pr-[^/]+", branch):
                return delivery.but(queued=QueuedCommit(base=queue[1], commit=payload["after"]))
            return delivery.but(pushed=branch)
        if ours and delivery.event == "merge_group" and payload["action"] == "checks_requested":
            group = payload["merge_group"]
            base = group["base_ref"].removeprefix("refs/heads/")
            return delivery.but(queued=QueuedCommit(base=base, commit=group["head_sha"]))
        if not ours or delivery.event != "pull_request":
            return delivery
        aimed_elsewhere = bool({"base", "ref"} & set(payload.get("changes") or ()))
        wanted = payload["action"] in _NEW_CODE or aimed_elsewhere
        return delivery.but(pull=_pull(payload["pull_request"]), wants_review=wanted)


def _who(user: dict[str, Any] | None) -> str:
    return str((user or {}).get("login", ""))


def _pull(given: dict[str, Any]) -> Pull:
    head, base = given["head"], given["base"]
    # Once its branch is deleted, Gitea keeps that name in `label` alone.
    branch = head["label"] if head["ref"].startswith("refs/pull/") else head["ref"]
    return Pull(
        number=given["number"],
        title=given["title"],
        url=given["html_url"],
        author=_who(given["user"]),
        state="merged" if given.get("merged_at") else given["state"],
        draft=bool(given.get("draft")),
        base=base["ref"],
        head=branch,
        commit=head["sha"],
        from_fork=(head.get("repo") or {}).get("id") != base["repo"]["id"],
    )
