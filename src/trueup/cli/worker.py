"""trueup worker."""

import os
import signal
from typing import TYPE_CHECKING, Annotated

import typer

from trueup.cli.common import Cli, command
from trueup.cli.decisions import report
from trueup.cli.serve import Also
from trueup.core.errors import TrueupError

if TYPE_CHECKING:
    from trueup.worker.service import Service


@command()
def worker(
    cli: Cli,
    once: Annotated[bool, typer.Option("--once", help="Do what is queued, then exit.")] = False,
    interval: Annotated[
        float, typer.Option(min=0.1, max=3600, metavar="SECONDS", help="Between looks.")
    ] = 1,
    also: Also = None,
) -> int:
    """Scan on schedule, and run approved plans."""
    from trueup.worker.service import Service

    log = cli.progress if once else cli.log

    homes = cli.workspaces(also or ())
    for home in homes:
        _ = home.config
    service = Service(homes, log)
    if once:
        return _once(cli, service)

    def shut_down(*_: object) -> None:
        if service.stopping.is_set():
            os._exit(3)  # as safe as a crash, which another worker recovers from
        log("Stopping after the step in progress. Send the signal again to stop at once.")
        service.stopping.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, shut_down)
    service.run(interval)
    cli.emit({"worker": service.id, "stopped": True})
    return 0


def _once(cli: Cli, service: "Service") -> int:
    from trueup.approve.status import Decision
    from trueup.scan.scan import ScanReport

    status, runs, scans, errors = 0, [], [], []
    for task, result in service.once():
        if isinstance(result, TrueupError):
            cli.progress(f"{task.id} {result}")
            errors.append({"task": task.id, "proposal": task.subject, "error": str(result)})
            status = max(status, result.exit_status)
        elif isinstance(result, Decision):
            runs.append(result)
            status = max(status, report(cli, result))
        elif isinstance(result, ScanReport):
            scans.append(result)
            ending = f"failed. {result.failure}" if result.failure else "scanned."
            cli.say((task.id, "bold"), f" {ending} Open incidents: {len(result.incidents)}.")
            status = max(status, TrueupError.exit_status if result.failure else 0)
    if not (runs or scans or errors):
        cli.say("Nothing is ready to run. `trueup tasks` shows what waits, and why.")
    cli.emit({"runs": runs, "scans": scans, "errors": errors})
    return status
