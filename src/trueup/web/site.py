"""The projects that one server offers, and who a request is from."""

import hmac
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from starlette.requests import HTTPConnection

from trueup.core.access import TRUEUP, Identity
from trueup.core.errors import InputError
from trueup.workspace.config import Config
from trueup.workspace.sessions import signed_in
from trueup.workspace.tokens import authenticate, hashed
from trueup.workspace.workspace import Workspace

SESSION = "trueup_session"


@dataclass(frozen=True)
class Caller:
    home: Workspace
    who: Identity

    def open(self) -> Workspace:
        return self.home.for_server(self.who)


class Site:
    def __init__(self, homes: Sequence[Workspace]) -> None:
        self.homes: dict[str, Workspace] = {}
        for home in homes:
            _ = home.config
            if twin := self.homes.get(home.store.project):
                raise InputError(
                    f"{twin.folder} and {home.folder} are both the project {home.store.project}. "
                    "Serve one of them."
                )
            self.homes[home.store.project] = home
        # The link that `serve` prints stands for the shell, which only an embedded store trusts.
        self.local = {
            name: email
            for name, home in self.homes.items()
            if not home.store_url and (email := home.git.user_email())
        }
        self.local_code = secrets.token_urlsafe(24)
        self.url = homes[0].config.url.rstrip("/") if homes[0].config.url else None

    @property
    def config(self) -> Config:
        """The first project's trueup.yml holds the server's own settings."""
        return next(iter(self.homes.values())).for_server(TRUEUP).config

    def by_token(self, secret: str) -> Caller | None:
        for home in self.homes.values():
            with home.store.reading() as tx:
                if who := authenticate(tx, secret):
                    return Caller(home, who)
        return None

    def by_cookie(self, request: HTTPConnection) -> dict[str, Caller]:
        """By project, for those that the person may see."""
        secret = request.cookies.get(SESSION)
        found = (
            (name, home, signed_in(home.for_server(TRUEUP), secret))
            for name, home in self.homes.items()
            if secret
        )
        return {name: Caller(home, who) for name, home, who in found if who}


def bearer(request: HTTPConnection) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def csrf_token(request: HTTPConnection) -> str:
    """Another site can make a browser send the cookie, but cannot read it to work this out."""
    return hashed(f"csrf {request.cookies.get(SESSION, '')}")


def cookie_options(request: HTTPConnection) -> dict[str, Any]:
    # Lax, so that a link in a message opens signed in. No GET decides anything.
    secure = (request.app.state.site.url or str(request.url)).startswith("https:")
    return {"httponly": True, "samesite": "lax", "secure": secure}


def same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())
