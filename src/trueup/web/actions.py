"""The pages' buttons. Each posts a form to an operation, which meets the same gate as the API."""

from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from starlette.types import Message as Event

from trueup.core.errors import NotFoundError, TrueupError
from trueup.operations import all_operations
from trueup.operations.declare import Served
from trueup.web import results
from trueup.web.errors import describe
from trueup.web.feature_pages import feature_pages
from trueup.web.forms import Form, Refusal
from trueup.web.guard import NEEDS_TOKEN
from trueup.web.login import sign_in_page
from trueup.web.messages import Message, redirect
from trueup.web.rendering import SignInError, Visit, base_of, local_path, require_csrf, visit_to

router = APIRouter()
# Their answers exist nowhere else, so they are shown at once.
SHOWN = {"create_token": "token", "verify_audit": "verified", "run_quality_check": "checked"}
# Projects with embedded stores each have a halt of their own.
_IN_EVERY_STORE = ("stop", "resume")


@cache
def wordings() -> dict[str, Callable[[Any], Message]]:
    """By operation, what its answer means to whoever pressed the button."""
    return results.RESULTS | {n: say for p in feature_pages() for n, say in p.results.items()}


@router.post("/p/{project}/do/{name}")
async def do(request: Request, project: str, name: str) -> Response:
    async with request.form(max_files=0, max_fields=1_200) as sent:
        form = Form(request.scope["path"], {key: [*map(str, sent.getlist(key))] for key in sent})
    request.state.back = back = local_path(form.text("back"))
    request.state.typed = form.typed
    try:
        visit = await to_thread.run_sync(visit_to, request, project)
    except SignInError:
        problem = "Your session has ended, so nothing was done. Sign in, and try again."
        return await to_thread.run_sync(sign_in_page, request, back, problem)
    require_csrf(request, form.text("csrf"))
    operation = all_operations().get(name)
    if operation is None or operation.method != "POST":
        raise NotFoundError("No such action. Reload the page, and try again.")
    try:
        return await to_thread.run_sync(_press, visit, operation, form, back)
    except TrueupError as error:
        status, text = describe(error)
        if page := await _page_again(request, Refusal(text, status, form, back)):
            return page
        raise


def _press(visit: Visit, operation: Served, form: Form, back: str) -> Response:
    name, given, base = operation.name, form.arguments(operation.takes), base_of(visit.project)
    if name in _IN_EVERY_STORE:
        answer: Any = _in_every_store(visit, operation, given)
    else:
        answer = operation.invoke(visit.workspace, given)
    if name in SHOWN:
        return visit.page(SHOWN[name], answer=answer, back=back, streams={})
    message = wordings()[name](answer) if name in wordings() else Message("")
    to = back if message.page is None else f"{base}/{message.page}"
    at_end = to.startswith(f"{base}/chat/CHT-")  # where a chat goes on
    return redirect(visit.request, to + "#state" * at_end, message if message.text else None)


def _in_every_store(visit: Visit, operation: Served, given: dict[str, Any]) -> list[Any]:
    """A refusal in one project does not keep it from the others."""
    answers, refusals = {}, {}
    for project, caller in visit.callers.items():
        if (store := caller.home.store.url) not in answers:
            try:
                answers[store] = project, operation.invoke(caller.open(), given)
            except TrueupError as error:
                refusals[store] = project, error
    if left := [refusal for store, refusal in refusals.items() if store not in answers]:
        done, missed = (", ".join(name for name, _ in some) for some in (answers.values(), left))
        first = left[0][1]
        raise type(first)(f"Done for {done}, but not {missed}. {first}") if done else first
    return [answer for _, answer in answers.values()]


async def _page_again(request: Request, refusal: Refusal) -> Response | None:
    """The page that the form was on, as it is now, with the refusal. None if it cannot be had."""
    address, body = urlsplit(refusal.page), bytearray()
    if (path := unquote(address.path)).startswith((*NEEDS_TOKEN, "/login")):
        return None
    scope = {key: request.scope[key] for key in ("type", "scheme", "server", "headers")}
    scope |= {"method": "GET", "path": path, "raw_path": address.path.encode()}
    scope |= {"query_string": address.query.encode(), "state": {"refusal": refusal}}

    async def receive() -> Event:
        return {"type": "http.disconnect"}

    async def send(event: Event) -> None:
        body.extend(event.get("body", b""))

    await request.app(scope, receive, send)
    return HTMLResponse(bytes(body), refusal.status) if refusal.is_shown else None
