"""The pages. Each reads through the same operations as the API, and none changes anything."""

from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from trueup.approve.backups import backup_of, why_no_undo
from trueup.approve.decisions import writes_files_here
from trueup.approve.headlines import headline
from trueup.approve.inbox import deadlines
from trueup.approve.next_step import Viewer, next_step
from trueup.core.base import utc_now
from trueup.core.errors import InputError, NotFoundError
from trueup.core.text import LEVELS
from trueup.graph.hops import joined
from trueup.receipts.export import export
from trueup.receipts.issue import receipts
from trueup.web import drawing, graphs, wording
from trueup.web.feature_pages import feature_pages
from trueup.web.overview import overview
from trueup.web.rendering import Here, SignInError, Visit, base_of, download, visit_to
from trueup.workspace.published_catalog import has_catalog, stamp_of
from trueup.workspace.workers import workers

router = APIRouter()
_LISTED = 50


@router.get("/")
def inbox(request: Request, everyone: bool = False) -> Response:
    callers = request.app.state.site.by_cookie(request)
    if not callers:
        raise SignInError
    visits = [visit_to(request, name, callers) for name in callers]
    items, notices, requests, others = [], [], [], 0
    for visit in visits:
        found = visit.ask("get_inbox", everyone=everyone)
        clock, now = wording.Clock.of(visit.workspace), visit.workspace.as_of or utc_now()
        items += [(visit.project, clock, now, item) for item in found.incidents]
        notices += [(visit.project, clock, notice) for notice in found.notices]
        requests += [(visit.project, clock, r) for r in found.requests if not r.incident]
        others += found.others
    items.sort(key=lambda entry: entry[3].urgency)
    return visits[0].page(
        "inbox",
        items=items[:_LISTED],
        notices=notices[-_LISTED:],
        requests=requests,
        more=max(len(items) - _LISTED, 0),
        others=others,
        everyone=everyone,
        overviews=[overview(visit) for visit in visits],
        halt=None,  # it shows every project's
        streams=_streams(visits),
    )


@router.get("/p/{project}")
@router.get("/p/{project}/incidents")
def incidents(
    visit: Here, status: str = "open", asset: str = "", cursor: int | None = None
) -> Response:
    found = visit.ask("get_incident_history", status=status, asset=asset, cursor=cursor, limit=30)
    with visit.workspace.store.reading() as tx:
        facts = {
            "counts": tx.counts("incidents"),
            "last_scan": tx.last_scan(),
        }
    return visit.page("incidents", found=found, status=status, asset=asset, **facts)


@router.get("/p/{project}/incidents/{id}")
def incident(visit: Here, id: str) -> Response:
    workspace = visit.workspace
    found = visit.ask("get_incident", id=id)
    viewer = Viewer(
        name=workspace.who.name,
        domains=workspace.config.domains,
        writes_files=writes_files_here(workspace),
        has_worker=any(worker.writes for worker in workers(workspace)),
    )
    with workspace.store.reading() as tx:
        step = next_step(tx, found, [*found.earlier_proposals, *found.proposals], viewer)
        tasks = {p.id: tx.tasks(subject=p.id, last=1) for p in found.proposals if p.plan}
        notices = [notice for notice in tx.open_notices() if notice.incident == found.id]
        no_undo = {p.id: why_no_undo(backup_of(tx, p)) for p in found.earlier_proposals}
    now, clock = workspace.as_of or utc_now(), wording.Clock.of(workspace)
    return visit.page(
        "incident",
        incident=found,
        headline=headline(found.cause),
        step=step,
        plots=list(filter(None, map(drawing.plot, found.charts))),
        picture=graphs.blast_radius(workspace, found),
        timeline=visit.ask("get_timeline", id=id).timeline,
        receipts={signed.receipt.proposal: signed for signed in receipts(workspace, found.id)},
        tasks=tasks,
        notices=notices,
        no_undo=no_undo,
        domains=workspace.config.domains,
        due=min(deadlines(found, None, now, clock.zone), default=None),
        now=now,
        writes_files=viewer.writes_files,
        has_worker=viewer.has_worker,
    )


@router.get("/p/{project}/proposals/{id}/diff")
def diff(visit: Here, id: str) -> Response:
    proposal = visit.ask("get_proposal", id=id)
    if not proposal.diff:
        raise NotFoundError(f"{proposal.id} changes no files, so it has no diff.")
    return download(proposal.diff, f"{proposal.id}.patch")


