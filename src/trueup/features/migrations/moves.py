"""A move to another warehouse: its plan, each table's parity, and the owners' sign-off."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from trueup.approve import requests
from trueup.core.assets import Asset
from trueup.core.base import Frozen, Progress, digest, quiet, utc_now
from trueup.core.errors import (
    BudgetError,
    InputError,
    NotFoundError,
    QueryError,
    RefusedError,
    StaleError,
    suggest,
)
from trueup.core.outside_steps import Reading
from trueup.core.plans import Plan, Proposal
from trueup.features.migrations.parity.compare import Terms, compare
from trueup.features.migrations.settings import MIGRATIONS, MoveSettings
from trueup.features.migrations.steps import SignOff
from trueup.features.migrations.targets import place
from trueup.features.migrations.types import TableParity
from trueup.features.migrations.waves import Item, translated, waves
from trueup.graph.graph import Graph
from trueup.graph.lineage import Lineage
from trueup.graph.selectors import select
from trueup.measure.wording import listed
from trueup.workspace.workspace import Workspace

_PLANS, _SIGNED = "move plans", "moves signed off"


class MovePlan(Frozen):
    move: str
    to: str
    items: tuple[Item, ...]


class Tracked(Frozen):
    asset: str
    label: str
    wave: int
    state: Literal["unchecked", "equal", "differs", "stale", "missing"]
    detail: str = ""
    at: datetime | None = None
    problems: tuple[str, ...] = ()  # of its translation, as the last plan found


class Move(Frozen):
    name: str
    to: str
    tables: tuple[Tracked, ...]
    ready: bool  # every table is equal, so it can be signed off
    signed_off: datetime | None = None


def plan_move(workspace: Workspace, name: str) -> MovePlan:
    settings, graph = _settings(workspace, name), workspace.graph
    with place(workspace, settings.to, settings.schemas) as there:
        lineage = Lineage(graph, workspace.warehouse.dialect, lambda _: None)
        items = [
            translated(lineage, graph[id], wave, there.warehouse, there.relation_of)
            for id, wave in _tables(workspace, name).items()
        ]
    with workspace.store.transaction() as tx:
        tx.remember(_PLANS, name, {item.asset: item.problems for item in items if item.problems})
    return MovePlan(move=name, to=settings.to, items=tuple(items))


def check_move(
    workspace: Workspace, name: str, only: Sequence[str] = (), progress: Progress = quiet
) -> Move:
    """Each result is stored as it comes, so an interruption loses one table's at most."""
    settings, graph, tables = _settings(workspace, name), workspace.graph, _tables(workspace, name)
    wanted = [graph.resolve(one).id for one in only]
    if outside := [graph[id].label for id in wanted if id not in tables]:
        raise InputError(f"{listed(outside)} is no part of {name}. See its `select`.")
    for asset in (graph[id] for id in wanted or tables):
        progress(f"Comparing {asset.label}")
        found = _compared(workspace, settings, asset)
        with workspace.store.transaction() as tx:
            tx.remember(f"move {name}", asset.id, found.model_dump(mode="json"))
    return move(workspace, name)


def move(workspace: Workspace, name: str) -> Move:
    """From the store and the graph alone."""
    settings, graph = _settings(workspace, name), workspace.graph
    with workspace.store.reading() as tx:
        stored, signed = tx.recall(f"move {name}"), tx.recall_one(_SIGNED, name)
        problems = tx.recall_one(_PLANS, name) or {}
    tables = []
    for id, wave in _tables(workspace, name).items():
        one = Tracked(asset=id, label=graph[id].label, wave=wave, state="unchecked")
        if id in stored:
            one = _judged(one, TableParity.model_validate(stored[id]), settings, graph)
        tables.append(one.but(problems=tuple(problems.get(id, ()))))
    return Move(
        name=name,
        to=settings.to,
        tables=tuple(tables),
        ready=all(one.state == "equal" for one in tables),
        signed_off=signed["at"] if signed and signed["to"] == settings.to else None,
    )


def finish_move(workspace: Workspace, name: str) -> Proposal:
    step, assets = _sign_off(workspace, name, RefusedError)
    proposal = Proposal(
        kind="request",
        title=step.summary(),
        detail=f"All {len(assets)} tables are equal. Their parity is read again at your yes.",
        assets=assets,
        plan=Plan(target=step.to, steps=(step,), undo="It changes nothing outside trueup."),
    )
    return requests.propose(workspace, proposal)


