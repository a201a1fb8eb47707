"""Signing in: with OIDC, with a token, or with the link that `serve` prints."""

import base64
import json
import os
from functools import cache
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from trueup.core.access import TRUEUP
from trueup.core.errors import ForbiddenError, InputError
from trueup.core.settings import OidcSettings
from trueup.web.rendering import local_path, render, require_csrf
from trueup.web.site import SESSION, Site, cookie_options, same
from trueup.workspace import sessions

if TYPE_CHECKING:
    from trueup.connectors.oidc import Provider

router = APIRouter()
_PENDING = "trueup_login"


@router.get("/login")
def login(request: Request, code: str = "", next: str = "/") -> Response:
    site: Site = request.app.state.site
    if not code:
        return sign_in_page(request, next)
    if not (site.local and same(code, site.local_code)):
        return sign_in_page(
            request, next, "That link is from an earlier start. Use the newest one."
        )
    secret = sessions.new_secret()
    for name, person in site.local.items():
        sessions.sign_in(site.homes[name].for_server(TRUEUP), secret, person, local=True)
    return _signed_in(request, secret, next)


@router.post("/login")
def with_token(
    request: Request, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/"
) -> Response:
    caller = request.app.state.site.by_token(token.strip())
    if caller is None:
        return sign_in_page(request, next, "That token is mistyped, expired or revoked.")
    if "read" not in caller.who.scopes:
        return sign_in_page(request, next, "That token lacks the scope `read`. Use another.")
    secret = sessions.new_secret()
    sessions.sign_in(caller.open(), secret, caller.who.name, caller.who.token)
    return _signed_in(request, secret, next)


@router.get("/login/oidc")
def to_provider(request: Request, next: str = "/") -> Response:
    site: Site = request.app.state.site
    base = site.url or str(request.base_url).rstrip("/")
    url, pending = _provider(site).begin(f"{base}/login/callback")
    packed = base64.urlsafe_b64encode(json.dumps(pending | {"next": next[:500]}).encode()).decode()
    response = RedirectResponse(url, 303)
    response.set_cookie(_PENDING, packed.rstrip("="), max_age=600, **cookie_options(request))
    return response


@router.get("/login/callback")
def from_provider(request: Request) -> Response:
    site: Site = request.app.state.site
    try:
        packed = json.loads(base64.urlsafe_b64decode(request.cookies[_PENDING] + "=="))
        pending = {str(key): str(value) for key, value in packed.items()}
    except (KeyError, ValueError, AttributeError):
        return sign_in_page(
            request, "/", "That sign-in took too long, or began elsewhere. Start again."
        )
    person = _provider(site).finish(pending, request.query_params)
    opened = (home.for_server(TRUEUP) for home in site.homes.values())
    theirs = [workspace for workspace in opened if sessions.role_of(workspace.config, person)]
    if not theirs:
        raise ForbiddenError(
            f"{person} has no role in any project here. Ask an admin to add you to trueup.yml."
        )
    secret = sessions.new_secret()
    for workspace in theirs:
        sessions.sign_in(workspace, secret, person)
    response = _signed_in(request, secret, pending.get("next", "/"))
    response.delete_cookie(_PENDING)
    return response


@router.post("/logout")
def logout(request: Request, csrf: Annotated[str, Form()] = "") -> Response:
    require_csrf(request, csrf)
    for home in request.app.state.site.homes.values():
        sessions.sign_out(home, request.cookies.get(SESSION, ""))
    response = RedirectResponse("/login", 303)
    response.delete_cookie(SESSION)
    return response


def sign_in_page(request: Request, next: str, problem: str = "") -> Response:
    site: Site = request.app.state.site
    facts = {"oidc": bool(site.config.access.oidc), "local": bool(site.local)}
    status = 401 if problem else 200
    return render(request, "login", status, next=local_path(next), problem=problem, **facts)


def _signed_in(request: Request, secret: str, next: str) -> Response:
    response = RedirectResponse(local_path(next), 303)
    age = int(sessions.LIFETIME.total_seconds())
    response.set_cookie(SESSION, secret, max_age=age, **cookie_options(request))
    return response


def _provider(site: Site) -> "Provider":
    if not (settings := site.config.access.oidc):
        raise InputError("This server has no `access.oidc` in trueup.yml. Sign in with a token.")
    return _provider_for(settings)


@cache
def _provider_for(settings: OidcSettings) -> "Provider":
    from trueup.connectors.oidc import Provider

    return Provider(settings, os.environ.get("TRUEUP_OIDC_CLIENT_SECRET"))
