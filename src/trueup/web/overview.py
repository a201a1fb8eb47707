"""What the home page says of each project."""

from typing import NamedTuple

from trueup.catalog.health import Health, health
from trueup.core.records import Halt
from trueup.web.rendering import Visit
from trueup.web.wording import Clock
from trueup.workspace.workers import workers


class Overview(NamedTuple):
    name: str
    health: Health
    halt: Halt | None
    has_worker: bool
    may_scan: bool
    clock: Clock


def overview(visit: Visit) -> Overview:
    workspace = visit.workspace
    with workspace.store.reading() as tx:
        halt = tx.halt()
    return Overview(
        name=visit.project,
        health=health(workspace),
        halt=halt,
        has_worker=bool(workers(workspace)),
        may_scan="propose" in workspace.who.scopes,
        clock=Clock.of(workspace),
    )
