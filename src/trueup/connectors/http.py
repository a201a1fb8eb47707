"""The HTTP client for other systems' JSON APIs: retries, paging, a time budget and masking."""

import json
import os
import re
import ssl
import time
from base64 import b64encode
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache, cached_property, partial
from threading import Thread
from typing import Any, Generic
from urllib.parse import quote

import httpx
from typing_extensions import TypeVar

from trueup.core.base import utc_now
from trueup.core.connection_settings import ConnectionSettings, Endpoint
from trueup.core.errors import InputError, UnavailableError
from trueup.core.masking import safe_text, words_in


class ApiError(UnavailableError):
    """The system answered, and not with success."""

    def __init__(self, message: str, status: int, body: Any) -> None:
        super().__init__(message)
        self.status, self.body = status, body  # the body is as it came: never show or store it


def unreachable(name: str, url: str, error: httpx.HTTPError) -> UnavailableError:
    if isinstance(error, httpx.TimeoutException):
        return UnavailableError(
            f"{name} at {url} did not answer in time. "
            "If that lasts, raise its `timeout` and `budget` in trueup.yml."
        )
    untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
    step = "Name its authority in `ca_file`." if untrusted else "Check that it is up."
    return UnavailableError(f"Cannot reach {name} at {url} ({type(error).__name__}). {step}")


def refusal(name: str, method: str, path: str, status: int, content: bytes) -> ApiError:
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = None
    step = {
        **dict.fromkeys(range(300, 400), "That is a redirect. Set its `url` to the API itself."),
        401: "Check its credentials, in the variable that its `token_env` or `password_env` names.",
        403: "Check its credentials, and their rights in docs/connectors.md.",
        429: "It limits the rate of requests. Poll it less often.",
    }.get(
        status,
        "See its own logs."
        if status >= 500
        else "Check its `url`, its other settings and its version.",
    )
    return ApiError(f"{name} answered {status} to {method} {path}. {step}", status, body)


T = TypeVar("T")
Made = TypeVar("Made")

_ABOUT_ONE = (400, 403, 404, 409, 410, 422, 500)  # the next item's request may well succeed


def each(name: str, items: Iterable[T], read: Callable[[T], Iterable[Made]]) -> Iterator[Made]:
    """What `read` makes of every item. One that it cannot read is reported after the others."""
    odd, refusals = 0, []
    for item in items:
        try:
            yield from read(item)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            odd += 1  # the error may quote the item, and so a secret
        except ApiError as error:
            if error.status not in _ABOUT_ONE:
                raise
            refusals.append(error)
    if refusals:
        raise refusals[0]
    if odd:
        raise UnavailableError(
            f"{name} gave {odd} of its items in an unexpected form, and they are left out. "
            "Check its version against docs/connectors.md."
        )


def segment(name: object) -> str:
    """A name as one part of a URL's path."""
    text = quote(str(name), safe="")
    return text.replace(".", "%2E") if text in (".", "..") else text


def identity(item: Any) -> str:
    """For paging, which an item without an id must not stop."""
    return str(item.get("id") or item) if isinstance(item, dict) else str(item)


