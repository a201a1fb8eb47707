"""trueup scan, incidents, accept, dismiss and reopen."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from trueup.cli.common import WHOLE, Cli, command
from trueup.cli.incident_text import severity_tag, show_incident, show_what_is_left
from trueup.core.errors import InputError, TrueupError
from trueup.core.text import counted, read_time

if TYPE_CHECKING:
    from trueup.scan.scan import ScanReport
    from trueup.workspace.workspace import Workspace

IncidentId = Annotated[str, typer.Argument(metavar="ID", help="An incident, such as INC-1.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Kept in the audit log.")]
AsOf = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="The clock for periods and freshness, in ISO 8601."),
]


def parse_time(text: str | None, workspace: "Workspace") -> datetime | None:
    from zoneinfo import ZoneInfo

    return read_time(text, ZoneInfo(workspace.settings.timezone)) if text else None


@command()
def scan(
    cli: Cli,
    as_of: AsOf = None,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Only say what scans will read and cost.")
    ] = False,
    summary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add the result to it, in Markdown.")
    ] = None,
    fail_on: Annotated[
        Literal["critical", "high", "medium", "low"],
        typer.Option(help="Exit 1 only for an incident of this severity or higher."),
    ] = "low",
    reaching: Annotated[
        list[str] | None,
        typer.Option(metavar="ASSET", help="Fail only for what this asset reads."),
    ] = None,
) -> int:
    """Look for faults, find their causes and propose fixes."""
    from trueup.cli import scan_summary
    from trueup.operations.scans import find_blocking

    if estimate:
        return _estimate(cli, as_of)
    try:
        file = cli.opened.enter_context(summary.open("a", encoding="utf-8")) if summary else None
    except OSError as error:
        raise InputError(f"Cannot write {summary}: {error.strerror}. Name another file.") from None
    try:
        report = _scan(cli, as_of)
        # Afterwards, since the scan is what learns of a new sync.
        blocked = cli.ask(find_blocking, report=report, least=fail_on, reaching=reaching or ())
    except TrueupError as error:
        if file:
            file.write(scan_summary.failure(error))
        raise
    cli.emit({**dict(report), "blocking": blocked})
    if file:
        file.write(scan_summary.summary(report, blocked))
    if blocked.exit_status != report.exit_status:
        cli.say(f"Under --fail-on and --reaching, the exit status is {blocked.exit_status}.")
    return blocked.exit_status


def _scan(cli: Cli, as_of: str | None) -> "ScanReport":
    from trueup.cli.coverage import coverage_line
    from trueup.measure.failures import BUG
    from trueup.operations.scans import scan

    zone = cli.workspace.config.timezone
    cli.announce()
    report = cli.ask(scan, as_of=parse_time(as_of, cli.workspace))
    for incident in report.incidents:
        show_incident(cli, incident, zone)
    for id in report.resolved:
        cli.say((id, "bold"), " is resolved.")
    for asset, why in report.unreadable.items():
        label = ("Not checked: ", "red") if BUG in why else ("Could not read ", "yellow")
        if asset not in report.over_daily_limit:  # one note names all of those
            cli.say(label, f"{asset}: {why}")
    for note in report.notes:
        cli.say(("Note: ", "dim"), note)
    count = len(report.incidents)
    found = counted(count, "open incident") if count else "No incidents"
    if report.unreadable:
        found += f", and {len(report.unreadable)} unreadable,"
    if report.over_daily_limit and not report.assets:
        found = f"Not scanned. {counted(count, 'open incident')}"
        cli.say((found, "bold red"), f" on {report.target}.")
    else:
        cli.say(
            (found, "bold green" if report.exit_status == 0 else "bold red"),
            f" in {report.assets} assets on {report.target}.",
        )
        cli.say(coverage_line(report.coverage), " See `trueup coverage`.")
    unchanged = f" {report.unchanged} of {report.assets} assets were unchanged."
    cli.say(f"Used: {report.usage}.", unchanged * bool(report.assets))
    return report


def _estimate(cli: Cli, as_of: str | None) -> int:
    from trueup.operations.scans import estimate_scans

    found = cli.ask(estimate_scans, as_of=parse_time(as_of, cli.workspace))
    cli.say((f"Scans of {found.target}", "bold"))
    lines = list(found.lines())
    costliest = [(one.label, str(one.after_a_new_day)) for one in found.costliest]
    width = max(len(title) for title, _ in (*lines, *costliest))
    for title, figure in lines:
        cli.say(f"  {title:{width}}  {figure}")
    if costliest:
        cli.say(("Costliest after a new day", "bold"))
    for title, figure in costliest:
        cli.say(f"  {title:{width}}  {figure}")
    for note in found.notes:
        cli.say(("Note: ", "dim"), note)
    return 0


@command()
def incidents(
    cli: Cli,
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show this one in full.")] = None,
    closed: Annotated[bool, typer.Option("--all", help="List closed ones too.")] = False,
) -> None:
    """List the open incidents, or show one with its evidence."""
    from trueup.operations.incidents import (
        get_incident,
        get_incident_history,
        list_incidents,
        require_driver_or_scan,
    )

    zone = cli.workspace.config.timezone
    if id:
        cli.emit({"incidents": [incident := cli.ask(get_incident, id=id)]})
        show_incident(cli, incident, zone, with_sql=True)
        return
    cli.ask(require_driver_or_scan)
    wanted = "all" if closed else "open"
    if cli.as_json:
        cli.emit({"incidents": cli.ask(list_incidents, WHOLE, status=wanted).incidents[::-1]})
        return
    found = cli.ask(get_incident_history, WHOLE, status=wanted).incidents[::-1]
    cli.say_all(
        (
            (one.id, "bold"),
            f"  {one.state.replace('_', ' ')}  ",
            severity_tag(one.severity),
            f"{one.kind}  {one.description}",
        )
        for one in found
    )
    if not found:
        cli.say("No open incidents.")


@command()
def accept(cli: Cli, id: IncidentId, reason: Reason = "") -> None:
    """Close an incident, and learn what it found as the new normal."""
    from trueup.operations.scans import accept

    cli.announce()
    closed, *opened = cli.ask(accept, id=id, reason=reason).incidents
    cli.say((closed.id, "bold"), f" is {closed.resolution}.")
    show_what_is_left(cli, closed)
    for incident in opened:
        show_incident(cli, incident, cli.workspace.config.timezone)


@command()
def dismiss(cli: Cli, id: IncidentId, reason: Reason = "") -> None:
    """Close an incident unrepaired. Baselines stay as they are."""
    from trueup.operations.incidents import dismiss

    cli.announce()
    [incident] = cli.ask(dismiss, id=id, reason=reason).incidents
    cli.say((incident.id, "bold"), f" is {incident.resolution}.")
    show_what_is_left(cli, incident)


@command()
def reopen(cli: Cli, id: IncidentId, reason: Reason = "") -> None:
    """Open a closed incident again, and take back a new normal that it set."""
    from trueup.operations.incidents import reopen

    cli.announce()
    incident = cli.ask(reopen, id=id, reason=reason)
    cli.emit({"incidents": [incident]})
    cli.say((incident.id, "bold"), " is open again. The next scan proposes what to do.")
