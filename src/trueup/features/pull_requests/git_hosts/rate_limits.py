"""An API client that leaves a git host alone for as long as its rate limit asks."""

import re
import time
from datetime import timedelta
from typing import Any

import httpx

from trueup.connectors.http import Api, retry_after
from trueup.core.base import utc_now
from trueup.core.errors import UnavailableError
from trueup.features.pull_requests.settings import RepositorySettings

QUIET = 60.0  # seconds, where the host names no time. GitHub may ban whoever goes on sooner
LONGEST = 3600.0  # no limit's window is longer
_SAYS_LIMITED = re.compile(rb"(?i)rate limit|submitted too quickly")

_quiet_until: dict[str, float] = {}  # by address, since each attempt at a task has a new client


class HostApi(Api[RepositorySettings]):
    def _once(self, *request: Any) -> tuple[httpx.Response, bytes]:
        if (left := _quiet_until.get(self.url, 0) - time.monotonic()) > 0:
            raise self._limited(left)
        response, content = super()._once(*request)
        wait = _wait(response, content)
        # `send` itself waits out a 429 that names a time within the budget.
        retried = response.status_code == 429 and "retry-after" in response.headers
        if wait is not None and not (retried and wait < self._left()):
            _quiet_until[self.url] = time.monotonic() + wait
            raise self._limited(wait)
        return response, content

    def _limited(self, wait: float) -> UnavailableError:
        until = utc_now() + timedelta(seconds=wait)
        return UnavailableError(
            f"{self.name} limits the rate of requests. Try again after {until:%H:%M:%S} UTC."
        )


def _wait(response: httpx.Response, content: bytes) -> float | None:
    """In seconds, or None if this is no rate limit. GitHub's may be a 403 or a 422."""
    status, headers = response.status_code, response.headers
    if status not in (403, 422, 429):
        return None
    if "retry-after" in headers:
        return min(retry_after(headers["retry-after"]), LONGEST)
    for prefix in ("x-ratelimit", "ratelimit"):  # GitHub's, and GitLab's
        reset = headers.get(f"{prefix}-reset", "")
        if headers.get(f"{prefix}-remaining") == "0" and reset.isdecimal():
            return min(max(float(reset) - time.time(), 1), LONGEST)
    return QUIET if status == 429 or _SAYS_LIMITED.search(content) else None
