"""Operations that list, propose and decide facts about an asset."""

import re
from typing import Literal

from pydantic import Field
from sqlglot import exp

from trueup.approve import gate
from trueup.approve.status import owners_of
from trueup.catalog.lookup import known_graph, open_catalog
from trueup.core.assets import Asset
from trueup.core.base import Frozen, utc_now
from trueup.core.errors import InputError, RefusedError
from trueup.core.notes_and_facts import Fact, FactMetric
from trueup.graph.catalog import Catalog
from trueup.operations.declare import Arguments, AssetName, Name, OfAsset, WithReason, operation
from trueup.sql.aggregates import read_aggregate
from trueup.workspace.workspace import Workspace, refusals_audited

MAX_UNDECIDED = 20
MAX_EXPRESSION = 500
MAX_DIMENSIONS = 20


class Facts(Frozen):
    facts: tuple[Fact, ...]


@operation(None)
def find_facts(workspace: Workspace, asset: str | None, rejected: bool = False) -> Facts:
    id = asset and known_graph(workspace).resolve(asset).id
    with workspace.store.reading() as tx:
        found = tx.facts(asset=id) if id else tx.facts()
    return Facts(facts=tuple(fact for fact in found if rejected or fact.status != "rejected"))


class FactsWanted(OfAsset):
    rejected: bool = Field(False, description="Also those that an owner has rejected.")


@operation("GET /assets/{asset}/facts")
def list_facts(workspace: Workspace, given: FactsWanted) -> Facts:
    """An asset's proposed and promoted facts."""
    return find_facts.handler(workspace, given.asset, given.rejected)


class NewFact(Arguments):
    asset: AssetName
    text: str = Field(min_length=1, max_length=500, description="One sentence, with no row values.")
    column: Name | None = None
    metric: FactMetric | None = Field(
        None, description="Defines a metric: an aggregate such as sum(amount), over the asset."
    )


@operation("POST /facts", "proposes", tool=True)
def propose_fact(workspace: Workspace, given: NewFact) -> Fact:
    """Proposes something worth knowing about an asset. It counts once an owner promotes it.

    A fact that is known already comes back as it stands, so look at `status`: it may be rejected.
    """
    catalog, found = open_catalog(workspace, given.asset, both_forms=False)
    column = given.column and catalog.spelling(catalog.column(found, given.column))
    if not (text := " ".join(given.text.split())):
        raise InputError("Say what the fact is, in one sentence.")
    if metric := given.metric and _checked(catalog, found, given.metric):
        # In the text, so that the owner reads what they approve wherever the fact is shown.
        dated = f", dated by {metric.time}" * bool(metric.time)
        split = f", split by {', '.join(metric.dimensions)}" * bool(metric.dimensions)
        text += f" (metric {metric.name} = {metric.expression}{dated}{split})"
    with workspace.store.transaction() as tx:
        known = tx.facts(asset=found.id)
        if same := next((fact for fact in known if fact.text.casefold() == text.casefold()), None):
            return same  # offered twice, it is one fact, with whatever answer it has had
        if sum(fact.status == "proposed" for fact in known) >= MAX_UNDECIDED:
            raise RefusedError(
                f"{MAX_UNDECIDED} facts about {found.label} wait already. Ask an owner to decide."
            )
        fact = Fact(
            asset=found.id,
            column=column,
            text=text,
            metric=metric,
            proposed_by=workspace.actor,
            proposed_at=utc_now(),
        )
        fact = tx.save_fact(fact)
        tx.audit(workspace.actor, "fact.proposed", fact.id, {"text": text})
        return fact


def _checked(catalog: Catalog, asset: Asset, metric: FactMetric) -> FactMetric:
    def spelt(written: str) -> str:
        return catalog.spelling(catalog.column(asset, written))

    if not re.fullmatch(r"[a-z](_?[a-z0-9]){0,29}", metric.name):
        raise InputError("Name the metric with up to 30 small letters and digits, as net_sales.")
    if len(metric.expression) > MAX_EXPRESSION or len(metric.dimensions) > MAX_DIMENSIONS:
        raise InputError(
            f"Keep a metric to {MAX_EXPRESSION} characters and {MAX_DIMENSIONS} dimensions."
        )
    try:
        tree = read_aggregate(metric.expression, catalog.dialect)
    except ValueError as error:
        raise InputError(f"The metric's expression {error}") from None
    for column in tree.find_all(exp.Column):
        spelt(column.name)
    dimensions = tuple(dict.fromkeys(map(spelt, metric.dimensions)))
    if metric.name in map(str.lower, dimensions):
        raise InputError(f"{metric.name} is one of its dimensions. Give the metric another name.")
    return metric.but(
        expression=tree.sql(catalog.dialect, comments=False),
        time=metric.time and spelt(metric.time),
        dimensions=dimensions,
    )


class Verdict(WithReason):
    status: Literal["promoted", "rejected"]


@operation("POST /facts/{id}/decide", "decides")
def decide_fact(workspace: Workspace, given: Verdict) -> Fact:
    """Promotes or rejects a proposed fact. An owner may change their mind."""
    id, status, reason, actor = given.id, given.status, given.reason, workspace.actor
    with workspace.store.reading() as tx:
        fact = tx.fact(id)
    ownership = owners_of(workspace, [fact.asset])
    with refusals_audited(workspace, "fact", fact.id), workspace.store.transaction() as tx:
        gate.require_owner(workspace.who, ownership)
        fact = tx.fact(id)
        if fact.status == status:
            raise RefusedError(f"{fact.decided_by} has {status} {fact.id} already.")
        tx.audit(actor, f"fact.{status}", fact.id, {"text": fact.text, "reason": reason})
        return tx.save_fact(
            fact.but(status=status, decided_by=actor, decided_at=utc_now(), reason=reason)
        )
