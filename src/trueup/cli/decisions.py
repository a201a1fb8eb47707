"""trueup approve, reject, undo, stop and resume."""

from typing import TYPE_CHECKING, Annotated

import typer

from trueup.cli.common import Cli, command
from trueup.cli.incident_text import show_request, show_what_is_left
from trueup.cli.receipts import show_outcome
from trueup.cli.scan import Reason

if TYPE_CHECKING:
    from trueup.approve.status import Decision

ProposalId = Annotated[str, typer.Argument(metavar="ID", help="A proposal, such as PRP-1.")]


@command()
def proposals(
    cli: Cli,
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show this one.")] = None,
) -> None:
    """List the open proposals, or show one with its exact steps."""
    from trueup.operations.incidents import get_proposal, list_proposals

    views = [cli.ask(get_proposal, id=id)] if id else cli.ask(list_proposals, last=None).proposals
    cli.emit({"proposals": views})
    for view in views:
        show_request(cli, view, in_full=bool(id))
    if not views:
        cli.say("No proposal is open.")


@command()
def approve(
    cli: Cli,
    id: ProposalId,
    wait: Annotated[
        bool, typer.Option("--wait", help="Run it now, and exit 0 only if its checks pass.")
    ] = False,
    digest: Annotated[
        str | None, typer.Option(metavar="SHA256", help="Refuse unless the plan has this digest.")
    ] = None,
) -> int:
    """Approve a proposal's plan."""
    from trueup.operations.decisions import approve

    cli.announce()
    return report(cli, cli.ask(approve, id=id, digest=digest, wait=wait), wait)


@command()
def reject(cli: Cli, id: ProposalId, reason: Reason = "") -> None:
    """Turn a proposal down."""
    from trueup.operations.decisions import reject

    report(cli, cli.ask(reject, id=id, reason=reason))


@command()
def reconsider(cli: Cli, id: ProposalId) -> None:
    """Offer a rejected fix again."""
    from trueup.operations.decisions import reconsider

    decision = cli.ask(reconsider, id=id)
    cli.say((decision.proposal.id, "bold"), f" waits for a decision: {decision.proposal.title}")


@command()
def undo(
    cli: Cli,
    id: ProposalId,
    wait: Annotated[bool, typer.Option("--wait", help="An undo always runs at once.")] = False,
) -> int:
    """Restore what a proposal replaced."""
    from trueup.operations.decisions import undo

    cli.announce()
    return report(cli, cli.ask(undo, id=id, wait=True), wait=True)


@command()
def stop(cli: Cli, reason: Reason = "") -> None:
    """Halt every plan until `resume`."""
    from trueup.operations.control import stop

    cli.emit({"halted": True, "halt": cli.ask(stop, {"reason": reason}).halt})
    cli.say("Stopped. No plan starts or takes another step until `trueup resume`.")


@command()
def resume(cli: Cli) -> None:
    """Lift the halt."""
    from trueup.operations.control import resume

    lifted = cli.ask(resume).lifted
    cli.emit({"halted": False, "lifted": lifted})
    cli.say("Resumed. Approved plans may run again." if lifted else "trueup was not stopped.")


def report(cli: Cli, decision: "Decision", wait: bool = False) -> int:
    from trueup.operations.incidents import get_incident

    proposal, incident, receipt = decision.proposal, decision.incident, decision.receipt
    resolved = None
    if incident and incident.status == "resolved":  # asked first, since the last answer is emitted
        resolved = cli.ask(get_incident, id=incident.id)
    cli.emit({"verdict": receipt.verdict if receipt else None, **dict(decision)})
    cli.say(
        (proposal.id, "bold"), f"{proposal.standing.removeprefix(proposal.id)}: {proposal.title}"
    )
    if receipt:
        show_outcome(cli, receipt, brief=True)
        cli.say(f"Receipt: trueup receipts {receipt.id}")
    if incident:
        cli.say(f"{incident.standing}.")
    if resolved:
        show_what_is_left(cli, resolved)
    if receipt and receipt.verdict != "passed":
        step = "`trueup scan` looks at it again" if incident else "ask for it again"
        rest = f"`trueup undo {proposal.undoes}` restores what is left"
        cli.say(f"Next: {rest if proposal.undoes else step}.")
        return 1
    if proposal.status == "pending":
        domains = cli.workspace.config.domains
        for name in proposal.waiting_for:
            owners = " or ".join(domains[name].owners)
            cli.say(f"Your yes is recorded. The domain {name} must agree too: ask {owners}.")
        return int(wait)
    done = proposal.plan.outside if receipt and proposal.plan else ()
    for left in filter(None, dict.fromkeys(step.left_to_do() for step in done)):
        cli.say(left)
    if proposal.status == "running":
        cli.say("It ends after the step in progress.")
    elif proposal.status == "approved" and receipt and proposal.plan and proposal.plan.outside:
        cli.say("Next: merge and deploy the pull request, then `trueup scan` offers the rerun.")
    elif proposal.status == "approved" and receipt:
        cli.say("Next: review and commit the files, then `trueup scan` offers the rerun.")
    elif proposal.status == "approved":
        cli.say(f"Next: `trueup approve {proposal.id} --wait` or `trueup worker` runs it.")
    return 0
