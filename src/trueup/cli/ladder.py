"""trueup ladder, inbox and ack."""

from typing import Annotated

import typer

from trueup.cli.common import Cli, command
from trueup.cli.incident_text import severity_tag
from trueup.core.text import LEVELS

_COUNTS = ("passed", "failed", "inconclusive", "undone", "rejected", "expired", "unasked")


@command()
def ladder(cli: Cli) -> None:
    """Show each domain's level, and each fix class's record there."""
    from trueup.operations.control import list_domains

    found = cli.ask(list_domains)
    if halt := found.halt:
        cli.say((f"Stopped by {halt.by} at {halt.at:%Y-%m-%d %H:%M} UTC. ", "red"), halt.reason)
    for rung in found.domains:
        domain = rung.domain
        listed = f"; listed: {', '.join(domain.autonomous)}" if domain.autonomous else ""
        level = f"level {domain.level} ({LEVELS[domain.level]})"
        cli.say((rung.name, "bold"), f"  {level}; owners: {', '.join(domain.owners)}{listed}")
        if rung.frozen_until:
            until = f"  Frozen until {rung.frozen_until:%a %Y-%m-%d %H:%M %Z}"
            cli.say((until, "yellow"), "; owners' approvals still run" * rung.owners_may_run)
        for record in rung.classes:
            counts = (f"{n} {name}" for name in _COUNTS if (n := getattr(record, name)))
            cli.say(f"  {record.fix_class:<24}{', '.join(counts)}; ", (record.advice, "cyan"))
        if not rung.classes:
            cli.say("  No fix has been decided here yet.")


@command()
def inbox(
    cli: Cli,
    everyone: Annotated[bool, typer.Option("--all", help="Other people's too.")] = False,
) -> None:
    """List what waits for you: requests, escalations and receipts to review."""
    from trueup.measure.wording import listed, short
    from trueup.operations.incidents import get_inbox

    found = cli.ask(get_inbox, everyone=everyone)
    for notice in found.notices:
        kind = (notice.kind, "red" if notice.kind == "escalation" else "cyan")
        cli.say((notice.id, "bold"), "  ", kind, f"  for {', '.join(notice.to)}")
        cli.say("  ", " ".join(notice.text.split()))
    for item in found.incidents:
        status = f"  {item.status.replace('_', ' ')}  "
        if item.held:
            cli.say((item.incident, "bold"), f"  closed  Release {listed(map(short, item.held))}.")
        else:
            cli.say((item.incident, "bold"), status, severity_tag(item.severity), item.summary)
        if item.due:
            cli.say((f"  By {item.due:%a %H:%M %Z}, when {item.due_because}", "yellow"))
        for request in (request for request in found.requests if request.incident == item.incident):
            cli.say((f"  {request.id}", "cyan"), f"  {request.title}")
    for request in (request for request in found.requests if not request.incident):
        cli.say((request.id, "bold"), f"  request  {request.title}")
        cli.say((f"  `trueup proposals {request.id}` shows its steps.", "dim"))
    if found.notices:
        cli.say("`trueup ack ID` closes a notice.")
    elif not (found.incidents or found.requests):
        cli.say(f"Nothing waits for {'anybody' if everyone else cli.workspace.actor}.")


@command()
def ack(
    cli: Cli,
    id: Annotated[str, typer.Argument(metavar="ID", help="A notice, such as NTC-1.")],
    comment: Annotated[str, typer.Option(metavar="TEXT", help="Kept in the audit log.")] = "",
) -> None:
    """Answer an escalation, or record that you have reviewed a receipt."""
    from trueup.operations.decisions import ack

    cli.announce()
    notice = cli.ask(ack, id=id, reason=comment)
    cli.emit({"notice": notice})
    cli.say((notice.id, "bold"), f" about {notice.subject} is closed.")
