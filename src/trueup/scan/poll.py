"""Asking each connection what it has and what it did. One that fails costs only its own part."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from trueup.connectors.registry import open_external_system
from trueup.core.base import utc_now
from trueup.core.errors import InputError, TrueupError, UnavailableError, suggest
from trueup.core.external_systems import CurrentState, Hop, JobRun, Outage, Placed
from trueup.measure.wording import listed
from trueup.store import external_systems
from trueup.store.external_systems import KEPT, Polled, Record
from trueup.store.transaction import Transaction
from trueup.workspace.config import Config
from trueup.workspace.connections import hop_id, settings_of
from trueup.workspace.workspace import Workspace

_FIRST_LOOK = timedelta(days=15)
_SHORT_LOOK = timedelta(days=2)  # after a poll that did not finish, so that the next one can
_OVERLAP = timedelta(minutes=15)  # two clocks never quite agree
_MAX_OUTAGES = 200  # of one hop


@dataclass
class _Answer:
    hops: list[Hop] = field(default_factory=list)
    activity: list[JobRun | CurrentState] = field(default_factory=list)
    listed: bool = False
    followed: bool = False
    trouble: str = ""
    too_slow: bool = False


def poll(
    workspace: Workspace,
    names: Sequence[str] = (),
    *,
    states_only: bool = False,
    now: datetime | None = None,
) -> list[Polled]:
    """All connections unless some are named. `states_only` leaves the lineage as it is."""
    known = workspace.config.connections
    for name in (name for name in names if name not in known):
        hint = suggest(name, known) or " Add it under `connections`."
        raise InputError(f"trueup.yml has no connection called '{name}'.{hint}")
    names, at = list(dict.fromkeys(names or known)), now or utc_now()
    if not names:
        return []
    with workspace.store.reading() as tx:
        earlier = external_systems.polls(tx)
    with ThreadPoolExecutor(len(names)) as pool:
        asked = {
            name: pool.submit(_ask, workspace, name, _since(earlier.get(name), at), states_only)
            for name in names
        }
    with workspace.store.transaction() as tx:
        return [_keep(workspace, tx, name, answer.result(), at) for name, answer in asked.items()]


@contextmanager
def unexpected_answers(name: str) -> Iterator[None]:
    """A system may answer with JSON of any shape, and that error's own text could quote it."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        if os.environ.get("TRUEUP_DEBUG"):
            raise
        raise UnavailableError(
            f"{name} answered in a form that trueup does not know ({type(error).__name__}). "
            "Check its `url`, and its version against docs/connectors.md."
        ) from None


def _since(earlier: Polled | None, now: datetime) -> datetime:
    oldest = now - (_SHORT_LOOK if earlier and earlier.too_slow else _FIRST_LOOK)
    return (
        max(earlier.followed_at - _OVERLAP, oldest) if earlier and earlier.followed_at else oldest
    )


def _ask(workspace: Workspace, name: str, since: datetime, states_only: bool) -> _Answer:
    answer = _Answer()

    def read(into: list[Any], items: Callable[[], Iterable[Any]]) -> bool:
        try:
            with unexpected_answers(name):
                into.extend(items())  # keeps what came before an error
        except TrueupError as error:
            answer.trouble = answer.trouble or str(error)
            return False
        return True

    try:
        settings, began = settings_of(workspace, name), time.monotonic()
        with closing(open_external_system(name, settings)) as system:
            answer.listed = not states_only and read(answer.hops, system.hops)
            # One unreadable job does not cost the others' runs.
            if answer.hops or not answer.trouble:
                answer.followed = read(answer.activity, lambda: system.activity(since))
        slow = time.monotonic() - began >= min(settings.timeout, settings.budget)
        answer.too_slow = slow and bool(answer.trouble)
    except TrueupError as error:
        answer.trouble = str(error)
    return answer


def _keep(
    workspace: Workspace, tx: Transaction, name: str, answer: _Answer, at: datetime
) -> Polled:
    before = external_systems.polls(tx).get(name) or Polled(connection=name, at=at)
    if before.at > at:
        return before  # a later poll has overtaken this one
    config = workspace.config
    if answer.hops or answer.listed:
        _keep_hops(config, tx, name, answer)

    by_hop: dict[str, list[JobRun | CurrentState]] = defaultdict(list)
    for item in answer.activity:
        by_hop[hop_id(config, name, item.hop)].append(item)
    for id, items in by_hop.items():
        old = external_systems.record(tx, id)
        new = old.with_runs((item for item in items if isinstance(item, JobRun)), at)
        pulses = [item for item in items if isinstance(item, CurrentState)]
        new = _with_pulses(new, pulses, before.followed_at, at, answer.followed)
        if new != old:
            external_systems.save_record(tx, id, new)
    polled = before.but(
        at=at,
        trouble=answer.trouble,
        too_slow=answer.too_slow,
        summary=_in_words(answer),
        listed_at=at if answer.listed else before.listed_at,
        followed_at=at if answer.followed else before.followed_at,
        last_run_ended=max(filter(None, (before.last_run_ended, *_ends(answer))), default=None),
    )
    external_systems.save_poll(tx, polled)
    return polled


def _ends(answer: _Answer) -> Iterator[datetime | None]:
    runs = (item for item in answer.activity if isinstance(item, JobRun) and not item.by_trueup)
    return (run.ended for run in runs if run.state in ("succeeded", "failed"))


def _keep_hops(config: Config, tx: Transaction, name: str, answer: _Answer) -> None:
    own = {id: one for id, one in external_systems.hops(tx).items() if one.connection == name}
    placed = [Placed(id=hop_id(config, name, h.name), connection=name, hop=h) for h in answer.hops]
    gone = own.keys() - {one.id for one in placed} if answer.listed else ()
    external_systems.save_hops(tx, (one for one in placed if own.get(one.id) != one), gone)


def _in_words(answer: _Answer) -> str:
    counts = Counter(f"{hop.kind}s" for hop in answer.hops)
    counts["runs"] = sum(isinstance(item, JobRun) for item in answer.activity)
    down = [
        f"{p.hop} {p.part}"
        for p in answer.activity
        if isinstance(p, CurrentState) and not p.working
    ]
    said = [f"{kind}: {count:,}" for kind, count in counts.items() if count]
    return ", ".join([*said, *[f"not working: {listed(down)}"] * bool(down)]) or "nothing new"


def _with_pulses(
    record: Record,
    pulses: Sequence[CurrentState],
    last: datetime | None,
    now: datetime,
    whole: bool,
) -> Record:
    bad = {pulse.part: pulse for pulse in pulses if not pulse.working}
    heard = {pulse.part for pulse in pulses}
    outages = []
    for outage in record.outages:
        lasts = None if outage.ended else bad.pop(outage.part, None)
        # A part that is no longer listed has been replaced, as tasks are by a rebalance.
        if outage.ended is None and not lasts and (whole or outage.part in heard):
            outage = outage.but(ended=now)
        if (outage.ended or now) > now - KEPT:
            outages.append(outage)
    outages += [
        Outage(
            hop=pulse.hop,
            part=pulse.part,
            state=pulse.state,
            detail=pulse.detail,
            fine_until=last,
            started=now,
        )
        for pulse in bad.values()
    ]
    tasks = sum(part.startswith("task") for part in heard) or record.tasks
    return record.but(outages=tuple(outages[-_MAX_OUTAGES:]), tasks=tasks)