class Names:
    """Readable names for hops. Ask for the oldest first, so that a copy never takes its name."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def take(self, title: str | None, id: object) -> str:
        name = re.sub(r"[^\w.]+", "_", (title or "").lower()).strip("_")
        if not name or name in self._taken:
            name = f"{name or 'untitled'}-{id}"
        self._taken.add(name)
        return name


def oldest_first(items: Iterable[Any], created: str) -> list[Any]:
    def age(item: Any) -> tuple[str, str]:
        since = item.get(created) if isinstance(item, dict) else None
        return str(since or "~" * 20).zfill(20), identity(item)  # a number or an ISO time

    return sorted(items, key=age)


Cursor = TypeVar("Cursor")
Given = TypeVar("Given", bound=Endpoint, default=ConnectionSettings)

MAX_BYTES = 50_000_000
MAX_ITEMS = 50_000
_TRIES = 4
_FIRST_PAUSE = 0.25
_RATE_LIMITED = 8  # times as long, if it does not say how long: a limit's window is many seconds
_NO_WORD = 12  # a secret this long is masked even inside a word; `airflow` must not be

_usual_authorities = cache(httpx.create_ssl_context)  # loading them costs more than a poll


class Api(Generic[Given]):
    """The budget runs from the first request, until `renew`."""

    max_bytes: int | None = None  # of one answer, in place of MAX_BYTES

    def __init__(self, name: str, settings: Given, url: str | None = None) -> None:
        self.name, self.settings = name, settings
        self.url = str(settings.url or url).rstrip("/")
        self.headers: dict[str, str] = {"Accept": "application/json"}
        self._secrets: set[str] = set()
        self._asked: set[str] = set()  # the names in paths, such as those of jobs and tasks
        self._client: httpx.Client | None = None
        self._deadline: float | None = None

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    def renew(self) -> None:
        self._deadline = None

    def secret(self, variable: str) -> str:
        value = os.environ.get(variable, "").strip()
        if not (value and value.isprintable()):
            raise InputError(f"The connection {self.name} needs its secret. Set {variable}.")
        return self.hide(value)

    def hide(self, secret: str) -> str:
        """For one that the system gave, such as a session's token."""
        if secret:
            self._secrets.add(secret)
        return secret

    def authorize(self) -> None:
        """Sends `token_env` as a bearer token, else `username` and `password_env` as basic."""
        settings = self.settings
        if settings.token_env:
            self.headers["Authorization"] = f"Bearer {self.secret(settings.token_env)}"
        elif settings.password_env:
            pair = f"{settings.username}:{self.secret(settings.password_env)}"
            self.headers["Authorization"] = f"Basic {self.hide(b64encode(pair.encode()).decode())}"

    def safe(self, text: object, limit: int = 400) -> str:
        """The system's own words, such as an error or a log, fit to be shown and stored."""
        said = self._without_secrets(text)
        return said and safe_text(said, self._known | self._asked, limit)

    def fact(self, text: object, limit: int = 400) -> str:
        """A field that describes the system and no data, such as its version or our login."""
        return "".join(filter(str.isprintable, self._without_secrets(text)))[:limit].strip()

    @cached_property
    def _known(self) -> frozenset[str]:
        return self.settings.known_words()

    def _without_secrets(self, text: object) -> str:
        said = str(text)[:100_000]
        for secret in sorted(self._secrets, key=len, reverse=True):
            if len(secret) >= _NO_WORD:
                said = said.replace(secret, "*****")
            else:
                said = re.sub(rf"(?<![\w.]){re.escape(secret)}(?!\w)", "*****", said)
        return said

    def get(self, path: str, **params: Any) -> Any:
        return self.send("GET", path, params=params)

    def send(
        self,
        method: str,
        path: str,
        *,
        params: dict[str, Any] | None = None,
        body: Any = None,
        form: dict[str, str] | None = None,
        repeatable: bool | None = None,
        accept: Collection[int] = (),
        headers: dict[str, str] | None = None,
    ) -> Any:
        """The answer's JSON, or None for an empty one or a status in `accept`.

        A GET is `repeatable`, and so tried again after a lost connection or a 5xx. Anything else
        is sent again only after a 429, which says that nothing was done.
        """
        repeatable = method == "GET" if repeatable is None else repeatable
        asked = {key: value for key, value in (params or {}).items() if value is not None}
        self._asked |= words_in(path)
        sent = self.headers | (headers or {})
        tried = 0
        while True:
            tried += 1
            pause = _FIRST_PAUSE * 2 ** (tried - 1)
            try:
                response, content = self._in_time(
                    partial(self._once, method, path, asked, body, form, sent)
                )
            except httpx.InvalidURL:
                raise InputError(f"The `url` of {self.name} is no address. Mend it.") from None
            except httpx.HTTPError as error:  # its text may quote a header
                failure, again = unreachable(self.name, self.url, error), repeatable
            else:
                status = response.status_code
                if status in accept:
                    return None
                if response.is_success:
                    return self._parse(path, content) if content else None
                failure = refusal(self.name, method, path, status, content)
                again = status == 429 or (repeatable and status in (408, 500, 502, 503, 504))
                told = retry_after(response.headers.get("Retry-After", ""))
                pause = pause * _RATE_LIMITED if status == 429 and not told else max(pause, told)
            if not again or tried == _TRIES or pause >= self._left():
                raise failure
            time.sleep(pause)

    def pages(
        self,
        fetch: Callable[[Cursor | None], tuple[Sequence[T], Cursor | None]],
        key: Callable[[T], Hashable],
    ) -> Iterator[T]:
        """Each item once. `fetch` takes None at first, and gives None as the cursor at the end."""
        cursor: Cursor | None = None
        seen: set[Hashable] = set()
        idle = 0
        while True:
            items, cursor = fetch(cursor)
            idle += 1
            for item in items:
                if key(item) not in seen:
                    seen.add(key(item))
                    idle = 0
                    yield item
            if cursor is None:
                return
            # One page may be empty, or hold only what has moved down from the last. Three do not.
            if idle == 3:
                raise UnavailableError(
                    f"{self.name} pages in a circle, so its list is incomplete. "
                    "Check for a proxy that drops the paging parameters."
                )
            if len(seen) > MAX_ITEMS:
                raise UnavailableError(
                    f"{self.name} lists over {MAX_ITEMS:,} items. Let its user see fewer."
                )

    def _left(self) -> float:
        if self._deadline is None:
            self._deadline = time.monotonic() + self.settings.budget
        return self._deadline - time.monotonic()

    def _in_time(self, request: Callable[[httpx.Client], T]) -> T:
        """httpx times each read, which a trickle never meets, and does not time a DNS look-up."""
        answer: Future[T] = Future()
        client = self._client = self._client or httpx.Client(verify=self._trusted())

        def run() -> None:
            try:
                answer.set_result(request(client))
            except Exception as error:
                answer.set_exception(error)

        if (left := self._left()) > 0:
            thread = Thread(target=run, daemon=True)
            thread.start()
            thread.join(left)
        if answer.done():
            return answer.result()
        self.close()  # which fails the thread's next read
        raise UnavailableError(
            f"{self.name} took more than its {self.settings.budget:g} s. "
            "If that lasts, raise its `budget` in trueup.yml."
        )

    def _once(
        self,
        method: str,
        path: str,
        params: dict[str, Any],
        body: Any,
        form: dict[str, str] | None,
        headers: dict[str, str],
        client: httpx.Client,
    ) -> tuple[httpx.Response, bytes]:
        if not all(value.isascii() for value in headers.values()):
            raise InputError(f"The token of {self.name} is not ASCII. Copy it again.")

        def unless_given_up(event: str, _: object) -> None:
            # Or a write that waited for its connection could go out after its caller had gone on.
            if event.endswith("send_request_headers.started") and client.is_closed:
                raise httpx.ConnectTimeout("given up")

        with client.stream(
            method,
            self.url + path,
            params=params or None,
            json=body,
            data=form,
            headers=headers,
            timeout=self.settings.timeout,
            extensions={"trace": unless_given_up},
        ) as response:
            content = bytearray()
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > (most := self.max_bytes or MAX_BYTES):
                    raise UnavailableError(
                        f"{self.name} sent over {most:,} bytes for {path}. Check its `url`."
                    )
            return response, bytes(content)

    def _trusted(self) -> ssl.SSLContext:
        if not self.settings.ca_file:
            return _usual_authorities()
        try:
            return ssl.create_default_context(cafile=self.settings.ca_file)
        except OSError:
            raise InputError(
                f"{self.settings.ca_file}, the `ca_file` of {self.name}, is missing or holds no "
                "certificate. Name a PEM file."
            ) from None

    def _parse(self, path: str, content: bytes) -> Any:
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            raise UnavailableError(
                f"{self.name} did not answer {path} with JSON. Check its `url`, and any proxy."
            ) from None


_LONGEST_PAUSE = 6 * 3600.0
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def is_url(text: str, or_loopback: bool = True) -> bool:
    """Whether a secret may be sent there: by HTTPS, or by HTTP within this machine."""
    try:
        url = httpx.URL(text)
        return bool(url.host) and (
            url.scheme == "https"
            or (or_loopback and url.scheme == "http" and url.host in _LOOPBACK)
        )
    except (httpx.InvalidURL, ValueError):
        return False


def retry_after(header: str) -> float:
    if header.isdecimal():
        return min(float(header), _LONGEST_PAUSE)
    with suppress(ValueError, TypeError):
        left = (parsedate_to_datetime(header) - utc_now()).total_seconds()
        return min(max(left, 0), _LONGEST_PAUSE)
    return 0
