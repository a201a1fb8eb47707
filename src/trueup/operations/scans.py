"""Operations that measure the warehouse or poll the systems around it."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import Field

from trueup.core.base import Frozen, Progress, quiet
from trueup.core.errors import InputError
from trueup.core.external_systems import Placed
from trueup.operations.declare import OfIncident, WithReason, operation
from trueup.operations.incidents import Closed
from trueup.scan import accept as acceptance
from trueup.scan import declared_checks, offered_fixes
from trueup.scan.blocking import blocking
from trueup.scan.estimate import estimate
from trueup.scan.offered_fixes import Candidate
from trueup.scan.poll import poll
from trueup.store import external_systems
from trueup.tasks.attempt import scan_here
from trueup.workspace.workspace import Workspace

scan = operation(None, scope="its own")(scan_here)
find_blocking = operation(None)(blocking)
estimate_scans = operation(None)(estimate)
run_checks = operation(None)(declared_checks.run_checks)
suggest_tests = operation(None)(declared_checks.suggest)


@operation("POST /incidents/{id}/accept", "decides", needs_warehouse=True)
def accept(workspace: Workspace, given: WithReason) -> Closed:
    """Closes an incident, and learns what it found as the new normal."""
    return Closed(incidents=tuple(acceptance.accept(workspace, given.id, given.reason)))


class NewFix(OfIncident):
    title: str = Field(min_length=1, max_length=200)
    diff: str | None = Field(None, description="A patch, as `git apply` takes it at the root.")
    files: dict[str, str] | None = Field(None, description="Or whole new texts, by project path.")


@operation(
    "POST /incidents/{incident}/fixes", "proposes", tool=True, needs_warehouse=True, audited=True
)
def propose_fix(
    workspace: Workspace, given: NewFix, as_of: datetime | None = None, progress: Progress = quiet
) -> Candidate:
    """Offers a change of code for an incident, and rehearses it with read-only queries.

    If that proves it, it becomes a proposal for an owner to decide. No file is written.
    """
    return offered_fixes.propose_fix(
        workspace,
        given.incident,
        given.title,
        diff=given.diff,
        files=given.files,
        progress=progress,
        as_of=as_of,
    )


class Polls(Frozen):
    polls: tuple[external_systems.Polled, ...]
    hops: tuple[Placed, ...]
    notes: tuple[str, ...]


@operation(None, "proposes")
def poll_connections(workspace: Workspace, names: Sequence[str], with_hops: bool) -> Polls:
    config = workspace.config
    systems = {name: ask for one in workspace.features for name, ask in one.systems(config).items()}
    if not (config.connections or systems):
        raise InputError(
            "trueup.yml has no `connections`. docs/connectors.md shows how to add one."
        )
    others = [name for name in names if name not in systems]
    found = poll(workspace, others) if others or not names else []
    notes: list[str] = []
    for polled, said in (ask(workspace) for n, ask in systems.items() if n in (names or [n])):
        found.append(polled)
        notes += said
    with workspace.store.reading() as tx:
        asked = {one.connection for one in found if with_hops}
        hops = tuple(one for one in external_systems.hops(tx).values() if one.connection in asked)
    return Polls(polls=tuple(found), hops=hops, notes=tuple(notes))
