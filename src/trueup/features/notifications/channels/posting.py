"""Posting JSON to a URL that may itself be the secret."""

import json
import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import httpx

from trueup.connectors.http import retry_after
from trueup.core.messages import SendError

TIMEOUT = 15.0

logging.getLogger("httpx").setLevel(logging.WARNING)  # at INFO it logs each request's URL


def post(
    service: str,
    url: str,
    payload: dict[str, Any] | bytes,
    headers: Mapping[str, str] | None = None,
    advice: str = "Check that the webhook still exists and may post to its channel.",
) -> str:
    """Gives the start of the answer. A redirect is not followed."""
    sent = (
        payload if isinstance(payload, bytes) else json.dumps(payload, ensure_ascii=False).encode()
    )
    headers = {"Content-Type": "application/json", **(headers or {})}
    try:
        with httpx.stream("POST", url, content=sent, headers=headers, timeout=TIMEOUT) as response:
            body = next(response.iter_text(2_000), "")
    except httpx.HTTPError as error:  # its text may quote the URL
        raise SendError(
            f"{service} cannot be reached ({type(error).__name__}). "
            "Check the network, any proxy and the URL."
        ) from None
    if response.is_success:
        return body
    answer = f"{service} answered {response.status_code} {_code(body, url)}".strip()
    if response.status_code in (408, 429) or response.is_server_error:
        wait = retry_after(response.headers.get("Retry-After", ""))
        raise SendError(f"{answer}. If that lasts, see its status page.", wait=wait)
    raise SendError(f"{answer}. {advice}", permanent=True)


def _code(body: str, url: str) -> str:
    """Slack answers with a bare word, and Teams with JSON. Longer text may quote the URL."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        body = str(json.loads(body)["error"]["code"])
    return body if re.fullmatch(r"[A-Za-z_]{1,60}", body) and body not in url else ""
