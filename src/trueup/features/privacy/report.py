"""Running the classification, and reading the last one with the owners' decisions on it."""

from collections.abc import Sequence

from trueup.core.base import Progress, digest, quiet, utc_now
from trueup.core.errors import InputError, suggest
from trueup.core.plans import Proposal
from trueup.features.privacy.classify import Key, classify, key
from trueup.features.privacy.settings import PRIVACY
from trueup.features.privacy.types import Classification, Classified
from trueup.graph.graph import Graph
from trueup.graph.selectors import select
from trueup.store.transaction import Transaction
from trueup.workspace.scan_history import ScanHistory, open_lab
from trueup.workspace.workspace import Workspace

_KIND = "privacy"
_OFFERS = "privacy offers"
_OPEN = ("pending", "approved", "running")


def classify_columns(
    workspace: Workspace, selectors: Sequence[str] = (), progress: Progress = quiet
) -> Classified:
    """Of the selected assets. What is stored about the others stays."""
    graph = workspace.graph
    chosen = selected(graph, selectors)
    needed = chosen.union(*map(graph.ancestors, chosen)) if selectors else chosen
    with workspace.store.reading() as tx:
        rejected = {one for one, proposal in _offers(tx).items() if proposal.status == "rejected"}
    lab = open_lab(workspace, ScanHistory(), utc_now())
    found = classify(lab, needed, PRIVACY.of(workspace.settings).sample_rows, rejected, progress)
    with workspace.store.transaction() as tx:
        # They take this run's time, so what was written or undone since their own goes in now.
        earlier = _with_writes(tx, _stored(tx), _offers(tx)).columns
        others = (c for c in earlier if c.asset in graph and c.asset not in needed)
        every = found.but(columns=(*found.columns, *others))
        tx.remember(_KIND, "last", every.model_dump(mode="json"))
        return _decided(tx, found.but(columns=tuple(c for c in found.columns if c.asset in chosen)))


def last_classified(workspace: Workspace) -> Classified:
    with workspace.store.reading() as tx:
        return _decided(tx, _stored(tx))


def selected(graph: Graph, selectors: Sequence[str]) -> set[str]:
    """Each is a dbt selector, or any name of an asset."""
    chosen: set[str] = set() if selectors else set(graph.assets)
    for selector in selectors:
        named = graph.find(selector)
        if not (some := {named.id} if named else set(select(graph, [selector]))):
            hint = suggest(selector, (asset.label for asset in graph.assets.values()))
            raise InputError(f"{selector} matches no asset.{hint or ' `dbt ls` lists the names.'}")
        chosen |= some
    return chosen


def note_offer(tx: Transaction, one: Classification, proposal: Proposal) -> None:
    tx.remember(_OFFERS, digest(key(one)), {"key": key(one), "proposal": proposal.id})


def _stored(tx: Transaction) -> Classified:
    return Classified.model_validate(tx.recall_one(_KIND, "last") or {})


def _offers(tx: Transaction) -> dict[Key, Proposal]:
    """The newest request for each mark. `reconsider` offers a rejected one's plan again."""
    offers = tx.recall(_OFFERS).values()
    proposals = {id: tx.proposal(id) for id in {offer["proposal"] for offer in offers}}
    if rejected := [one for one in proposals.values() if one.status == "rejected"]:
        newest = {one.plan.digest: one for one in tx.proposals("") if one.plan}
        proposals |= {one.id: newest[one.plan.digest] for one in rejected if one.plan}
    return {tuple(offer["key"]): proposals[offer["proposal"]] for offer in offers}


def _with_writes(tx: Transaction, found: Classified, offers: dict[Key, Proposal]) -> Classified:
    """With the marks that were written or undone since the run. A later run knows better."""
    undos = {undo.undoes: undo.id for undo in tx.requests("done") if undo.undoes}

    def written(one: Classification) -> Classification:
        proposal = offers.get(key(one))
        if not (proposal and found.at and proposal.status in ("done", "undone")):
            return one
        execution = tx.execution(undos.get(proposal.id, proposal.id))
        if not (execution and execution.started_at > found.at):
            return one
        if proposal.status == "undone":
            return one.but(state="new", proposal=None)
        return one.but(state="marked", proposal=proposal.id)

    return found.but(columns=tuple(map(written, found.columns)))


def _decided(tx: Transaction, found: Classified) -> Classified:
    offers = _offers(tx)

    def decided(one: Classification) -> Classification:
        proposal = offers.get(key(one))
        if not proposal or one.state == "marked":
            return one
        if proposal.status in _OPEN:
            return one.but(state="proposed", proposal=proposal.id)
        if proposal.status == "rejected":
            return one.but(state="rejected", proposal=proposal.id)
        return one

    return found.but(columns=tuple(map(decided, _with_writes(tx, found, offers).columns)))
