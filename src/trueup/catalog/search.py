"""Finding assets by name, column, owner or tag, or by what is written about them."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from trueup.catalog.lookup import known_graph
from trueup.catalog.spelling import Speller
from trueup.core.assets import Asset
from trueup.core.base import Frozen
from trueup.workspace.workspace import Workspace


class Hit(Frozen):
    asset: str
    label: str
    kind: str
    materialized: str
    description: str  # its first 200 characters
    owners: tuple[str, ...]
    columns: tuple[str, ...]  # those that matched
    notes: tuple[str, ...] = ()  # the facts, notes and columns' descriptions that matched
    open_incidents: int


class Found(NamedTuple):
    hits: list[Hit]
    total: int
    corrected: str | None  # what was searched for in place of a misspelt query


class _Entry(NamedTuple):
    asset: Asset
    columns: list[str]
    notes: list[str]
    label: str  # this and `text` are in lower case
    text: str


class _Index:
    def __init__(self, entries: list[_Entry]) -> None:
        self.entries = sorted(entries, key=lambda entry: entry.label)

    def matching(self, words: list[str]) -> list[_Entry]:
        """Best first."""
        found = [entry for entry in self.entries if all(word in entry.text for word in words)]
        whole = " ".join(words)
        return sorted(found, key=lambda e: (e.label != whole, sum(w not in e.label for w in words)))

    def corrected(self, words: list[str]) -> list[str]:
        right = []
        for word in words:
            if not (found := self._speller.corrected(word)):
                return words
            right.append(found)
        return right

    @cached_property
    def _speller(self) -> Speller:
        return Speller((e.text for e in self.entries), (e.label for e in self.entries))


def search(workspace: Workspace, query: str, kind: str | None, offset: int, limit: int) -> Found:
    """A page of the assets that hold every word. A word that none holds is taken for a typo."""
    index, words, corrected = _index(workspace), query.casefold().split(), None
    found = index.matching(words)
    if not found and (right := index.corrected(words)) != words:
        words, found, corrected = right, index.matching(right), " ".join(right)
    found = [entry for entry in found if kind in (None, entry.asset.kind)]
    page = found[offset : offset + limit]
    with workspace.store.reading() as tx:
        counts = tx.open_incidents_by_asset([entry.asset.id for entry in page])

    def matched(texts: list[str], wanted: list[str]) -> list[str]:
        return [text for text in texts if any(word in text.casefold() for word in wanted)]

    hits = [
        Hit(
            asset=asset.id,
            label=asset.label,
            kind=asset.kind,
            materialized=asset.materialized,
            description=asset.description[:200],
            owners=asset.owners,
            columns=tuple(matched(columns, words)[:5]),
            notes=tuple(n[:200] for n in matched(notes, [w for w in words if w not in label])[:2]),
            open_incidents=counts.get(asset.id, 0),
        )
        for asset, columns, notes, label, _ in page
    ]
    return Found(hits, len(found), corrected if found else None)


def _index(workspace: Workspace) -> _Index:
    """Kept with the graph, which a change of the code or of a note replaces."""
    graph = known_graph(workspace)
    with workspace.store.reading() as tx:
        # No fact is ever edited or deleted, so these change whenever the ones to be found do.
        stamp = sum(tx.counts("facts").values()), [one.id for one in tx.facts(status="rejected")]
        if (kept := graph.memo.get("search")) and kept[0] == stamp:
            index: _Index = kept[1]
            return index
        facts, notes = tx.facts(), tx.notes()
    written = defaultdict(list)
    for fact in (fact for fact in facts if fact.status != "rejected"):
        written[fact.asset].append(fact.text)
    for note in (note for note in notes if note.asset in graph):  # its tables' pages list it
        for id in note.reads:
            written[id].append(f"{graph[note.asset].label}: {note.description or note.kind}")
    stored = (workspace.published.stored if workspace.detached else None) or {}
    entries = []
    for asset in graph.assets.values():
        columns = [column.name for column in stored.get(asset.id, ())] or list(asset.column_docs)
        said = [*written[asset.id], *(f"{c}: {doc}" for c, doc in asset.column_docs.items() if doc)]
        kind = "" if asset.is_table else asset.materialized  # such as sync or dashboard
        about = (asset.id, asset.label, kind, asset.description, *asset.owners, *asset.tags)
        text = " ".join((*about, *columns, *said)).casefold()
        entries.append(_Entry(asset, columns, said, asset.label.casefold(), text))
    graph.memo["search"] = stamp, (index := _Index(entries))
    return index