@dataclass(frozen=True)
class Signing:
    workspace: Workspace
    step: SignOff

    def look(self, undoing: bool) -> None:
        if _sign_off(self.workspace, self.step.move, StaleError)[0].basis != self.step.basis:
            raise StaleError("The move's tables, code or settings have changed.")

    def perform(self) -> str:
        signed = {"at": utc_now().isoformat(), "to": self.step.to, "basis": self.step.basis}
        with self.workspace.store.transaction() as tx:
            tx.remember(_SIGNED, self.step.move, signed)
        return ""

    def verify(self) -> list[Reading]:
        with self.workspace.store.reading() as tx:
            signed = tx.recall_one(_SIGNED, self.step.move) or {}
        return [Reading("the sign-off is recorded", signed.get("basis") == self.step.basis)]


def _sign_off(
    workspace: Workspace, name: str, refusal: type[RefusedError]
) -> tuple[SignOff, tuple[str, ...]]:
    found, settings = move(workspace, name), _settings(workspace, name)
    if left := [f"{one.label} ({one.state})" for one in found.tables if one.state != "equal"]:
        raise refusal(f"{name} lacks parity: {listed(left, 6)}. Run `trueup migrate check {name}`.")
    step = SignOff(
        move=name,
        to=found.to,
        basis=digest([_basis(settings, workspace.graph, one.asset) for one in found.tables]),
        tables=tuple(f"{t.label}, {t.at:%Y-%m-%d %H:%M} UTC. {t.detail}" for t in found.tables),
    )
    return step, tuple(one.asset for one in found.tables)


def _compared(workspace: Workspace, settings: MoveSettings, asset: Asset) -> TableParity:
    graph = workspace.graph
    found = TableParity(asset=asset.id, at=utc_now(), basis=_basis(settings, graph, asset.id))
    terms = Terms(
        key=_key(workspace, settings, asset),
        ignore=settings.ignore,
        tolerance=settings.tolerance,
        zone=workspace.config.timezone,
    )
    with place(workspace) as here, place(workspace, settings.to, settings.schemas) as there:
        tables = {(at.warehouse.identity, at.relation_of(asset).namespace) for at in (here, there)}
        if len(tables) == 1 and asset.kind != "source":
            return found.but(trouble="Both targets name the very same table.")
        try:
            sides = [(at, at.compared(at.relation_of(asset))) for at in (here, there)]
            if not (sides[0][1] and sides[1][1]):
                at = next(at for at, side in sides if not side)
                return found.but(trouble=f"{at.profile.target} has no {at.relation_of(asset)}.")
            return found.but(
                parity=compare(sides[0][1], sides[1][1], terms, quiet).but(examples=())
            )
        except (QueryError, BudgetError, InputError) as error:
            return found.but(trouble=str(error))


def _key(workspace: Workspace, settings: MoveSettings, asset: Asset) -> Sequence[str]:
    graph = workspace.graph
    declared = {name: own.key for name, own in workspace.config.assets.items()}
    given = (
        key
        for name, key in (*settings.keys.items(), *declared.items())
        if graph.resolve(name).id == asset.id
    )
    tests = graph.tests_of(asset.id)
    unique = ((test.column,) for test in tests if test.kind == "unique" and test.column)
    plain = (key for key in (asset.unique_key, *unique) if all(c.isidentifier() for c in key))
    return next(filter(None, (*given, *plain)), ())


def _judged(one: Tracked, found: TableParity, settings: MoveSettings, graph: Graph) -> Tracked:
    one = one.but(at=found.at, detail=found.parity.summary if found.parity else found.trouble)
    if not found.parity:
        return one.but(state="missing")
    if not found.parity.equal:
        columns = f" In {listed(found.parity.columns, 6)}." * bool(found.parity.columns)
        return one.but(state="differs", detail=one.detail + columns)
    if found.basis != _basis(settings, graph, one.asset):
        return one.but(state="stale", detail="Its code or the move's settings have changed since.")
    if utc_now() - found.at > timedelta(hours=settings.fresh_hours):
        return one.but(state="stale", detail=f"It was equal over {settings.fresh_hours:g} h ago.")
    return one.but(state="equal")


def _basis(settings: MoveSettings, graph: Graph, id: str) -> str:
    """The table is named in full, so parity that was measured from another target never counts."""
    code = [graph[above].raw_sql for above in (*sorted(graph.ancestors(id)), id)]
    terms = settings.model_dump(mode="json", exclude={"select", "fresh_hours"})
    return digest([str(graph[id].relation), code, terms])


def _tables(workspace: Workspace, name: str) -> dict[str, int]:
    graph = workspace.graph
    found = waves(graph, select(graph, _settings(workspace, name).select))
    if not found:
        raise InputError(f"The `select` of {name} matches no table. Mend it in trueup.yml.")
    return dict(sorted(found.items(), key=lambda one: (one[1], one[0])))


def _settings(workspace: Workspace, name: str) -> MoveSettings:
    known = MIGRATIONS.of(workspace.config)
    if name not in known:
        hint = suggest(name, known) or " docs/stewardship.md shows how to add one."
        raise NotFoundError(f"trueup.yml has no migration {name[:80]!r}.{hint}")
    return known[name]
