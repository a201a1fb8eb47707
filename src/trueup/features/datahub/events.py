"""Turns DataHub's events into tasks. An event starts one at most, and is never believed."""

import json
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from trueup.catalog.lookup import known_graph
from trueup.connectors.signatures import require_same, signature, webhook_secret
from trueup.core.base import Frozen, utc_now
from trueup.core.errors import ConfigError, ForbiddenError, InputError
from trueup.core.tasks import Received, Task, Trigger
from trueup.features.datahub.api import events
from trueup.features.datahub.assertions import assertion_ran
from trueup.features.datahub.connect import open_datahub
from trueup.features.datahub.matching import match
from trueup.features.datahub.settings import DATAHUB, DataHubSettings
from trueup.features.datahub.types import CatalogEvent, Entity
from trueup.features.datahub.urns import parse_urn
from trueup.features.pull_requests.authority import effective_authority
from trueup.store.task_queue import queue, require_room
from trueup.workspace.published_catalog import published, stamp_of
from trueup.workspace.workspace import Workspace

MAX_SKEW = 300  # seconds between signing and arriving
MAX_PAGES = 50  # of one topic, in one round
SEEN, _OFFSETS = "catalog events", "datahub offsets"


class Intake(Frozen):
    outcomes: dict[str, int]  # how many events met each
    tasks: tuple[str, ...]


def receive(workspace: Workspace, headers: Mapping[str, str], body: bytes) -> Received:
    """From the Actions plug-in."""
    settings = _settings(workspace)
    secret = webhook_secret(settings.webhook_secret_env, "datahub")
    sent = headers.get("x-trueup-timestamp", "")
    require_same(
        headers.get("x-trueup-signature", ""), signature(secret, f"{sent}.".encode() + body)
    )
    if not (sent.isdecimal() and abs(time.time() - int(sent)) <= MAX_SKEW):
        raise ForbiddenError("The event was signed over five minutes ago. Check both clocks.")
    if settings.events != "actions":
        raise ForbiddenError("Set `datahub.events` to actions in trueup.yml.")
    try:
        envelope = json.loads(body)
    except (ValueError, RecursionError):
        envelope = None
    return take(workspace, events.read_envelope(envelope))


def poll_events(workspace: Workspace) -> Intake:
    """An offset is stored after its events, so a crash can only deliver them twice."""
    received: list[Received] = []
    with workspace.lock("datahub events", wait=0), closing(open_datahub(workspace)) as hub:
        for topic in hub.settings.topics:
            hub.api.renew()
            ends = time.monotonic() + hub.settings.budget / 2
            with workspace.store.reading() as tx:
                offset = (tx.recall_one(_OFFSETS, topic) or {}).get("offset")
            for _ in range(MAX_PAGES):
                page, offset = events.poll(hub, topic, offset)
                received += (_take_or_skip(workspace, envelope) for envelope in page)
                with workspace.store.transaction() as tx:
                    tx.remember(_OFFSETS, topic, {"offset": offset, "at": str(utc_now())})
                if not page or time.monotonic() > ends:
                    break
    return _summed(received)


def read_events(workspace: Workspace, file: Path) -> Intake:
    """None is taken unless all can be read."""
    found = [events.read_envelope(envelope) for envelope in events.in_file(file)]
    return _summed(take(workspace, event) for event in found)


def _summed(received: Iterable[Received]) -> Intake:
    every = list(received)
    tasks = dict.fromkeys(one.task for one in every if one.task)
    return Intake(outcomes=Counter(one.outcome for one in every), tasks=tuple(tasks))


