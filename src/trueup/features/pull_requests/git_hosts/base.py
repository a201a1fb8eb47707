"""What the git hosts have in common."""

import json
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, ClassVar

from trueup.connectors.http import ApiError
from trueup.connectors.signatures import webhook_secret
from trueup.core.errors import InputError, NotFoundError, RefusedError, UnavailableError
from trueup.core.external_systems import Access
from trueup.core.pulls import Pull
from trueup.features.pull_requests.git_hosts.rate_limits import HostApi
from trueup.features.pull_requests.git_hosts.types import Delivery, Job, Remote, Status
from trueup.features.pull_requests.settings import RepositorySettings

CONTEXT = "trueup/review"  # the status's name, which a branch's protection can require
MAX_BODY = 65_000  # GitHub's limit is 65,536 characters, and the lowest of the three
MAX_TITLE = 250
MAX_STATUS = 140


class HostClient(ABC):
    title: ClassVar[str]
    usual_url: ClassVar[str | None] = None
    page_size: ClassVar[tuple[str, int]] = "per_page", 100

    def __init__(self, settings: RepositorySettings, job: Job) -> None:
        self.settings, self.job = settings, job
        self.web = str(settings.url or self.usual_url).rstrip("/")
        self.api = HostApi(self.title, settings.but(url=self.api_url()))

    @property
    @abstractmethod
    def _repository(self) -> str:
        """Its path in the API."""

    @abstractmethod
    def api_url(self) -> str: ...

    @abstractmethod
    def check(self) -> Access: ...

    @abstractmethod
    def _read_pull(self, number: int) -> Pull: ...

    @abstractmethod
    def pull_ref(self, number: int) -> str: ...

    @abstractmethod
    def queue_refs(self, base: str) -> str: ...

    @abstractmethod
    def pull_from(self, branch: str) -> Pull | None: ...

    @abstractmethod
    def close_pull(self, number: int) -> Pull: ...

    @abstractmethod
    def set_status(
        self, commit: str, status: Status, description: str, url: str | None
    ) -> str | None: ...

    @abstractmethod
    def link(self, commit: str, path: str, line: int | None) -> str: ...

    @abstractmethod
    def _create_pull(self, branch: str, base: str, title: str, body: str) -> Pull: ...

    @abstractmethod
    def _own_comments(self, number: int) -> Iterator[tuple[int, str]]:
        """The id and text of those that trueup's account wrote."""

    @abstractmethod
    def _write_comment(self, number: int, id: int | None, body: str) -> str: ...

    @abstractmethod
    def _verify(self, secret: bytes, headers: Mapping[str, str], body: bytes) -> None: ...

    @abstractmethod
    def _delivered(self, headers: Mapping[str, str], payload: dict[str, Any]) -> Delivery: ...

    def close(self) -> None:
        self.api.close()

    def remote(self) -> Remote:
        url = f"{self.web}/{self.settings.name}.git"
        pair = b64encode(f"x-access-token:{self._token()}".encode()).decode()
        config = {f"http.{url}.extraHeader": f"Authorization: Basic {self.api.hide(pair)}"}
        if self.settings.ca_file:
            config["http.sslCAInfo"] = self.settings.ca_file
        return Remote(url=url, config=config)

    def pull(self, number: int) -> Pull:
        try:
            with self._read():
                return self._read_pull(number)
        except HostRefusedError as error:
            if error.status != 404:
                raise
        self._send("GET", self._repository)  # a repository that is hidden gives 404 too
        raise NotFoundError(f"{self.settings.name} has no pull request {number}. Check the number.")

    def open_pull(self, branch: str, base: str, title: str, body: str) -> Pull:
        return self._create_pull(branch, base, title[:MAX_TITLE], body[:MAX_BODY])

    def comment(self, number: int, marker: str, body: str) -> str:
        with self._read():
            own = (id for id, text in self._own_comments(number) if text.startswith(marker))
            return self._write_comment(number, next(own, None), f"{marker}\n{body}"[:MAX_BODY])

    def delivery(self, headers: Mapping[str, str], body: bytes) -> Delivery:
        secret = webhook_secret(self.settings.webhook_secret_env, "repository")
        self._verify(secret, headers, body)
        try:
            delivery = self._delivered(headers, json.loads(body))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise InputError(
                f"That is no webhook of {self.title}. Set its content type to application/json."
            ) from None
        return delivery.but(id=delivery.id[:100] or sha256(body).hexdigest())

    def _token(self) -> str:
        assert self.settings.token_env
        return self.api.secret(self.settings.token_env)

    def _send(
        self, method: str, path: str, body: Any = None, token: str | None = None, **params: Any
    ) -> Any:
        """Each request has the whole budget, since a review lies between two of them."""
        headers = {"Authorization": f"Bearer {token or self._token()}"}
        self.api.renew()
        try:
            repeatable = method != "POST"
            return self.api.send(
                method, path, params=params, body=body, headers=headers, repeatable=repeatable
            )
        except ApiError as error:
            # 409: GitLab is updating a status.
            if error.status in (408, 409, 429) or error.status >= 500:
                raise
            said = _reason(error.body)
            why = f" ({self.api.safe(said, 200)})" if said else ""
            raise HostRefusedError(
                f"{self.title} answered {error.status} to {method} {path}{why}. Check `repository` "
                "in trueup.yml, and the rights in docs/review.md.",
                error.status,
            ) from None

    def _listed(self, path: str, **params: Any) -> Iterator[dict[str, Any]]:
        """A server may cut a page short, so the list ends with the first that holds nothing new."""
        name, size = self.page_size
        seen: set[int] = set()

        def fetch(page: int | None) -> tuple[list[dict[str, Any]], int | None]:
            items = self._send("GET", path, None, None, page=page or 1, **{name: size}, **params)
            fresh = {item["id"] for item in items} - seen
            seen.update(fresh)
            return items, (page or 1) + 1 if fresh else None

        return self.api.pages(fetch, lambda item: item["id"])

    @contextmanager
    def _read(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UnavailableError(
                f"{self.web} did not answer as {self.title} does. Check `repository.url`."
            ) from None


class HostRefusedError(RefusedError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def _reason(answer: Any) -> str:
    if not isinstance(answer, dict):
        return ""
    # GitLab tells of a token's scope or expiry, and of a bad parameter, in the other two.
    said = answer.get("message") or answer.get("error_description") or answer.get("error")
    # GitHub's message may be only "Validation Failed", with the reason in `errors`.
    errors = answer.get("errors")
    details = (
        one.get("message") or one.get("code") if isinstance(one, dict) else one
        for one in (errors if isinstance(errors, list) else [errors])
    )
    return ": ".join(map(str, filter(None, (said, *details))))


def token_gaps(job: Job, can_write: bool) -> tuple[str, ...]:
    need = "Its account cannot write to the repository, which a status and a branch need."
    return () if can_write or job == "read" else (need,)


def branch_pushed(payload: dict[str, Any]) -> str:
    """Empty for a tag, and for a branch that was deleted: its commit is all zeros."""
    before, _, branch = payload["ref"].partition("refs/heads/")
    return str(branch) if not before and payload["after"].strip("0") else ""
