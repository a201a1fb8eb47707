"""Whether a project's warehouse is known to be all right, from a few small records."""

from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from trueup.catalog.coverage.types import Summary
from trueup.core.base import Frozen, utc_now
from trueup.core.incidents import CLOSED
from trueup.core.tasks import Task
from trueup.store.transaction import Transaction
from trueup.workspace.published_catalog import stamp_of
from trueup.workspace.scan_history import for_target
from trueup.workspace.workspace import Workspace

_KIND = "health"
GRACE = timedelta(hours=1)  # for a scan that is due to end
LONGEST = timedelta(days=1)  # between two scans, whatever the schedule

State = Literal["failed", "never", "incidents", "held", "old", "unreadable", "unwatched", "well"]


class LastScan(Frozen):
    at: datetime
    as_of: datetime  # its own clock
    coverage: Summary
    unreadable: int


class Health(Frozen):
    scan: LastScan | None
    scanned_before: bool  # by a release that kept no such record, or of another target
    failure: Task | None  # a scan that has failed since, or is being tried again
    is_old: bool
    open_incidents: int
    held: tuple[str, ...]  # syncs that an owner has yet to release

    @property
    def state(self) -> State:
        if self.open_incidents:
            return "incidents"
        if self.failure:
            return "failed"
        if self.held:
            return "held"
        if not self.scan:
            return "never"
        if self.is_old:
            return "old"
        if self.scan.unreadable:
            return "unreadable"
        return "well" if self.scan.coverage.columns > self.scan.coverage.blind else "unwatched"


def record_scan(
    tx: Transaction, target: str, as_of: datetime, coverage: Summary, unreadable: int
) -> None:
    last = LastScan(at=utc_now(), as_of=as_of, coverage=coverage, unreadable=unreadable)
    tx.remember(for_target(_KIND, target), "last", last.model_dump(mode="json"))


def health(workspace: Workspace) -> Health:
    """Of the published target, so that a good scan of a laptop's own vouches for nothing."""
    stamp = stamp_of(workspace)
    with workspace.store.reading() as tx:
        stored = stamp and tx.recall_one(for_target(_KIND, stamp.target), "last")
        retried = [task for task in tx.tasks("queued", "running", subject="") if task.error]
        failed = tx.tasks("failed", subject="", last=1)
        counts, scanned_before = tx.counts("incidents"), bool(tx.last_scan())
        held = tuple(asset for hold in tx.standing_holds() for asset in hold.assets)
    scan = LastScan.model_validate(stored) if stored else None
    since = (task for task in failed if not scan or (task.finished_at or scan.at) >= scan.at)
    return Health(
        scan=scan,
        scanned_before=scanned_before,
        held=held,
        failure=next(since, next(iter(retried), None)),
        is_old=bool(scan and _is_old(workspace, scan)),
        open_incidents=sum(count for status, count in counts.items() if status not in CLOSED),
    )


def _is_old(workspace: Workspace, scan: LastScan) -> bool:
    """A scan with `--as-of` a past day is old at once."""
    from croniter import croniter

    config, now = workspace.config, utc_now()
    age = max(now - scan.at, (workspace.as_of or now) - scan.as_of)
    wait = LONGEST
    if config.scan.schedule:
        start = scan.at.astimezone(ZoneInfo(config.timezone))
        due = croniter(config.scan.schedule, start, second_at_beginning=True).get_next(datetime)
        wait = min(wait, due - scan.at)
    return age > wait + GRACE