@router.get("/p/{project}/catalog")
def catalog(visit: Here, q: str = "", kind: str = "", cursor: int | None = None) -> Response:
    if not has_catalog(visit.workspace):
        return visit.page("unscanned", title="Catalog")
    found = visit.ask("search_catalog", query=q, kind=kind, cursor=cursor, limit=50)
    return visit.page("catalog", found=found, q=q, kind=kind, stamp=stamp_of(visit.workspace))


@router.get("/p/{project}/catalog/{asset:path}")
def asset(visit: Here, asset: str, column: str = "") -> Response:
    found = visit.ask("explain_table", asset=asset, limit=500)
    graph, traced = visit.workspace.published.graph, None
    if column:  # uncut, since dashboards and syncs come last
        asked = {"asset": found.asset, "column": column, "limit": 10_000}
        traced = visit.ask("trace_cross_platform_lineage", **asked)
    return visit.page(
        "asset",
        asset=found,
        plot=found.chart and drawing.plot(found.chart),
        picture=graphs.neighbours(joined(visit.workspace.graph), found.asset),
        facts=visit.ask("list_facts", asset=found.asset, rejected=True).facts,
        traced=traced,
        reach=graphs.reach(graph, found.asset, graph.descendants(found.asset)),
        column_reach=traced and graphs.reach(graph, found.asset, traced.downstream),
    )


@router.get("/p/{project}/coverage")
def coverage(visit: Here, asset: str = "") -> Response:
    if not has_catalog(visit.workspace):
        return visit.page("unscanned", title="Coverage")
    found = visit.ask("get_coverage", asset=asset, limit=500)
    return visit.page("coverage", found=found, asset=asset)


@router.get("/p/{project}/why")
def why(
    visit: Here,
    asset: str,
    column: str = "",
    measure: str = "",
    on: str = "",
    against: str = "",
    where: str = "",
) -> Response:
    asked = {"column": column, "measure": measure, "on": on, "against": against, "where": where}
    try:
        answer = visit.ask("explain_number", asset=asset, **asked)
    except InputError as error:  # the form keeps what was typed
        return visit.page("why", 400, asset=asset, asked=asked, answer=None, refusal=str(error))
    # Along the lineage: the cause with the longest way down to the number comes first.
    causes = sorted(answer.causes, key=lambda cause: -len(cause.path))
    effects = [*(cause.effect for cause in causes), answer.unexplained]
    bars = drawing.waterfall(answer.expected, effects) if answer.unexplained is not None else []
    shown = {"answer": answer, "causes": causes, "bars": bars}
    # With no stream, or every event would ask the warehouse again.
    return visit.page("why", asset=asset, asked=asked, streams={}, **shown)


@router.get("/p/{project}/steward")
def steward(visit: Here) -> Response:
    jobs = {name: job for pages in feature_pages() for name, job in pages.steward.items()}
    return visit.page("steward", jobs=jobs)


@router.get("/p/{project}/proposals/{id}")
def proposal(visit: Here, id: str) -> Response:
    workspace, found = visit.workspace, visit.ask("get_proposal", id=id)
    if found.incident:
        return RedirectResponse(f"{base_of(visit.project)}/incidents/{found.incident}", 303)
    with workspace.store.reading() as tx:
        tasks = {found.id: tx.tasks(subject=found.id, last=1)}
        undos = [other for other in tx.proposals("") if other.undoes == found.id]
        undoing = tx.tasks(subject=undos[-1].id, last=1) if undos else []
    return visit.page(
        "request",
        proposal=found,
        undoing=undoing,
        receipts={signed.receipt.proposal: signed for signed in receipts(workspace, found.id)},
        tasks=tasks,
        domains=workspace.config.domains,
        writes_files=writes_files_here(workspace),
        has_worker=bool(workers(workspace)),
    )


@router.get("/p/{project}/tasks")
def tasks(visit: Here, cursor: int | None = None) -> Response:
    return visit.page("tasks", found=visit.ask("list_tasks", cursor=cursor))


