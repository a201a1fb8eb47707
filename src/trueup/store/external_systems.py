"""Stores what polls and OpenLineage events have reported."""

import secrets
from collections.abc import Iterable
from datetime import datetime, timedelta

from pydantic import Field

from trueup.core.base import Frozen
from trueup.core.external_systems import JobRun, Outage, Placed
from trueup.store.transaction import Transaction

KEPT = timedelta(days=35)
MAX_RUNS = 1_000  # of one hop
_WITH_TASKS = 50  # of its newest runs; the older ones keep their failed tasks


class Polled(Frozen):
    """How one connection's last poll went."""

    connection: str
    at: datetime
    trouble: str = ""
    too_slow: bool = Field(False, exclude=True)  # it failed, and had reached a time limit
    summary: str = ""  # what it gave, in words
    listed_at: datetime | None = None  # when its hops were last read in full
    followed_at: datetime | None = None  # likewise for its runs and states
    last_run_ended: datetime | None = None  # of those that trueup did not ask for


class Record(Frozen):
    """One hop's past."""

    runs: tuple[JobRun, ...] = ()  # oldest first
    outages: tuple[Outage, ...] = ()
    tasks: int = 0  # of a sink, at its last poll

    def with_runs(self, runs: Iterable[JobRun], now: datetime) -> "Record":
        """A run that is run again stays as it was, beside its later attempts."""
        merged = {(run.id, run.attempt): run for run in (*self.runs, *runs)}
        recent = (run for run in merged.values() if (run.ended or run.started or now) > now - KEPT)
        ordered = sorted(recent, key=lambda run: run.started or now)[-MAX_RUNS:]
        older = (
            run.but(tasks=tuple(task for task in run.tasks if task.state == "failed"))
            for run in ordered[:-_WITH_TASKS]
        )
        return self.but(runs=(*older, *ordered[-_WITH_TASKS:]))


def polls(tx: Transaction) -> dict[str, Polled]:
    return {name: Polled.model_validate(one) for name, one in tx.recall("polls").items()}


def save_poll(tx: Transaction, polled: Polled) -> None:
    stored = polled.model_dump(mode="json") | {"too_slow": polled.too_slow}
    tx.remember("polls", polled.connection, stored)


def hops(tx: Transaction) -> dict[str, Placed]:
    return {id: Placed.model_validate(one) for id, one in sorted(tx.recall("hops").items())}


def hop(tx: Transaction, id: str) -> Placed | None:
    stored = tx.recall_one("hops", id)
    return Placed.model_validate(stored) if stored else None


def hops_stamp(tx: Transaction) -> str | None:
    """Changes whenever a hop does, and is None until there has been one."""
    stamp: str | None = tx.recall_one("stack", "stamp")
    return stamp


def save_hops(tx: Transaction, changed: Iterable[Placed], gone: Iterable[str] = ()) -> None:
    saved, removed = list(changed), list(gone)
    for id in removed:
        tx.forget("hops", id)
        tx.forget("hop records", id)
    for one in saved:
        tx.remember("hops", one.id, one.model_dump(mode="json", exclude_defaults=True))
    if saved or removed:
        tx.remember("stack", "stamp", secrets.token_hex(8))


def record(tx: Transaction, id: str) -> Record:
    return Record.model_validate(tx.recall_one("hop records", id) or {})


def save_record(tx: Transaction, id: str, new: Record) -> None:
    tx.remember("hop records", id, new.model_dump(mode="json", exclude_defaults=True))
