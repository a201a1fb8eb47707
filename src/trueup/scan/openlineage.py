"""OpenLineage events: jobs that tell trueup of themselves."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from trueup.connectors.answers import distinct
from trueup.connectors.openlineage import Reported, merge
from trueup.core.base import Frozen, utc_now
from trueup.core.errors import InputError
from trueup.core.external_systems import Placed
from trueup.graph.hops import external_id
from trueup.store import external_systems
from trueup.store.transaction import Transaction
from trueup.workspace.workspace import Workspace

MAX_JOBS = 5_000
_KIND = "reported"


class _Heard(Frozen):
    platform: str
    at: datetime


class Received(Frozen):
    events: int
    assets: tuple[str, ...]
    left_out: tuple[str, ...] = ()  # such as a facet that could not be read


def receive(workspace: Workspace, events: Sequence[Reported]) -> Received:
    """Stores all of them or none."""
    now = utc_now()
    with workspace.store.transaction() as tx:
        ids = [_keep(tx, event, now) for event in events]
    left_out = distinct(part for event in events for part in event.left_out)
    return Received(events=len(ids), assets=distinct(ids), left_out=left_out)


def forget_silent(tx: Transaction) -> None:
    """Nothing announces that a job is gone."""
    for name, stored in tx.recall(_KIND).items():
        if (heard := _Heard.model_validate(stored)).at < utc_now() - external_systems.KEPT:
            tx.forget(_KIND, name)
            external_systems.save_hops(tx, (), [external_id(heard.platform, name)])


def _keep(tx: Transaction, event: Reported, now: datetime) -> str:
    name, run = event.hop.name, event.run
    if run and (run.ended or run.started or now) > now + timedelta(days=1):
        raise InputError("An event's time is over a day ahead. Set its producer's clock.")
    stored, past, old = tx.recall_one(_KIND, name), external_systems.Record(), None
    if not stored and len(tx.recall(_KIND)) >= MAX_JOBS:
        raise InputError(
            f"This project has {MAX_JOBS:,} jobs from OpenLineage. Keep dates and run ids out of "
            "their names, or send fewer."
        )
    if stored and (old := external_systems.hop(tx, external_id(stored["platform"], name))):
        past = external_systems.record(tx, old.id)
        same = next((other for other in past.runs if run and other.id == run.id), None)
        event = merge(Reported(platform=stored["platform"], hop=old.hop, run=same), event)
    placed = Placed(id=external_id(event.platform, name), connection="", hop=event.hop)
    if (polled := external_systems.hop(tx, placed.id)) and polled.connection:
        return placed.id  # its own connection knows better, and plans go by those runs
    if placed != old:
        external_systems.save_hops(tx, [placed], [old.id] if old and old.id != placed.id else ())
    runs = [run.but(started=run.started or run.ended) for run in filter(None, [event.run])]
    external_systems.save_record(tx, placed.id, past.with_runs(runs, now))
    tx.remember(_KIND, name, _Heard(platform=event.platform, at=now).model_dump(mode="json"))
    return placed.id