@router.get("/p/{project}/tasks/{id}")
def task(visit: Here, id: str) -> Response:
    found = visit.ask("get_task", id=id)
    proposal, journal = None, ()
    if found.task.kind == "run":
        proposal = visit.ask("get_proposal", id=found.task.subject)
        with visit.workspace.store.reading() as tx:
            journal = getattr(tx.execution(proposal.id), "journal", ())
    answer = found.task.call and found.task.call.result  # that of an undo names the run it queued
    run = answer.get("task") if isinstance(answer, dict) else None
    return visit.page(
        "task",
        task=found.task,
        events=found.events,
        proposal=proposal,
        journal=journal,
        follower=run["id"] if isinstance(run, dict) else None,
        receipts=receipts(visit.workspace, proposal.id) if proposal else [],
    )


@router.get("/p/{project}/receipts")
def receipt_list(visit: Here, cursor: int | None = None) -> Response:
    """The first page has every project's newest. Older ones are paged through by project."""
    visits = [visit] if cursor else visit.everywhere()
    lists = [_receipts_of(one, cursor, 25 if cursor or len(visits) == 1 else 10) for one in visits]
    return visit.page("receipts", lists=lists, streams=_streams(visits))


def _receipts_of(visit: Visit, cursor: int | None, limit: int) -> dict[str, Any]:
    found, workspace = visit.ask("list_receipts", cursor=cursor, limit=limit), visit.workspace
    with workspace.store.reading() as tx:
        undone = {proposal.id for proposal in tx.proposals_in("undone")}
        may_drop = "decide" in workspace.who.scopes and not tx.halt()
    return {
        "project": visit.project,
        "clock": wording.Clock.of(workspace),
        "found": found,
        "undone": undone,
        "backups": visit.ask("list_backups").backups,
        "may_drop": may_drop,
    }


def _streams(visits: list[Visit]) -> dict[str, str]:
    return {base_of(visit.project): visit.cursor for visit in visits}


@router.get("/p/{project}/receipts/{id}")
def receipt(
    visit: Here, id: str, format: Literal["json", "markdown", "html", "key"] | None = None
) -> Response:
    found = visit.ask("get_receipt", id=id)
    if format == "key":
        for key in visit.ask("list_keys").keys:
            if key.id == found.key_id:
                return download(key.pem, f"trueup-{key.id[:16]}.pem")
        raise NotFoundError(f"The key that signed {found.receipt.id} is not known here.")
    if format:
        suffix = {"markdown": "md"}.get(format, format)
        return download(export(found, format), f"{found.receipt.id}.{suffix}")
    status = visit.ask("get_proposal", id=found.receipt.proposal).status
    return visit.page("receipt", found=found, receipt=found.receipt, undone=status == "undone")


@router.get("/p/{project}/audit")
def audit(visit: Here, subject: str = "", cursor: int | None = None) -> Response:
    found = visit.ask("list_audit", subject=subject.strip(), cursor=cursor)
    return visit.page("audit", found=found, subject=subject)


@router.get("/p/{project}/domains")
def domains(visit: Here) -> Response:
    return visit.page("domains", found=visit.ask("list_domains"), levels=LEVELS)


@router.get("/p/{project}/connections")
def connections(visit: Here) -> Response:
    return visit.page(
        "connections",
        # The Tasks page has the workers as they are now.
        connections=[c for c in visit.ask("list_connections").connections if c.name != "workers"],
        has_worker=bool(workers(visit.workspace)),
    )


@router.get("/p/{project}/access")
def access(visit: Here) -> Response:
    config = visit.workspace.config
    tokens = visit.ask("list_tokens").tokens
    return visit.page("access", tokens=tokens, config=config, now=utc_now())


@router.get("/p/{project}/stop")
def stop(visit: Here) -> Response:
    visits, halts = visit.everywhere(), {}
    for one in visits:
        with one.workspace.store.reading() as tx:
            halts[one.project] = tx.halt()
    scopes = {scope for one in visits for scope in one.workspace.who.scopes}
    return visit.page("stop", halts=halts, scopes=scopes, streams=_streams(visits))


@router.get("/p/{project}/events")
def events(visit: Here, after: int | None = None) -> Response:
    request = visit.request
    visit.workspace.require("read")
    response: Response = request.app.state.feeds[visit.project].respond(
        request,
        after and min(max(after, 0), 10**9),
        lambda: visit.project in request.app.state.site.by_cookie(request),
    )
    return response
