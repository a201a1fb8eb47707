"""The message that follows a button, on its way from the POST to the page that shows it once.

It travels in a cookie that is signed with the session's secret. So no link can make one, any
instance of the server can read it, and nothing is written to the store.
"""

import base64
import hmac
import json
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote, urlsplit

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from trueup.web.site import SESSION, cookie_options, same

Tone = Literal["good", "busy", "wary", "bad", "quiet"]

COOKIE = "trueup_message"
_LIFETIME = 60  # seconds
_LONGEST = 2_000  # bytes, which leave the cookie under a browser's 4,096


@dataclass(frozen=True)
class Message:
    """Only what is finished is `good`. What waits for a worker or an owner is `busy`."""

    text: str
    tone: Tone = "good"
    page: str | None = None  # below the project's address, if not the page of the button


def redirect(request: Request, to: str, message: Message | None) -> Response:
    response = RedirectResponse(to, 303)
    if message:
        text = message.text.encode(errors="replace")
        cut = text[:_LONGEST].decode(errors="ignore") + "…" * (len(text) > _LONGEST)
        said = json.dumps([cut, message.tone], ensure_ascii=False).encode()
        packed = base64.urlsafe_b64encode(said).decode().rstrip("=")
        signed = f"{packed}.{_signature(request, unquote(urlsplit(to).path), packed)}"
        response.set_cookie(COOKIE, signed, max_age=_LIFETIME, **cookie_options(request))
    return response


def waiting(request: Request) -> Message | None:
    """The one for this page. A tab that only refreshes itself leaves it for the tab that asked."""
    packed, _, signature = request.cookies.get(COOKIE, "").partition(".")
    is_genuine = packed and same(signature, _signature(request, request.scope["path"], packed))
    if not is_genuine or "trueup-refresh" in request.headers:
        return None
    return Message(*json.loads(base64.urlsafe_b64decode(f"{packed}==")))


def _signature(request: Request, path: str, packed: str) -> str:
    secret, said = request.cookies.get(SESSION, ""), f"{path} {packed}"
    key, text = (one.encode(errors="replace") for one in (secret, said))
    return hmac.new(key, text, "sha256").hexdigest()
