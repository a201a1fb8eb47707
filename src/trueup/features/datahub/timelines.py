"""An incident's course, as requests to raise, move and resolve it in DataHub."""

from typing import Any
from urllib.parse import quote

from trueup.catalog.lookup import known_graph
from trueup.core.errors import InputError, NotFoundError, TrueupError, UnavailableError
from trueup.core.incidents import CLOSED, Incident
from trueup.core.plans import Proposal
from trueup.features.datahub.search import asking
from trueup.features.datahub.steps import CatalogChange
from trueup.features.datahub.write_requests import dataset_of, request, require_opted_in
from trueup.features.datahub.writing import Writer, closed_to
from trueup.features.pull_requests.authority import effective_authority
from trueup.graph.graph import Graph
from trueup.workspace.workspace import Workspace

_KIND = "datahub timelines"  # by incident, the status last offered and its request
_STAGES = {
    "open": ("INVESTIGATION", "is open, and no fix waits."),
    "awaiting_approval": ("WORK_IN_PROGRESS", "has a fix that waits for an owner."),
    "awaiting_merge": ("WORK_IN_PROGRESS", "has a change of code that waits to be merged."),
    "repairing": ("WORK_IN_PROGRESS", "is being repaired."),
    "resolved": ("FIXED", "is resolved."),
    "dismissed": ("NO_ACTION_REQUIRED", "was dismissed."),
    "accepted": ("NO_ACTION_REQUIRED", "was accepted."),
}
_TYPES = {
    **dict.fromkeys(("stale_source", "early_run"), "FRESHNESS"),
    **dict.fromkeys(("partial_load", "duplicate_rows"), "VOLUME"),
    **dict.fromkeys(("run_failure", "code_change"), "OPERATIONAL"),
    "schema_change": "DATA_SCHEMA",
}


def propose_timeline(workspace: Workspace, id: str) -> Proposal:
    require_opted_in(workspace, ["incident"])
    with workspace.store.reading() as tx:
        incident = tx.incident(id)
    if made := _offer(workspace, known_graph(workspace), incident, raises=True):
        return made
    raise InputError(f"DataHub already shows {incident.id} as it is now.")


def offer_timelines(workspace: Workspace, graph: Graph) -> list[str]:
    """After a scan, and in words. Each status is offered once, so an owner's no stands."""
    if closed_to(workspace, ["incident"]) or not effective_authority(workspace.settings).may(
        "report"
    ):
        return []
    with workspace.store.reading() as tx:
        offered = tx.recall(_KIND)
        found = {one.id: one for one in (*map(tx.incident, offered), *tx.incidents(open_only=True))}
    notes = []
    for id, incident in found.items():
        closed = incident.status in CLOSED
        if offered.get(id, {}).get("status") != _status(workspace, incident):
            try:
                if made := _offer(workspace, graph, incident, raises=not closed):
                    notes.append(f"{made.id} waits for an owner: {made.title}.")
            except TrueupError as error:
                notes.append(f"{id} was not offered to DataHub. {error}")
                if isinstance(error, UnavailableError):
                    break
        if closed:
            with workspace.store.transaction() as tx:
                tx.forget(_KIND, id)
    return notes


def _offer(workspace: Workspace, graph: Graph, incident: Incident, raises: bool) -> Proposal | None:
    status, made = _status(workspace, incident), None
    # With the time, as another store's INC-1 is another incident.
    mark = f"trueup {graph.project} {incident.id} {incident.opened_at:%Y-%m-%dT%H:%M:%SZ}"
    near = dict.fromkeys((incident.cause.asset, *(one.asset for one in incident.symptoms)))
    assets = {urn: graph[id] for id in near if id in graph for urn in graph[id].urns}
    with asking(workspace) as hub:
        if not (urn := dataset_of(hub, assets)):
            raise NotFoundError("DataHub has none of its datasets within `datahub.scope`.")
        change = CatalogChange(urn=urn, field="incident", key=mark, before=None, after=None)
        before = Writer(workspace, hub).read(change)
        after = (before or _raised(workspace, incident, mark)) | {"status": status}
        if after != before and (before or raises):
            verb = "Raise" if not before else "Resolve" if incident.status in CLOSED else "Update"
            title = f"{verb} {incident.id} in DataHub"
            change = change.but(before=before, after=after)
            made = request(workspace, hub, assets[urn], title, [change])
    with workspace.store.transaction() as tx:
        last = (tx.recall_one(_KIND, incident.id) or {}).get("request")
        if last and last != (made and made.id) and (old := tx.proposal(last)).status == "pending":
            tx.save_proposal(old.but(status="superseded"))
            reason = f"{incident.id} has moved on."
            tx.audit(workspace.actor, "proposal.superseded", last, {"reason": reason})
        tx.remember(_KIND, incident.id, {"status": status, "request": made and made.id})
    return made


def _raised(workspace: Workspace, incident: Incident, mark: str) -> dict[str, Any]:
    cause = incident.cause
    parts = (
        incident.summary,
        *(one.claim for one in cause.evidence[:5]),
        _page(workspace, "incidents", incident.id),
        mark,
    )
    return {
        "title": f"{incident.id}: {incident.summary}"[:200],
        "description": "\n\n".join(filter(None, parts)),
        "type": _TYPES.get(cause.kind) or ("FIELD" if cause.column else "OPERATIONAL"),
    }


def _status(workspace: Workspace, incident: Incident) -> dict[str, str]:
    stage, words = _STAGES[incident.state]
    said = [incident.id, words, incident.resolution]
    if incident.status == "resolved":
        with workspace.store.reading() as tx:
            for signed in tx.receipts(incident=incident.id, last=1):
                said.append(f"Receipt: {_page(workspace, 'receipts', signed.id) or signed.id}")
    state = "RESOLVED" if incident.status in CLOSED else "ACTIVE"
    return {"state": state, "stage": stage, "message": " ".join(filter(None, said))}


def _page(workspace: Workspace, kind: str, id: str) -> str | None:
    site = workspace.settings.url
    return site and f"{site.rstrip('/')}/p/{quote(workspace.store.project, safe='')}/{kind}/{id}"