def take(workspace: Workspace, event: CatalogEvent | None) -> Received:
    if not event:
        return Received(outcome="Ignored: no change that can break code.")
    if not _settings(workspace).scope.holds(event.urn, None):
        return Received(outcome="Ignored: outside `datahub.scope`.")
    if (assets := _assets_of(workspace, event.urn)) == ():
        return Received(outcome="Ignored: about no asset of the project.")
    allowed = effective_authority(workspace.config)
    if objection := allowed.objection(event.type, event.actor):
        return Received(outcome=f"Ignored: {objection}")
    with workspace.store.transaction() as tx:
        seen = tx.recall_one(SEEN, event.key)
        if seen and set(event.columns) <= set(seen["columns"]):
            return Received(outcome="Delivered before.", task=seen["task"])
        columns = sorted({*event.columns, *(seen["columns"] if seen else ())})
        task, outcome = None, "Noted only: `authority.capability` is observe."
        if allowed.may("report") and event.type != "assertion":
            # A task reads the entity as it is then, so one that still waits covers this too.
            subject, outcome = subject_of(event.urn), "Queued."
            waiting = (t for t in tx.tasks("queued", subject=subject) if not t.attempts)
            if task := next((t for t in waiting if t.given["type"] == event.type), None):
                named = sorted({*columns, *map(str, task.given["columns"])})  # type: ignore[arg-type]
                tx.save_task(task.but(given=task.given | {"columns": named}))
            else:
                require_room(tx)
                task = queue(
                    tx,
                    "repair",
                    Trigger(source="event", by=event.actor),
                    subject=subject,
                    given={"type": event.type, "urn": event.urn, "columns": columns},
                    assigned_to=owners_of(workspace, assets or ()),
                )
        if not seen:
            details = {"type": event.type, "urn": event.urn, "by": event.actor}
            tx.audit(workspace.actor, "event.received", task.id if task else "datahub", details)
        tx.remember(SEEN, event.key, {"task": task and task.id, "columns": columns})
    if event.type == "assertion" and (task := assertion_ran(workspace, event.key, event.actor)):
        outcome = "Queued."
    return Received(outcome=outcome, task=task.id if task else None)


def request_repair(workspace: Workspace, name: str) -> list[Task]:
    """What an event would start, for each entity that stands for the asset."""
    _settings(workspace)
    urns = [name] if name.startswith("urn:") else known_graph(workspace).resolve(name).urns
    if not urns or not all((found := parse_urn(u)) and found.type == "dataset" for u in urns):
        raise InputError(f"{name} is no dataset that DataHub is known to have. Run `trueup poll`.")
    trigger = Trigger(source="request", by=workspace.actor, target=workspace.target)
    tasks = []
    with workspace.store.transaction() as tx:
        require_room(tx)
        for urn in urns:
            subject, given = subject_of(urn), {"type": None, "urn": urn, "columns": list[str]()}
            same = [t for t in tx.tasks("queued", subject=subject) if t.given == given]
            tasks += same[:1] or [queue(tx, "repair", trigger, subject=subject, given=given)]
    return tasks


def subject_of(urn: str) -> str:
    found = parse_urn(urn)
    assert found
    return f"{found.name[:150]} ({found.platform[:30]}, {found.environment[:10]})"


def owners_of(workspace: Workspace, assets: Iterable[str]) -> tuple[str, ...]:
    """With no catalog published yet, those of the domains that hold everything."""
    ids = list(assets)
    everything = {k: v for k, v in workspace.config.domains.items() if "*" in v.select}
    domains = workspace.domains_of(ids) if ids else everything
    return tuple(dict.fromkeys(owner for one in domains.values() for owner in one.owners))


def _take_or_skip(workspace: Workspace, envelope: Any) -> Received:
    try:
        event = events.read_envelope(envelope)
    except InputError:
        return Received(outcome="Skipped: it could not be read.")
    return take(workspace, event)


def _assets_of(workspace: Workspace, urn: str) -> tuple[str, ...] | None:
    """By the last scan's catalog, so that nothing waits for dbt. None where there is none."""
    if not stamp_of(workspace):
        return None
    catalog = published(workspace)
    graph = workspace.graph = catalog.measurable
    linked = (a.id for a in graph.assets.values() if urn in a.urns and a.kind != "external")
    return tuple(linked) or match(graph, catalog.dialect, [Entity(urn=urn)]).assets.get(urn, ())


def _settings(workspace: Workspace) -> DataHubSettings:
    if not (settings := DATAHUB.of(workspace.config)):
        raise ConfigError("trueup.yml has no `datahub`. See docs/catalog.md.")
    return settings
