"""Each domain's level, and the record that each fix class has there."""

from collections import Counter, defaultdict
from datetime import datetime
from itertools import takewhile
from zoneinfo import ZoneInfo

from trueup.app.notices import named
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
    classes: tuple[ClassRecord, ...]


class Ladder(Frozen):
    halt: Halt | None
    domains: tuple[Rung, ...]


def ladder(workspace: Workspace) -> Ladder:
    config = workspace.config
    history: dict[str, dict[str, list[tuple[Proposal, str, bool]]]] = {
        name: defaultdict(list) for name in config.domains
    }
    with workspace.store.reading() as tx:
        halt = tx.halt()
        for proposal in tx.proposals_in("done", "failed", "undone", "rejected", "expired"):
            if not proposal.plan or proposal.kind == "undo":
                continue
            kind = autonomy.fix_class(proposal, tx.incident(proposal.incident))
            grant = tx.grant(proposal.id)
            names = proposal.domains or (grant.domains if grant else named(workspace, ()))
            for name in history.keys() & set(names):
                unasked = bool(grant and grant.spent_at and name in grant.by_policy)
                history[name][kind].append((proposal, _ending(tx, proposal), unasked))
    now, zone = utc_now(), ZoneInfo(config.timezone)
    rungs = []
    for name, domain in config.domains.items():
        ends = [until for freeze in domain.freezes if (until := freeze.until(now, zone))]
        records = tuple(_record(kind, domain, past) for kind, past in sorted(history[name].items()))
        rungs.append(
            Rung(name=name, domain=domain, frozen_until=max(ends, default=None), classes=records)
        )
    return Ladder(halt=halt, domains=tuple(rungs))


def _ending(tx: Transaction, proposal: Proposal) -> str:
    if proposal.status == "failed" and (run := tx.execution(proposal.id)) and run.verdict:
        return run.verdict.outcome
    return "passed" if proposal.status == "done" else proposal.status


def _record(kind: str, domain: Domain, past: list[tuple[Proposal, str, bool]]) -> ClassRecord:
    since = takewhile(lambda entry: entry[1] not in _SETBACKS, reversed(past))
    clean = [proposal for proposal, ending, _ in since if ending == "passed"]
    is_rerun = past[-1][0].kind == "rerun"
    listed = is_rerun and bool({"rerun", kind} & set(domain.autonomous))
    level = max(map(autonomy.level_needed, clean), default=3)
    if not is_rerun:
        advice = "always arrives as a diff"
    elif listed and domain.level >= level:
        advice = "runs unasked"
    elif len(clean) >= EARNS:
        advice = f"has earned level {level}" + ("" if listed else ": list it under `autonomous`")
    else:
        advice = f"{EARNS - len(clean)} more clean run(s) to earn level {level}"
    return ClassRecord(
        fix_class=kind,
        listed=listed,
        unasked=sum(unasked for *_, unasked in past),
        streak=len(clean),
        advice=advice,
        **Counter(ending for _, ending, _ in past),
    )
