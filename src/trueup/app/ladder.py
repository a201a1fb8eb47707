"""Each domain's level, and the record that each fix class has there."""

from collections import Counter, defaultdict
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple
from zoneinfo import ZoneInfo

from trueup.app.workspace import Workspace
from trueup.domain.base import Frozen, utc_now
from trueup.domain.plans import Proposal
from trueup.domain.records import Halt
from trueup.domain.settings import Domain
from trueup.gate import autonomy
from trueup.store.transaction import Transaction

EARNS = 5  # clean runs in a row
_SETBACKS = ("failed", "inconclusive", "undone", "rejected")


class ClassRecord(Frozen):
    fix_class: str
    listed: bool
    passed: int = 0  # and not undone since. For code: committed
    failed: int = 0
    inconclusive: int = 0
    undone: int = 0
    rejected: int = 0
    expired: int = 0
    unasked: int = 0  # of the runs above
    streak: int  # passes since the last failure, undo or rejection
    advice: str


class Rung(Frozen):
    name: str
    domain: Domain
    frozen_until: datetime | None
    owners_may_run: bool  # in spite of that
    classes: tuple[ClassRecord, ...]


class Ladder(Frozen):
    halt: Halt | None
    domains: tuple[Rung, ...]


class _Ended(NamedTuple):
    fix_class: str
    ending: str
    level: int | None  # at which it could have run unasked; None for code
    domains: tuple[str, ...]
    unasked: tuple[str, ...]  # in which domains


def ladder(workspace: Workspace) -> Ladder:
    config, cache = workspace.config, workspace.store.cache
    history: dict[str, dict[str, list[_Ended]]] = {
        name: defaultdict(list) for name in config.domains
    }
    with workspace.store.reading() as tx:
        halt = tx.halt()
        for key in tx.proposal_statuses("done", "failed", "undone", "rejected", "expired"):
            if key not in cache:
                cache[key] = _ended(tx, tx.proposal(key[0]))
            if ended := cache[key]:
                for name in (name for name in ended.domains or history if name in history):
                    history[name][ended.fix_class].append(ended)
    now, zone = utc_now(), ZoneInfo(config.timezone)
    rungs = []
    for name, domain in config.domains.items():
        ends = {until: freeze for freeze in domain.freezes if (until := freeze.until(now, zone))}
        rung = Rung(
            name=name,
            domain=domain,
            frozen_until=max(ends, default=None),
            owners_may_run=all(freeze.allow_owners for freeze in ends.values()),
            classes=tuple(_record(name, domain, past) for _, past in sorted(history[name].items())),
        )
        rungs.append(rung)
    return Ladder(halt=halt, domains=tuple(rungs))


def _ended(tx: Transaction, proposal: Proposal) -> _Ended | None:
    if not proposal.plan or proposal.kind == "undo":
        return None
    grant, ending = (
        tx.grant(proposal.id),
        "passed" if proposal.status == "done" else proposal.status,
    )
    run = tx.execution(proposal.id)
    if run and run.verdict and run.verdict.outcome != "passed":  # also if it was undone since
        ending = run.verdict.outcome
    return _Ended(
        fix_class=autonomy.fix_class(proposal, tx.incident(proposal.incident)),
        ending=ending,
        level=autonomy.level_needed(proposal) if proposal.kind == "rerun" else None,
        domains=proposal.domains or (grant.domains if grant else ()),
        unasked=tuple(grant.by_policy) if grant and grant.spent_at else (),
    )


def _record(name: str, domain: Domain, past: list[_Ended]) -> ClassRecord:
    since = takewhile(lambda ended: ended.ending not in _SETBACKS, reversed(past))
    clean = [ended for ended in since if ended.ending == "passed"]
    kind, is_rerun = past[-1].fix_class, past[-1].level is not None
    listed = is_rerun and bool({"rerun", kind} & set(domain.autonomous))
    level = max((ended.level or 3 for ended in clean[:EARNS]), default=3)
    if not is_rerun:
        advice = "always arrives as a diff"
    elif listed and domain.level >= level:
        advice = "runs unasked"
    elif len(clean) >= EARNS:
        advice = f"has earned level {level}" + ("" if listed else ": list it under `autonomous`")
    else:
        advice = f"{len(clean)} of the {EARNS} clean runs in a row that earn level {level}"
    return ClassRecord(
        fix_class=kind,
        listed=listed,
        unasked=sum(name in ended.unasked for ended in past),
        streak=len(clean),
        advice=advice,
        **Counter(ended.ending for ended in past),
    )
