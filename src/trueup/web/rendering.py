"""Turning a request into a page: who is looking, at which project, and the templates."""

import re
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PackageLoader, StrictUndefined

from trueup.core.errors import ForbiddenError, NotFoundError, TrueupError
from trueup.core.features import FEATURES
from trueup.core.markdown import visible
from trueup.operations import all_operations
from trueup.receipts import wording
from trueup.web import forms, messages, prose
from trueup.web import wording as words
from trueup.web.feature_pages import feature_pages
from trueup.web.navigation import navigation
from trueup.web.site import Caller, csrf_token, same
from trueup.workspace.workspace import Workspace


class SignInError(Exception):
    """The browser has no session, and is sent to sign in."""


@dataclass
class Visit:
    request: Request
    callers: dict[str, Caller]
    project: str
    workspace: Workspace
    cursor: str  # the last event before the page was read, from which its updates start

    def ask(self, operation: str, /, **arguments: Any) -> Any:
        given = {name: value for name, value in arguments.items() if value not in (None, "")}
        return all_operations()[operation].invoke(self.workspace, given)

    def everywhere(self) -> list["Visit"]:
        """This project first, then each other one that the person may see."""
        others = (name for name in self.callers if name != self.project)
        return [self, *(_visit_as(self.request, name, self.callers) for name in others)]

    def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        with self.workspace.store.reading() as tx:
            halt = tx.halt()
        shared = {
            "project": self.project,
            "projects": list(self.callers),
            "base": base_of(self.project),
            "who": self.workspace.who,
            "halt": halt,
            "navigation": navigation(self.workspace),
            "as_of": self.workspace.as_of,
            "streams": {base_of(self.project): self.cursor},
            "clock": words.Clock.of(self.workspace),
        }
        for more in filter(None, (pages.values.get(template) for pages in feature_pages())):
            values |= more(self.workspace, values)
        return render(self.request, template, status, **shared | values)


def visit_to(request: Request, project: str, callers: dict[str, Caller] | None = None) -> Visit:
    callers = callers or request.app.state.site.by_cookie(request)
    if not callers:
        raise SignInError
    if project not in callers:
        raise NotFoundError(f"You have no project called {project[:80]!r} here.")
    request.state.caller = callers[project]
    return _visit_as(request, project, callers)


def _visit_as(request: Request, project: str, callers: dict[str, Caller]) -> Visit:
    with callers[project].home.store.reading() as tx:
        return Visit(request, callers, project, callers[project].open(), str(tx.last_event()))


def _visit(request: Request, project: str) -> Visit:
    return visit_to(request, project)


Here = Annotated[Visit, Depends(_visit)]


def base_of(project: str) -> str:
    return f"/p/{quote(project, safe='')}"


def local_path(path: str) -> str:
    """A place on this server, so that a link cannot send somebody elsewhere after they act."""
    return path if re.fullmatch(r"/(?![/\\])[!-~]*", path) and "\\" not in path else "/"


def require_csrf(request: Request, given: str) -> None:
    if not same(given, csrf_token(request)):
        raise ForbiddenError("That form is from another session. Reload the page, and try again.")


def to_login(request: Request) -> Response:
    here = request.url.path + (f"?{request.url.query}" if request.url.query else "")
    return RedirectResponse(
        f"/login?{urlencode({'next': here if request.method == 'GET' else '/'})}", 303
    )


def error_page(request: Request, status: int, message: str) -> Response:
    values = {"code": status, "message": message, "back": getattr(request.state, "back", "/")}
    try:
        callers = request.app.state.site.by_cookie(request)
        named = request.path_params.get("project", "")
        visit = visit_to(request, named if named in callers else next(iter(callers), ""), callers)
        return visit.page("error", status, streams={}, **values)
    except (SignInError, TrueupError):  # nobody is signed in, or the store is what failed
        return render(request, "error", status, **values)


def render(request: Request, template: str, status: int, /, **values: Any) -> Response:
    query = request.scope["query_string"].decode("latin-1")
    shared = {
        "who": None,
        "path": request.url.path,
        "here": quote(request.scope["path"]) + f"?{query}" * bool(query),
        "csrf": csrf_token(request),
        "result": (message := messages.waiting(request)),
        "refused": None,
        "typed": getattr(request.state, "typed", {}),  # shown where no form can hold it
    }

    def html(**more: Any) -> str:
        return _templates().get_template(f"{template}.html").render(shared | values | more)

    refusal: forms.Refusal | None = getattr(request.state, "refusal", None)
    if refusal and status == 200:
        page, has_form = forms.restore(html(refused=refusal), refusal)
        if not has_form:
            page, _ = forms.restore(html(refused=refusal, typed=refusal.form.typed), refusal)
        refusal.is_shown = True
        return HTMLResponse(page, refusal.status)
    response = HTMLResponse(html(), status)
    if message:
        response.delete_cookie(messages.COOKIE)
    return response


@cache
def _templates() -> Environment:
    features = (str(files(f"trueup.features.{name}") / "templates") for name in FEATURES)
    templates = Environment(
        loader=ChoiceLoader([PackageLoader("trueup.web"), FileSystemLoader(list(features))]),
        autoescape=True,
        finalize=visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    static = files("trueup.web").joinpath("static")
    version = sha256(b"".join(f.read_bytes() for f in sorted(static.iterdir(), key=str)))
    templates.globals |= {"words": words, "signed": wording, "base_of": base_of}
    templates.globals["page_of"] = prose.PAGES
    templates.filters |= {"capfirst": words.capfirst, "ticked": prose.with_buttons}
    templates.filters["breakable"] = prose.breakable
    templates.globals["version"] = version.hexdigest()[:10]
    templates.filters["part"] = lambda text: quote(text, safe="")
    return templates


def download(text: str, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(text, media_type="application/octet-stream", headers=headers)
